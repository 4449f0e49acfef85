"""Immutable outputs: a folder of Parquet files that a manifest and one rename make visible."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple, Self
from uuid import uuid4

import polars as pl

from data_contracts.errors import ContractError
from data_contracts.table import Table
from flows.store import files

MANIFEST = "manifest.json"
_SYNCS_AT_ONCE = 16
# In a file of several intervals, each row's interval, or the last of its fit.
LINK = "link"
# So many small intervals of one fit share a file, since opening a file costs more than their rows do.
_FEWEST_SHARING = 8

# By name, the bytes of each file, or the digest of one that is in the draft's folder already.
Contents = Mapping[str, bytes | str]


def file_name(table: Table, part: date | int | str | None = None) -> str:
    return f"{table.name}.parquet" if part is None else f"{table.name}.{part}.parquet"


def is_shared(name: str) -> bool:
    """Whether a file holds several intervals of one fit: TABLE.FIRST_LAST.parquet."""
    return "_" in name.partition(".")[2]


def stood_for(name: str, intervals: Sequence[date]) -> list[str]:
    """The names of the files whose rows this one holds: its own, or one for each of its `intervals`."""
    if not is_shared(name):
        return [name]
    table, span, suffix = name.split(".")
    first, last = map(date.fromisoformat, span.split("_"))
    held = intervals[bisect_left(intervals, first) : bisect_right(intervals, last)]
    return [f"{table}.{start}.{suffix}" for start in held]


class StoredFile(NamedTuple):
    """With a `pack`, nothing is at `path`, and its rows are those of `link` there. `scans.py` reads both."""

    path: Path
    stamp: str
    digest: str
    pack: "StoredFile | None" = None
    link: date | None = None

    @property
    def holder(self) -> "StoredFile":
        return self.pack or self

    def is_intact(self) -> bool:
        return files.is_unchanged(self.holder.path, self.holder.stamp, self.holder.digest)


@dataclass(frozen=True)
class Output:
    """A manifest: each file's digest and stamp, and the facts that its step noted.

    A file without a stamp has been thinned out. Its digest still serves the keys of the outputs that read it.
    """

    step: str
    key: str
    digests: dict[str, str]
    stamps: dict[str, str]
    notes: dict[str, Any] = field(default_factory=dict)

    def folder(self, root: Path) -> Path:
        return root / self.step / self.key

    def file(self, root: Path, name: str) -> StoredFile:
        return StoredFile(
            root.joinpath(self.step, self.key, name), self.stamps.get(name, ""), self.digests[name]
        )

    def is_intact(self, root: Path) -> bool:
        return all(self.file(root, name).is_intact() for name in self.stamps)

    @property
    def is_packed(self) -> bool:
        return False

    @property
    def is_whole(self) -> bool:
        return len(self.stamps) == len(self.digests)

    def without(self, names: set[str]) -> Self:
        return replace(self, stamps={name: stamp for name, stamp in self.stamps.items() if name not in names})


def thin_output(root: Path, thinned: Output) -> int:
    """Delete the files that `thinned` does without. Returns their bytes."""
    folder = thinned.folder(root)
    surplus = [folder / name for name in thinned.digests.keys() - thinned.stamps.keys()]
    if thinned.is_packed or not (surplus := [path for path in surplus if path.exists()]):
        return 0
    files.write_json(folder / MANIFEST, vars(thinned))
    return sum(map(files.remove, surplus))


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
        self.folder = root / step / f"{files.DRAFT_PREFIX}{uuid4().hex}"
        self.digests: dict[str, str] = {}
        self.notes: dict[str, Any] = {}
        self.has_folder = True

    def __enter__(self) -> Self:
        files.make_folder(self.folder.parent)
        self.folder.mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        files.remove(self.folder)

    def write(self, table: Table, frame: pl.DataFrame, part: date | int | str | None = None) -> Path:
        name = file_name(table, part)
        self.put({name: self._encoded(name, table.conform(frame))})
        return self.folder / name

    def write_each(self, table: Table, rows: pl.DataFrame, intervals: Sequence[date]) -> None:
        """`intervals` follow one another in the fit."""
        rows = table.with_intervals().conform(rows)
        if others := set(rows["interval"].unique()).difference(intervals):
            raise ContractError(f"{table.name} has rows of other intervals: {sorted(others)}")
        if len(intervals) >= _FEWEST_SHARING and rows.height <= files.ROW_GROUP_SIZE:
            rows = rows.sort("interval", maintain_order=True).rename({"interval": LINK})
            self.put({file_name(table, f"{intervals[0]}_{intervals[-1]}"): files.parquet_bytes(rows)})
            return
        if rows.height and rows["interval"].min() == rows["interval"].max():  # a large one is not copied
            parts = {(rows["interval"][0],): rows.drop("interval")}
        else:
            parts = rows.partition_by("interval", as_dict=True, include_key=False)
        contents = {start: self._encoded(file_name(table, start), part) for (start,), part in parts.items()}
        empty = files.parquet_bytes(table.empty()) if len(contents) < len(intervals) else b""
        self.put({file_name(table, start): contents.get(start, empty) for start in intervals})

    def _encoded(self, name: str, frame: pl.DataFrame) -> bytes | str:
        if self.has_folder and frame.height > files.ROW_GROUP_SIZE:
            return files.stream_parquet(self.folder / name, frame)
        return files.parquet_bytes(frame)

    def put(self, contents: Contents) -> None:
        due = {self.folder / name: each for name, each in contents.items() if isinstance(each, bytes)}
        # Syncs that wait together share the disk's journal writes.
        with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
            list((pool.map if len(due) > _SYNCS_AT_ONCE else map)(files.write_durably, due, due.values()))
        self.digests |= {
            name: each if isinstance(each, str) else files.content_digest(each)
            for name, each in contents.items()
        }

    def discard(self, name: str) -> None:
        files.remove(self.folder / name)
        del self.digests[name]

    def commit(self, key: str | None = None) -> Output:
        """Make the output visible under `key`, or under the digest of its own content."""
        notes = json.loads(json.dumps(self.notes, default=str))
        key = key or files.digest_of([self.digests, notes])
        existing = find_output(self.root, self.step, key)
        if existing and existing.digests == self.digests:
            return existing if existing.is_whole else self._complete(existing)
        stamps = {name: files.file_stamp(self.folder / name) for name in self.digests}
        output = Output(self.step, key, self.digests, stamps, notes)
        files.write_json(self.folder / MANIFEST, vars(output))
        files.remove(output.folder(self.root))
        files.move(self.folder, output.folder(self.root))
        files.sync_folder(self.folder.parent)
        return output

    def _complete(self, thinned: Output) -> Output:
        """Only the lacking files are moved in, since readers may be using the others."""
        folder, stamps = thinned.folder(self.root), dict(thinned.stamps)
        for name in self.digests.keys() - stamps.keys():
            files.move(self.folder / name, folder / name)
            stamps[name] = files.file_stamp(folder / name)
        whole = replace(thinned, stamps=stamps)
        files.write_json(folder / MANIFEST, vars(whole))
        return whole


class Parcel(Draft):
    """What one part of a job writes, for the draft to take in the parts' order.

    Unless it `is_local` all is held in memory, since a worker may have no way to the draft.
    """

    def __init__(self, draft: Draft, *, is_local: bool = True) -> None:
        super().__init__(draft.root, draft.step)
        self.folder, self.has_folder = draft.folder, draft.has_folder and is_local
        self.contents: dict[str, bytes | str] = {}

    def put(self, contents: Contents) -> None:
        self.contents |= contents
