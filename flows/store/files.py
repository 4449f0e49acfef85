"""The few operations on files that the store is built from. Another kind of storage would replace these."""

import hashlib
import io
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import xxhash
from filelock import FileLock, Timeout
from pydantic import BaseModel

from data_contracts.errors import BusyError

DRAFT_PREFIX = ".draft-"
# Small enough that a filter on a sorted column skips most of a large file.
ROW_GROUP_SIZE = 100_000

# A store's path may hold * or [.
read_parquet = partial(pl.read_parquet, glob=False)
# A column that a table has gained since its file was written is null.
scan_parquet = partial(pl.scan_parquet, glob=False, missing_columns="insert")


def _as_json(value: Any) -> Any:
    return value.model_dump() if isinstance(value, BaseModel) else str(value)


def digest_of(value: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True, default=_as_json).encode())


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def file_stamp(path: Path) -> str:
    """Changes with any write to the file, so an equal stamp spares reading it."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def is_unchanged(path: Path, stamp: str, digest: str) -> bool:
    """Whether the file is there, as it was written."""
    try:
        return file_stamp(path) == stamp or file_digest(path) == digest
    except FileNotFoundError:
        return False


def parquet_bytes(frame: pl.DataFrame) -> bytes:
    """Encoded in memory, since Polars would report a full disk as a fault of the data."""
    buffer = io.BytesIO()
    # One chunk, so that equal rows give equal bytes however they were computed.
    frame.rechunk().write_parquet(buffer, row_group_size=ROW_GROUP_SIZE, compression_level=1)
    return buffer.getvalue()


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
    source.replace(target)


def remove(path: Path) -> int:
    """A file or a folder, if it is there. Returns the bytes freed."""
    size = sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    return size


@contextmanager
def locked(path: Path, holder: str, seconds: float) -> Iterator[None]:
    """Waits for up to `seconds`. The system frees a lock if its process dies."""
    make_folder(path.parent)
    try:
        lock = FileLock(path).acquire(timeout=seconds)
    except Timeout:
        raise BusyError(f"{holder} {path.parent}. Try again when it has ended.") from None
    with lock:
        yield
