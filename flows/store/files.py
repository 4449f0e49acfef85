"""The few operations on files that the store is built from.

In the local copy of a store on S3, they fetch what is read, and tell the writer of what is changed.
"""

import hashlib
import io
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, BinaryIO

import polars as pl
import xxhash
from filelock import FileLock, Timeout
from pydantic import BaseModel

from data_contracts.errors import BusyError

if TYPE_CHECKING:
    from flows.store.replica import Replica
    from flows.store.uploading import Uploader

DRAFT_PREFIX = ".draft-"
# Small enough that a filter on a sorted column skips most of a large file.
ROW_GROUP_SIZE = 100_000
# The bytes of an average value, from which a column counts as prose.
_PROSE = 50

# The stores on S3 that this process has met, by the folder of their copy.
REPLICAS: dict[str, "Replica"] = {}


def replica_of(path: Path) -> "Replica | None":
    for folder, replica in list(REPLICAS.items()):
        if f"{path}{os.sep}".startswith(folder + os.sep):
            return replica
    return None


def uploader_of(path: Path) -> "Uploader | None":
    """If a change to this path must reach a bucket. Without the lease it stays in the copy, as drafts do."""
    replica = replica_of(path)
    return replica.uploader if replica and DRAFT_PREFIX not in replica.name_of(path) else None


def fetch(paths: Iterable[Path]) -> None:
    """Make sure that the files are on this machine."""
    paths = list(paths) if REPLICAS else []
    for replica in set(filter(None, map(replica_of, paths))):
        replica.fetch(path for path in paths if replica_of(path) is replica)


def keep(folder: Path, digests: dict[str, str]) -> None:
    """These files, which were moved into place, belong to the store from now on."""
    if uploader := uploader_of(folder):
        uploader.keep(folder, digests)


def commit(path: Path) -> None:
    """Returns once all changes to the store of this path will outlast the machine."""
    if uploader := uploader_of(path):
        uploader.commit()


def read_parquet(path: Path, **options: Any) -> pl.DataFrame:
    fetch([path])
    return pl.read_parquet(path, glob=False, **options)  # a store's path may hold * or [


def scan_parquet(paths: Path | list[Path], **options: Any) -> pl.LazyFrame:
    """A column that a table has gained since its file was written is null."""
    fetch(paths if isinstance(paths, list) else [paths])
    return pl.scan_parquet(paths, glob=False, missing_columns="insert", **options)


def _as_json(value: Any) -> Any:
    return value.model_dump() if isinstance(value, BaseModel) else str(value)


def digest_of(value: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True, default=_as_json).encode())


def content_digest(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def file_stamp(path: Path) -> str:
    """Changes with any write to the file, so an equal stamp spares reading it."""
    if replica := replica_of(path):
        replica.keep_up()
        if entry := replica.entry(path):
            return entry.digest
        if (memo := replica.text(path)) is not None:
            return content_digest(memo.encode())
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


@lru_cache(maxsize=1 << 14)
def _digest_at(path: Path, _stamp: str) -> str:
    return file_digest(path)


def is_unchanged(path: Path, stamp: str, digest: str) -> bool:
    """Whether the file is there, as it was written."""
    if (replica := replica_of(path)) and ((entry := replica.entry(path)) or replica.is_indexed(path)):
        return entry is not None and entry.digest == digest
    try:
        return (now := file_stamp(path)) == stamp or _digest_at(path, now) == digest
    except FileNotFoundError:
        return False


def _encode(frame: pl.DataFrame, target: Any) -> None:
    is_large, texts = frame.height > ROW_GROUP_SIZE, (column for column in frame if column.dtype == pl.String)
    # The higher level takes twice as long. It makes prose an eighth smaller, and ids and figures hardly.
    is_prose = not is_large and any(column.estimated_size() > _PROSE * len(column) for column in texts)
    frame.write_parquet(
        target,
        row_group_size=ROW_GROUP_SIZE,
        statistics=is_large,  # they serve to skip row groups, and take up to a third of the time
        compression_level=3 if is_prose else 1,
    )


def parquet_bytes(frame: pl.DataFrame) -> bytes:
    """Equal rows give equal bytes, however they were computed."""
    _encode(frame, buffer := io.BytesIO())
    return buffer.getvalue()


class _Hashing:
    """A file that digests what it is given, and keeps the error that Polars would blame on the data."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.hash = file, xxhash.xxh3_128()
        self.error: OSError | None = None

    def write(self, content: bytes) -> int:
        self.hash.update(content)
        try:
            return self._file.write(content)
        except OSError as error:
            self.error = error
            raise

    def flush(self) -> None:
        """The file's owner does that."""


def stream_parquet(path: Path, frame: pl.DataFrame) -> str:
    """Writes `parquet_bytes` durably, a row group at a time. Returns their digest."""
    with path.open("wb") as file:
        target = _Hashing(file)
        try:
            _encode(frame, target)
        except Exception as error:
            raise (target.error or error) from None
        file.flush()
        os.fsync(file.fileno())
    return target.hash.hexdigest()


def write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """A file's name outlasts a power cut only once its folder is on the disk. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def replace_file(path: Path, content: bytes) -> None:
    """In one step, so that a reader or a crash sees the old content or the new."""
    if uploader := uploader_of(path):
        uploader.write(path, content)
        return
    draft = path.with_name(DRAFT_PREFIX + path.name)
    write_durably(draft, content)
    draft.replace(path)
    sync_folder(path.parent)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yields a draft, in a scratch folder of its own, that becomes `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=DRAFT_PREFIX) as folder:
        yield Path(folder, "draft")
        move(Path(folder, "draft"), path)


def write_json(path: Path, value: Any) -> None:
    replace_file(path, json.dumps(value, default=str).encode())


def move(source: Path, target: Path) -> None:
    """In one step. It lasts once the target's folder is synced."""
    if replica_of(target):  # a copy has only the folders and files that it has needed
        target.parent.mkdir(parents=True, exist_ok=True)
        if (uploader := uploader_of(source)) and uploader.move(source, target) and not source.is_file():
            return
    source.replace(target)


def remove(path: Path) -> int:
    """A file or a folder, if it is there. Returns the bytes freed."""
    in_bucket = uploader.remove(path) if (uploader := uploader_of(path)) else 0
    size = sum(file.stat().st_size for file in (path, *Path(path).rglob("*")) if file.is_file())
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    return in_bucket or size


@contextmanager
def locked(path: Path, holder: str, seconds: float) -> Iterator[None]:
    """Waits for up to `seconds`. The system frees a lock if its process dies."""
    make_folder(path.parent)
    try:
        lock = FileLock(path).acquire(timeout=seconds)
    except Timeout:
        place = replica.address if (replica := replica_of(path)) else path.parent
        raise BusyError(f"{holder} {place}. Try again when it has ended.") from None
    with lock:
        yield
