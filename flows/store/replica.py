"""A store on S3 as a local folder, which is filled as its files are needed.

The head names an index, and the index lists every file and holds the JSON ones. So opening a store takes two
requests, and planning a run none.
"""

import io
import json
import re
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import polars as pl

from data_contracts.errors import StoreError, TransientError
from flows.store import cache, files
from flows.store.addresses import Address, glob_as_regex
from flows.store.bucket import TRANSFERS, Bucket
from flows.store.head import REPORT, Head, Indexed, Lease

if TYPE_CHECKING:
    from flows.store.uploading import Uploader

INDEX, PUBLISHED, FORGOTTEN = "index.parquet", "published.json", "forgotten.json"
# A reader that stays, such as the app, looks for a new run at most this often.
LOOK_SECONDS = 1.0
_SCHEMA = pl.Schema(
    {"name": pl.String, "digest": pl.String, "size": pl.Int64, "key": pl.String, "text": pl.String}
)
# Here the index alone says which files there are. Elsewhere a copy may have some of its own.
_INDEXED = ("archive/", "inbox/")


def index_bytes(entries: dict[str, Indexed]) -> bytes:
    rows = [(name, *entry) for name, entry in entries.items()]
    return files.parquet_bytes(pl.DataFrame(rows, _SCHEMA, orient="row"))


def _entries_of(content: bytes) -> dict[str, Indexed]:
    rows = pl.read_parquet(io.BytesIO(content)).filter(~pl.col("name").str.contains(r"^/|\.\.|\\"))
    return {name: Indexed(*fields) for name, *fields in rows.iter_rows()}


class Replica:
    """There is one for each store in a process. It makes no request until it is read."""

    def __init__(self, address: Address, folder: Path) -> None:
        self.address, self.folder = address, folder
        self.entries: dict[str, Indexed] = {}
        # While this process is the writer, `entries` is ahead of the bucket.
        self.uploader: Uploader | None = None
        self._lease: Lease | None = None
        self._index: Indexed | None = None
        self._looked, self._grown, self._lock = 0.0, 0, RLock()
        # On a worker: the files that it has been handed, which their writer may not have committed yet.
        self._handed: dict[str, Indexed] = {}
        self._handed_by = ""

    @classmethod
    def of(cls, address: Address) -> "Replica":
        address = address._replace(key=address.key.rstrip("/"))
        folder = cache.copy_folder(address)
        return files.REPLICAS.setdefault(str(folder), cls(address, folder))

    @property
    def lease(self) -> Lease:
        with self._lock:
            self._lease = self._lease or Lease(Bucket(self.address))
            return self._lease

    def open(self) -> "BucketPath":
        """With the credentials that the environment has now."""
        self.lease.bucket = Bucket(self.address)
        self.refresh()
        return BucketPath(self.folder)

    def refresh(self) -> None:
        with self._lock:
            if self.uploader is None:
                self.load(self.lease.look())

    def keep_up(self) -> None:
        """An outage leaves a reader with the run that it has."""
        if time.monotonic() > self._looked + LOOK_SECONDS:
            with suppress(TransientError):
                self.refresh()
            self._looked = time.monotonic()

    def load(self, head: Head) -> None:
        """Take the files that the head names, in place of those known so far."""
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        while head.index != self._index:
            if head.index is None:
                self.entries, self._index = {}, None
                (self.folder / INDEX).unlink(missing_ok=True)
            elif content := self._index_content(head.index):
                self.entries, self._index = _entries_of(content), head.index
            elif head.index == (head := self.lease.look()).index:  # else a writer has just replaced it
                raise StoreError(
                    f"The index of {self.address} is missing or damaged; restore it from a backup."
                )
        self._tidy(head)
        self._looked = time.monotonic()

    def _index_content(self, entry: Indexed) -> bytes | None:
        with suppress(FileNotFoundError):
            if files.content_digest(content := (self.folder / INDEX).read_bytes()) == entry.digest:
                return content
        found = self.lease.bucket.get(entry.key)
        if not found or files.content_digest(found[0]) != entry.digest:
            return None
        self.save_index(found[0])
        return found[0]

    def save_index(self, content: bytes) -> None:
        draft = self._draft_of(INDEX)
        draft.write_bytes(content)
        draft.replace(self.folder / INDEX)

    def hand_over(self, uploader: "Uploader | None") -> None:
        """When a writer ends, whatever it has not committed is dropped."""
        with self._lock:
            self.uploader, self._handed, self._handed_by = uploader, {}, ""
            if uploader is None:
                self._index, self._looked = Indexed("", 0), 0.0
                self.load(self.lease.head)

    def _tidy(self, head: Head) -> None:
        """Drop the copies of files that are gone: once as each writer begins, and once when it has ended.

        In between, the writer and its workers use files that no index lists yet.
        """
        marker, moment = self.folder.parent / "tidied.json", [head.term, not head.is_held]
        forgotten = self.entries[FORGOTTEN].digest if FORGOTTEN in self.entries else None
        with files.locked(self.folder.parent / "tidy.lock", "Another process is tidying", seconds=600):
            store, tidied, was_forgotten = head.store, [-1, True], None
            with suppress(FileNotFoundError, ValueError):
                store, tidied, was_forgotten = json.loads(marker.read_bytes())
            if store == head.store and tidied >= moment:
                return
            # What was made here alone, such as an evaluation's fits, may hold a person who is now forgotten.
            is_tainted = store != head.store or was_forgotten != forgotten
            for path, status in cache.held_files(self.folder):
                name = self.name_of(path)
                is_made_here = name.startswith(("outputs/", "report", files.DRAFT_PREFIX, *_INDEXED))
                is_doubtful = cache.is_sealed(status) or (is_tainted and is_made_here)
                if is_doubtful and not cache.is_copy(status, self.entries.get(name)):
                    cache.drop(path)
            for draft in self.folder.parent.glob(f"{files.DRAFT_PREFIX}*") if is_tainted else ():
                files.remove(draft)  # what a kill has left of a transfer
            files.write_json(marker, [head.store, moment, was_forgotten if head.is_held else forgotten])
        cache.trim()

    def name_of(self, path: Path) -> str:
        return path.as_posix()[len(str(self.folder)) + 1 :]

    def entry(self, path: Path) -> Indexed | None:
        name = self.name_of(path)
        return self._handed.get(name) or self.entries.get(name)

    def names_under(self, name: str) -> list[str]:
        start = f"{name}/".lstrip("/")
        return [other for other in list(self.entries) if other.startswith(start)]

    def text(self, path: Path) -> str | None:
        entry = self.entry(path)
        return entry.text if entry else self.lease.head.memos.get(self.name_of(path))

    def is_indexed(self, path: Path) -> bool:
        return f"{self.name_of(path)}/".startswith(_INDEXED)

    def catch_up(self) -> None:
        """A worker looks at the store once for each writer, and so tidies its copy."""
        if not self._looked:
            with self._lock:
                if not self._looked:
                    self.refresh()

    def put(self, entry: Indexed, path: Path) -> None:
        self.lease.bucket.put(entry.key, path)
        cache.seal(path, entry)

    def fetch(self, paths: Iterable[Path]) -> None:
        self.catch_up()
        wanted = {
            self.name_of(path): entry
            for path in paths
            if (entry := self.entry(path)) and entry.key and not cache.has_copy(path, entry)
        }
        if self.uploader:
            wanted = {name: entry for name, entry in wanted.items() if name not in self.uploader.unsent}
        if wanted:
            with ThreadPoolExecutor(TRANSFERS) as pool:
                came = list(pool.map(self._download, wanted, wanted.values()))
            self.note_growth(sum(entry.size for entry in wanted.values()))
            if lost := {
                name: wanted[name] for name, has_come in zip(wanted, came, strict=True) if not has_come
            }:
                self._miss(lost)

    def _download(self, name: str, entry: Indexed) -> bool:
        draft = self._draft_of(name)
        try:
            if not self.lease.bucket.download(entry.key, draft) or files.file_digest(draft) != entry.digest:
                return False
            cache.seal(draft, entry)
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            draft.replace(self.folder / name)
            return True
        finally:
            draft.unlink(missing_ok=True)

    def _draft_of(self, name: str) -> Path:
        """Beside the copy, where nobody takes it for one of the store's files."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder.with_name(f"{files.DRAFT_PREFIX}{uuid4().hex}{Path(name).suffix}")

    def _miss(self, lost: dict[str, Indexed]) -> None:
        if self.uploader:
            self.lease.renew()  # or a later writer has deleted it
            for name in lost:
                self.uploader.remove(self.folder / name)
            raise StoreError(
                f"{self.address / min(lost)} is missing or damaged. Repeat the command to rebuild it."
            )
        self.refresh()
        moved = [name for name, old in lost.items() if (new := self.entries.get(name)) and new != old]
        if (
            self._handed
            or len(moved) < len(lost)
            or any(self.entries[n].digest != lost[n].digest for n in moved)
        ):
            raise StoreError(
                f"{self.address / min(lost)} is missing or damaged. Unless a later run has replaced it, give "
                "`influence prune`, which checks the bucket, and repeat the last run."
            )
        self.fetch(self.folder / name for name in moved)

    def note_growth(self, size: int) -> None:
        self._grown += size
        if self._grown > cache.most_bytes() / 10:
            self._grown = 0
            cache.trim()

    def write_memo(self, path: Path, text: str) -> None:
        self.lease.change(lambda head: {"memos": head.memos | {self.name_of(path): text}})

    def has_report(self) -> bool:
        return self.lease.bucket.describe(REPORT) is not None

    def share_report(self, published: datetime | None) -> None:
        """Put the copy's report where people look for it, unless a later run than `published` is out.

        The tag is taken first: if a later run's report comes after the check, this write fails.
        """
        bucket = self.lease.bucket
        content = (
            self.folder / REPORT
        ).read_bytes() + f"<!-- {published} -->".encode()  # so that tags differ
        while True:
            there = bucket.describe(REPORT)
            if self.uploader:
                self.lease.renew()
            self.refresh()
            if (
                datetime.fromisoformat(json.loads(self.entries[PUBLISHED].text or "")["finished_at"])
                != published
            ):
                return
            if bucket.swap(REPORT, content, there and there.etag, "text/html; charset=utf-8"):
                return

    def handing(self, path: Path) -> tuple[Address, str, Indexed | None, str]:
        """What a worker needs in order to find the file."""
        name = self.name_of(path)
        if self.uploader and name in self.uploader.unsent:
            self.uploader.send()
        return (
            self.address,
            name,
            self.entry(path),
            self._handed_by or (self._lease.head.writer if self._lease else ""),
        )

    def be_handed(self, name: str, entry: Indexed | None, writer: str) -> None:
        with self._lock:
            if self.uploader is None:
                if writer != self._handed_by:
                    self._handed, self._handed_by, self._looked = {}, writer, 0.0
                if entry:
                    self._handed[name] = entry


def _arrive(address: Address, name: str, entry: Indexed | None, writer: str) -> "BucketPath":
    """A scheduler unpacks tasks too, and has no credentials: so nothing is asked of the bucket yet."""
    replica = Replica.of(address)
    replica.be_handed(name, entry, writer)
    return BucketPath(replica.folder, name)


if TYPE_CHECKING:
    _LocalPath = Path
else:
    _LocalPath = type(Path())  # Python 3.11 lets only this be extended


class BucketPath(_LocalPath):
    """A path in a copy, which sees the bucket's files. On a worker it becomes one in the worker's copy."""

    def __reduce__(self) -> Any:
        replica = files.replica_of(self)
        return (_arrive, replica.handing(self)) if replica else Path(self).__reduce__()

    def exists(self, **options: Any) -> bool:
        if (replica := files.replica_of(self)) is None:
            return super().exists(**options)
        if replica.entry(self) or replica.text(self) is not None:
            return True
        is_here = not replica.is_indexed(self) and super().exists(**options)
        may_be_folder = self.suffix not in (".parquet", ".json")
        return is_here or (may_be_folder and bool(replica.names_under(replica.name_of(self))))

    def read_bytes(self) -> bytes:
        if replica := files.replica_of(self):
            if (text := replica.text(self)) is not None:
                return text.encode()
            replica.fetch([self])
        return super().read_bytes()

    def glob(self, pattern: Any, **options: Any) -> Iterator["BucketPath"]:  # type: ignore[override]
        found = {path.relative_to(self).as_posix() for path in Path(self).glob(pattern, **options)}
        if replica := files.replica_of(self):
            found = {name for name in found if not replica.is_indexed(self / name)}
            folder, ending = replica.name_of(self), "(?=/)" if pattern.endswith("/") else "(?=/|$)"
            matches = re.compile(glob_as_regex(pattern.rstrip("/")) + ending).match
            names = (name[len(folder) :].lstrip("/") for name in replica.names_under(folder))
            found.update(match[0] for match in map(matches, names) if match)
        return (self / name for name in sorted(found))

    def rglob(self, pattern: Any, **options: Any) -> Iterator["BucketPath"]:  # type: ignore[override]
        return self.glob(f"**/{pattern}", **options)
