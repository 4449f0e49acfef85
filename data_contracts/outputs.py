"""Immutable outputs: a folder of Parquet files that a manifest and one rename make visible."""

import io
import json
import os
import shutil
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple, Self
from uuid import uuid4

import polars as pl
import xxhash

from data_contracts.table import Table

MANIFEST = "manifest.json"
DRAFT_PREFIX = ".draft-"
# Small enough that a filter on a sorted column skips most of a large file.
ROW_GROUP_SIZE = 100_000


def digest_of(value: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True, default=str).encode())


def file_digest(path: Path) -> str:
    hasher = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            hasher.update(block)
    return hasher.hexdigest()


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


def file_name(table: Table, part: date | int | str | None = None) -> str:
    return f"{table.name}.parquet" if part is None else f"{table.name}.{part}.parquet"


def parquet_bytes(frame: pl.DataFrame) -> bytes:
    """Encoded in memory, since Polars would report a full disk as a fault of the data."""
    buffer = io.BytesIO()
    # One chunk, so that equal rows give equal bytes however they were computed.
    frame.rechunk().write_parquet(buffer, row_group_size=ROW_GROUP_SIZE, compression_level=1)
    return buffer.getvalue()


def _write_durably(path: Path, content: bytes) -> None:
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
    _write_durably(draft, content)
    draft.replace(path)
    sync_folder(path.parent)


def write_json(path: Path, value: Any) -> None:
    replace_file(path, json.dumps(value, default=str).encode())


class StoredFile(NamedTuple):
    path: Path
    digest: str


@dataclass(frozen=True)
class Output:
    """A manifest: each file's digest and stamp, and the facts that its step noted."""

    step: str
    key: str
    digests: dict[str, str]
    stamps: dict[str, str]
    notes: dict[str, Any] = field(default_factory=dict)

    def folder(self, root: Path) -> Path:
        return root / self.step / self.key

    def file(self, root: Path, name: str) -> StoredFile:
        return StoredFile(root.joinpath(self.step, self.key, name), self.digests[name])

    def holds(self, root: Path, name: str) -> bool:
        path, digest = self.file(root, name)
        return is_unchanged(path, self.stamps[name], digest)

    def is_intact(self, root: Path) -> bool:
        return all(self.holds(root, name) for name in self.digests)


def find_output(root: Path, step: str, key: str) -> Output | None:
    """The output with this key, unless it is absent or damaged."""
    try:
        output = Output(**json.loads((root / step / key / MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None
    return output if output.key == key and output.is_intact(root) else None


class Draft:
    """An output being written. Leaving the `with` block without `commit` discards it."""

    def __init__(self, root: Path, step: str) -> None:
        self.root, self.step = root, step
        self.folder = root / step / f"{DRAFT_PREFIX}{uuid4().hex}"
        self.digests: dict[str, str] = {}
        self.notes: dict[str, Any] = {}

    def __enter__(self) -> Self:
        make_folder(self.folder.parent)
        self.folder.mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def write(self, table: Table, frame: pl.DataFrame, part: date | int | str | None = None) -> Path:
        path = self.folder / file_name(table, part)
        content = parquet_bytes(table.conform(frame))
        _write_durably(path, content)
        self.digests[path.name] = xxhash.xxh3_128_hexdigest(content)
        return path

    def commit(self, key: str | None = None) -> Output:
        """Make the output visible under `key`, or under the digest of its own content."""
        notes = json.loads(json.dumps(self.notes, default=str))
        key = key or digest_of([self.digests, notes])
        existing = find_output(self.root, self.step, key)
        if existing and existing.digests == self.digests:
            return existing
        stamps = {name: file_stamp(self.folder / name) for name in self.digests}
        output = Output(self.step, key, self.digests, stamps, notes)
        write_json(self.folder / MANIFEST, asdict(output))
        shutil.rmtree(output.folder(self.root), ignore_errors=True)
        self.folder.rename(output.folder(self.root))
        sync_folder(self.folder.parent)
        return output
