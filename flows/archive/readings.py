"""A reading is the records of some files or of a frame, kept only until the archive has taken them in."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from data_contracts.tables.snapshot import RECORDS
from flows.store.archive import SourceFile
from flows.store.outputs import Draft, Output
from flows.store.ranges import union

STEP = "read"


def write_chunks(draft: Draft, chunks: Iterable[pl.DataFrame]) -> dict[str, int]:
    """The names that they are written under, with their sizes."""
    return {draft.write(RECORDS, chunk, len(draft.digests)).name: chunk.height for chunk in chunks}


def note_batch(
    draft: Draft, name: str, chunks: dict[str, int], summary: dict[str, Any] | None, shares: Mapping[str, int]
) -> None:
    """Note what was read in one go, and how many of its rows, in order, each source gave."""
    batch = {"name": name, "chunks": chunks, "summary": summary, "shares": list(shares.items())}
    draft.notes.setdefault("batches", []).append(batch)


def note_whole(draft: Draft, name: str, chunks: dict[str, int], file: SourceFile) -> None:
    note_batch(draft, name, chunks, file.summary, {name: sum(chunks.values())})
    draft.notes["files"] = {name: file.model_dump()}


class _Slice(NamedTuple):
    path: Path
    offset: int
    size: int


@dataclass(frozen=True)
class Incoming:
    """Rows that are placed as one file's, beside its `earlier` reading. They are numbered from `first` on.

    They may be those of many small sources, or of one of an archive's files.
    """

    name: str
    file: SourceFile
    earlier: SourceFile
    chunks: list[_Slice]
    first: int
    shares: dict[str, int]

    @property
    def end(self) -> int:
        return self.first + sum(chunk.size for chunk in self.chunks)

    @property
    def columns(self) -> dict[str, str]:
        """Those that were matched, if it is a table."""
        return (self.file.summary or {}).get("columns", {})

    @property
    def has_ids(self) -> bool:
        return not self.columns or "post_id" in self.columns

    @property
    def is_of_service(self) -> bool:
        return (self.file.summary or {}).get("has_global_ids", False)

    @property
    def has_global_ids(self) -> bool:
        """An id made from a post's content is as good as a service's."""
        return not self.has_ids or self.is_of_service

    @property
    def is_whole_site(self) -> bool:
        return (self.file.summary or {}).get("format") == "stack exchange"

    @property
    def is_read_differently(self) -> bool:
        return self.earlier.reader not in ("", self.file.reader)

    @property
    def is_reread(self) -> bool:
        return self.file.content == self.earlier.content != ""

    @property
    def may_be_cut_off(self) -> bool:
        return (self.file.summary or {}).get("may_be_cut_off", False)

    def scans(self) -> list[pl.LazyFrame]:
        """Each chunk, with its `row` numbers."""
        scans, first = [], self.first
        for path, offset, size in self.chunks:
            scan = pl.scan_parquet(path, glob=False, schema=RECORDS.schema).slice(offset, size)
            scans.append(scan.with_row_index("row").with_columns(pl.col("row").cast(pl.Int64) + first))
            first += size
        return scans


def incoming(
    root: Path,
    readings: Iterable[Output],
    files: Mapping[str, SourceFile],
    earlier: Mapping[str, SourceFile],
    first: int,
) -> Iterator[Incoming]:
    """The rows of the sources that are among `files`. Neighbours stay together if they have the same past."""

    def past(share: tuple[str, int]) -> Hashable:
        file, before = files.get(share[0]), earlier.get(share[0])
        return file and (before and (before.reader, before.numbering, before.content == file.content),)

    for reading in readings:
        for batch in reading.notes.get("batches", ()):
            chunks = [
                _Slice(reading.file(root, name).path, 0, size) for name, size in batch["chunks"].items()
            ]
            start = 0
            for is_wanted, together in groupby((share for share in batch["shares"] if share[1]), past):
                shares = dict(together)
                size, leader = sum(shares.values()), next(iter(shares))
                if is_wanted:
                    holds = union(earlier[name].holds for name in shares if name in earlier)
                    before = earlier.get(leader, SourceFile()).model_copy(update={"holds": holds})
                    file = files[leader].model_copy(update={"summary": batch["summary"]})
                    name = batch["name"] if len(batch["shares"]) == 1 else leader
                    yield Incoming(name, file, before, _within(chunks, start, start + size), first, shares)
                    first += size
                start += size


def _within(chunks: list[_Slice], start: int, end: int) -> list[_Slice]:
    slices, passed = [], 0
    for path, _, size in chunks:
        low, high = max(start - passed, 0), min(end - passed, size)
        slices += [_Slice(path, low, high - low)] if low < high else []
        passed += size
    return slices
