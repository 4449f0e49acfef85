"""The one object of a store on S3 that changes in place. It names the store's files, and its one writer.

Both are in the one object, and it is only written over the version that was read. So a writer whose lease
has been taken can change nothing, however late it finds out.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from threading import Event, RLock, Thread
from typing import Any, NamedTuple

from pydantic import BaseModel

from data_contracts.errors import BusyError, InfluenceError, InputError, StoreError, TransientError
from flows import progress
from flows.store.bucket import Bucket

HEAD, FILES, REPORT = "influence-head.json", "files", "report.html"
LAYOUT = 1
LEASE_SECONDS = 60.0
_RENEWALS, _MOST_CONFLICTS, _JSON = 6, 20, "application/json"


class Indexed(NamedTuple):
    """A file of the store: the `key` of its object or, if it is JSON, its `text`."""

    digest: str
    size: int
    key: str = ""
    text: str | None = None


def object_key(term: int, place: int | str, name: str) -> str:
    return f"{FILES}/{term}/{place}/{name}"


class Head(BaseModel):
    layout: int = LAYOUT
    # Tells a store from an earlier one at the same address. Empty until there is one.
    store: str = ""
    index: Indexed | None = None
    # Each writer has the next term. Its lease lapses unless `beat` moves within so many seconds.
    term: int = 0
    writer: str = ""
    is_held: bool = False
    beat: int = 0
    seconds: float = 0
    # Small files that may be written without the lease.
    memos: dict[str, str] = {}


class Lease:
    """A store's head as it was last seen, and the right to change it."""

    def __init__(self, bucket: Bucket) -> None:
        self.bucket, self.head, self.writer = bucket, Head(), ""
        self._etag: str | None = None
        self._written = datetime.now(UTC)
        self._lock = RLock()

    def look(self) -> Head:
        with self._lock:
            if (found := self.bucket.get(HEAD)) is None:
                self._require_vacancy()
                self.head, self._etag = Head(), None
                return self.head
            try:
                head = Head.model_validate_json(found[0])
            except ValueError:
                head = Head()
            if not head.store:
                raise StoreError(f"{self.bucket.address / HEAD} is damaged, or is not a store's.")
            if head.layout > LAYOUT:
                raise StoreError(f"{self.bucket.address} is of a later format. Upgrade influence to open it.")
            self.head, self._etag, self._written = head, found[1].etag, found[1].modified
            return head

    def _require_vacancy(self) -> None:
        """A new store would take what lies there for its own leavings, and delete it."""
        bucket, address = self.bucket, self.bucket.address
        if bucket.describe("format.json"):
            raise InputError(
                f"{address} is an uploaded folder. Download it, and bring it to S3 with `influence copy`."
            )
        if bucket.listing(FILES) or bucket.describe(REPORT):
            if bucket.describe(HEAD):
                raise self._busy()
            raise InputError(
                f"{address} is in use for something else, or has lost its {HEAD}. Choose another --store."
            )

    def change(self, changes: Callable[[Head], dict[str, Any]]) -> None:
        """`changes` may be asked about a head that has them already, if the server's answer was lost."""
        with self._lock:
            for _ in range(_MOST_CONFLICTS):
                head = self.head.model_copy(update=changes(self.head))
                if etag := self.bucket.swap(HEAD, head.model_dump_json().encode(), self._etag, _JSON):
                    self.head, self._etag = head, etag
                    return
                self.look()
            raise TransientError(f"{self.bucket.address / HEAD} keeps changing.")

    def require(self) -> None:
        if self.head.writer != self.writer:
            raise StoreError(
                f"Another run has taken over {self.bucket.address}, since this one was not heard from. "
                "This one has stopped; repeat it when the other has ended."
            )

    def renew(self, **changes: Any) -> None:
        def renewed(head: Head) -> dict[str, Any]:
            self.require()
            return {"beat": head.beat + 1, **changes}

        self.change(renewed)

    def take(self, writer: str, wait_seconds: float, dead: str) -> bool:
        """Returns whether the last writer left without a word. `dead` is one that is known to have."""
        self.writer, lapsed = writer, self._await_lapse(wait_seconds, dead)

        def taken(head: Head) -> dict[str, Any]:
            if head.writer == writer:
                return {}
            if head.is_held and (head.writer, head.beat) != (lapsed.writer, lapsed.beat):
                raise self._busy()
            held = {"writer": writer, "is_held": True, "seconds": LEASE_SECONDS}
            return held | {"store": head.store or writer, "term": head.term + 1}

        try:
            self.change(taken)
        except BusyError:
            if not wait_seconds:
                raise
            return self.take(writer, wait_seconds, dead)
        if self.head.index is None:
            self._require_conditions()
        return lapsed.is_held

    def _await_lapse(self, wait_seconds: float, dead: str) -> Head:
        """A lease that nobody renews is waited out, so that a command can be repeated right after a kill."""
        first, started = self.look(), time.monotonic()
        # The server's clock counts whole seconds. If ours is off, a run is stopped, but no harm is done.
        seen, silent_since = first, started - max(0, (datetime.now(UTC) - self._written).total_seconds() - 1)
        if first.is_held and first.writer != dead and started < silent_since + first.seconds:
            progress.info(f"Waiting to see whether the run that holds {self.bucket.address} is still alive.")
        while seen.is_held and seen.writer != dead and time.monotonic() < silent_since + seen.seconds:
            time.sleep(seen.seconds / _RENEWALS / 4)
            if (head := self.look()).beat != seen.beat:
                silent_since = time.monotonic()
                if head.is_held and silent_since > started + wait_seconds:
                    raise self._busy()
            seen = head
        return seen

    def _busy(self) -> BusyError:
        return BusyError(f"Another run is writing to {self.bucket.address}. Try again when it has ended.")

    def _require_conditions(self) -> None:
        """Some servers accept a condition and ignore it."""
        released = self.head.model_copy(update={"is_held": False}).model_dump_json().encode()
        if any(self.bucket.swap(HEAD, released, etag, _JSON) for etag in (None, f'"{"0" * 32}"')):
            raise InputError(
                f"The server of {self.bucket.address} ignores conditional writes, which a store needs."
            )

    @contextmanager
    def renewing(self) -> Iterator[None]:
        ended = Event()

        def renew() -> None:
            while not ended.wait(LEASE_SECONDS / _RENEWALS):
                with suppress(InfluenceError):  # the writer's next step meets the same fault
                    self.renew()

        (renewer := Thread(target=renew, daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            renewer.join()
