"""A store's folder: its format version, its locks, and what is published."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

import polars as pl

from data_contracts.errors import BusyError, InputError, StoreError
from flows.store import files, format_1
from flows.store.addresses import address_of, is_address
from flows.store.archive import Archive
from flows.store.files import DRAFT_PREFIX, locked, parquet_bytes, remove, replace_file, write_json
from flows.store.forgotten import Forgotten
from flows.store.head import REPORT
from flows.store.replica import FORGOTTEN, PUBLISHED, Replica
from flows.store.results import Results, keep_output
from flows.store.state import State
from flows.store.uploading import leasing

FORMAT_VERSION = 2


class Store:
    """`published.json` is the last good run; `pending.json` is one that is under way or has failed.

    `location` is a folder or an address on S3. `path` is that folder, or the local copy of the bucket's.
    """

    def __init__(self, location: str | Path) -> None:
        if is_address(location):
            location = Replica.of(address_of(location)).open()
        self.path = (location if isinstance(location, Path) else Path(location)).expanduser().absolute()
        self._replica = files.replica_of(self.path)
        self.location = str(self._replica.address if self._replica else self.path)
        self.archive = Archive(self.path / "archive")
        self.outputs = self.path / "outputs"
        self.inbox = self.path / "inbox"  # what the crawlers have fetched
        self.report = self.path / REPORT
        self.published_file = self.path / PUBLISHED
        self.pending_file = self.path / "pending.json"
        self.forgotten_file = self.path / FORGOTTEN
        self._format = self.path / "format.json"
        self.needs_upgrade()

    def needs_upgrade(self) -> bool:
        """Whether the store is of an earlier format, or on its way from one. A later format is an error."""
        if not self._format.exists():
            used = (self.outputs, self.report, self.archive.folder)
            if not self._replica and (self.path.is_file() or any(path.exists() for path in used)):
                raise InputError(f"{self.location} is in use for something else. Choose another --store.")
            return False
        try:
            stated = json.loads(self._format.read_bytes())
            version = int(stated["version"])
        except (ValueError, KeyError, TypeError):
            raise StoreError(f"{self._format} is damaged; restore it from a backup.") from None
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{self.location} has store format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade influence to open it."
            )
        return version < FORMAT_VERSION or "is_upgrading" in stated

    def write_format(self, *, is_upgrading: bool = False) -> None:
        write_json(
            self._format, {"version": FORMAT_VERSION} | ({"is_upgrading": True} if is_upgrading else {})
        )

    @contextmanager
    def writing(self, wait_seconds: float = 0) -> Iterator[None]:
        """Hold the one writer's lock."""
        with (
            locked(self.path / "writer.lock", "Another run is writing to", wait_seconds),
            leasing(self._replica, wait_seconds) if self._replica else nullcontext(),
        ):
            if not self._format.exists():
                self.write_format()
            if any(self.path.glob(drafts := f"outputs/*/{DRAFT_PREFIX}*")):
                with suppress(BusyError), self.guarding_outputs():  # else they may be an evaluation's
                    self.discard(drafts)
            yield

    def guarding_outputs(self, seconds: float = 1) -> AbstractContextManager[None]:
        """Keep an evaluation, which adds outputs beside a run, apart from whatever deletes them."""
        return locked(self.path / "outputs.lock", "`evaluate`, `prune` or `forget` is at work in", seconds)

    def discard(self, *patterns: str) -> int:
        """Delete the files and folders that match. Returns their bytes."""
        return sum(remove(path) for pattern in patterns for path in list(self.path.glob(pattern)))

    def rewrite_inbox(self, pattern: str, new_rows: Callable[[Path], pl.DataFrame]) -> None:
        self.discard(f"inbox/**/{DRAFT_PREFIX}*.parquet")
        for path in sorted(self.inbox.glob(pattern)):
            replace_file(path, parquet_bytes(new_rows(path)))

    def has_report(self) -> bool:
        return self._replica.has_report() if self._replica else self.report.exists()

    def read_report(self) -> bytes | None:
        if self._replica:
            return found[0] if (found := self._replica.lease.bucket.get(REPORT)) else None
        return self.report.read_bytes() if self.report.exists() else None

    def delete_unreferenced(self, *also_kept: State) -> int:
        """Free the outputs that no run refers to. Returns their bytes. The caller holds both locks."""
        states = filter(None, (self.published(), self.pending(), *also_kept))
        kept = {output.folder(self.outputs) for state in states for output in state.all_outputs()}
        freed = sum(map(remove, set(self.outputs.glob("*/*/")) - kept))
        return freed + self.discard(f"{DRAFT_PREFIX}*/")  # abandoned reports

    def prune(self) -> int:
        """That, and on S3 whatever no index lists, which takes a listing of the whole store."""
        freed, uploader = self.delete_unreferenced(), files.uploader_of(self.path)
        return freed + (uploader.sweep() if uploader else 0)

    def published(self) -> State | None:
        return self._state(self.published_file)

    def pending(self) -> State | None:
        return self._state(self.pending_file)

    def _state(self, path: Path) -> State | None:
        if self._replica:
            self._replica.keep_up()
        return _read_state(path)

    def remembered(self) -> State:
        """Where the next run starts: an unfinished one is taken up again, on the archive as it is now."""
        catalogue = self.archive.catalogue()
        state = self.pending() or self.published() or State.model_validate(catalogue.asked)
        return state if self.needs_upgrade() else state.model_copy(update={"archive": catalogue})

    def results(self) -> Results:
        state = self.published()
        if state is None:
            raise InputError(f"{self.location} holds no results yet. Start with `influence run INPUT`.")
        return Results(self.outputs, state)

    def save_pending(self, state: State) -> None:
        self._save(self.pending_file, state)

    def publish(self, state: State) -> None:
        self._save(self.published_file, state)
        files.commit(self.path)

    def _save(self, path: Path, state: State) -> None:
        for output in filter(None, (state.follows, state.anchor)):  # `Results.add` has kept the others
            keep_output(self.outputs, output)
        replace_file(path, state.model_dump_json().encode())

    def clear_pending(self) -> None:
        remove(self.pending_file)

    def forgotten(self) -> Forgotten:
        try:
            listed = json.loads(self.forgotten_file.read_bytes())
            return format_1.forgotten(listed) if isinstance(listed, list) else Forgotten(**listed)
        except FileNotFoundError:
            return Forgotten()
        except (ValueError, TypeError):
            raise StoreError(f"{self.forgotten_file} is damaged; restore it from a backup.") from None

    def save_forgotten(self, forgotten: Forgotten) -> None:
        write_json(self.forgotten_file, {"salt": forgotten.salt, "digests": sorted(forgotten.digests)})
        files.commit(self.path)


def _read_state(path: Path) -> State | None:
    try:
        content = path.read_bytes()
        if b'"batches"' in content and "batches" in (fields := json.loads(content)):
            return State.model_validate(format_1.state(fields))
        return State.model_validate_json(content)
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, KeyError):
        raise StoreError(
            f"{path} is damaged. Remove it, then give `influence run` or `nightly` with no INPUT: "
            "the archive keeps every post, and outputs are reused."
        ) from None
