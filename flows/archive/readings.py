"""A reading is the records of some files or of a frame, kept only until the archive has taken them in."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from data_contracts.tables.snapshot import RECORDS
from flows.store.archive import SourceFile
from flows.store.files import scan_parquet
from flows.store.outputs import Draft, Output, file_name
from flows.store.ranges import union

STEP = "read"


def write_chunks(draft: Draft, chunks: Iterable[pl.DataFrame]) -> dict[str, int]:
    """The names that they are written under, with their sizes."""
    return {draft.write(RECORDS, chunk, len(draft.digests)).name: chunk.height for chunk in chunks}


def write_encoded(draft: Draft, chunks: Iterable[tuple[bytes, int]]) -> dict[str, int]:
    """`write_chunks`, of chunks that are Parquet already and come with their sizes."""
    sizes = {}
    for content, size in chunks:
        draft.put({(name := file_name(RECORDS, len(draft.digests))): content})
        sizes[name] = size
    return sizes


def note_batch(
    draft: Draft, name: str, chunks: dict[str, int], summary: dict[str, Any] | None, shares: Mapping[str, int]
) -> None:
    """Note what was read in one go, and how many of its rows, in order, each source gave."""
    batch = {"name": name, "chunks": chunks, "summary": summary, "shares": list(shares.items())}
    draft.notes.setdefault("batches", []).append(batch)


def note_whole(draft: Draft, name: str, chunks: dict[str, int], file: SourceFile) -> None:
    note_batch(draft, name, chunks, file.summary, {name: sum(chunks.values())})
    draft.notes["files"] = {name: file.model_dump()}


class Stretch(NamedTuple):
    """Rows of a reading's file, which are numbered from `first` on."""

    path: Path
    offset: int
    size: int
    first: int = 0

    def scan(self) -> pl.LazyFrame:
        scan = scan_parquet(self.path, schema=RECORDS.schema).slice(self.offset, self.size)
        return scan.with_row_index("row").with_columns(pl.col("row").cast(pl.Int64) + self.first)


@dataclass(frozen=True)
class Incoming:
    """Rows that are placed as one file's, beside its `earlier` reading. They are numbered from `first` on.

    They may be those of many small sources, or of one of an archive's files.
    """

    name: str
    file: SourceFile
    earlier: SourceFile
    chunks: list[Stretch]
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
        return [chunk.scan() for chunk in self.chunks]

    def holding(self, rows: pl.Series) -> Iterator[tuple[Stretch, slice]]:
        """The stretches that span these sorted rows, each with its part of them."""
        bounds = rows.search_sorted(pl.Series([*(chunk.first for chunk in self.chunks), self.end]))
        for (path, offset, _, first), (start, end) in zip(self.chunks, pairwise(bounds), strict=True):
            if start < end:
                low, high = rows[start], rows[end - 1]
                yield Stretch(path, offset + low - first, high - low + 1, low), slice(start, end)


class _Share(NamedTuple):
    """A source's rows in a batch."""

    source: str
    batch: int
    start: int
    size: int


def incoming(
    root: Path,
    readings: Iterable[Output],
    files: Mapping[str, SourceFile],
    earlier: Mapping[str, SourceFile],
    first: int,
) -> Iterator[Incoming]:
    """The rows of `files`, in their order. Those that were read together stay so if they have one past."""
    batches = [(reading, batch) for reading in readings for batch in reading.notes.get("batches", ())]
    shares = [
        _Share(source, number, end - size, size)
        for number, (_, batch) in enumerate(batches)
        for (source, size), end in zip(
            batch["shares"], accumulate(n for _, n in batch["shares"]), strict=True
        )
        if size and source in files
    ]
    turns = {name: turn for turn, name in enumerate(files)}
    shares.sort(key=lambda share: turns[share.source])
    has_numberings = any(file.numbering is not None for file in earlier.values())

    def kind(share: _Share, passed: int) -> Hashable:
        summary, before = batches[share.batch][1]["summary"] or {}, earlier.get(share.source)
        past: Hashable = before and (
            before.reader,
            before.numbering,
            before.content == files[share.source].content,
        )
        if not before and has_numberings and not summary.get("has_global_ids"):
            past = re.sub("[0-9]+", "", share.source)  # its path tells which numbering it continues
        return share.batch, share.start - passed, past

    kinds = map(kind, shares, accumulate((share.size for share in shares), initial=0))
    for _, run in groupby(zip(kinds, shares, strict=True), itemgetter(0)):
        leader, *others = [share for _, share in run]
        sizes = {share.source: share.size for share in (leader, *others)}
        reading, batch = batches[leader.batch]
        chunks = [Stretch(reading.file(root, name).path, 0, size) for name, size in batch["chunks"].items()]
        holds = union(earlier[name].holds for name in sizes if name in earlier)
        rows = Incoming(
            batch["name"] if len(batch["shares"]) == 1 else leader.source,
            files[leader.source].model_copy(update={"summary": batch["summary"]}),
            earlier.get(leader.source, SourceFile()).model_copy(update={"holds": holds}),
            _within(chunks, leader.start, leader.start + sum(sizes.values()), first),
            first,
            sizes,
        )
        first = rows.end
        yield rows


def _within(chunks: list[Stretch], start: int, end: int, first: int) -> list[Stretch]:
    slices, passed = [], 0
    for path, _, size, _ in chunks:
        low, high = max(start - passed, 0), min(end - passed, size)
        slices += [Stretch(path, low, high - low, first + passed + low - start)] if low < high else []
        passed += size
    return slices
