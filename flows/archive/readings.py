"""A reading is one file's or frame's records, kept only until the archive has taken them in."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from data_contracts.tables.snapshot import RECORDS
from flows.store.archive import SourceFile
from flows.store.outputs import Draft, Output

STEP = "read"


def write_chunks(draft: Draft, chunks: Iterable[pl.DataFrame]) -> None:
    sizes = draft.notes.setdefault("sizes", [])
    for chunk in chunks:
        draft.write(RECORDS, chunk, len(sizes))
        sizes.append(chunk.height)


@dataclass(frozen=True)
class Incoming:
    """A reading beside the file's `earlier` one. Its rows are numbered in order, from `first` on."""

    name: str
    file: SourceFile
    earlier: SourceFile
    chunks: dict[Path, int]
    first: int

    @classmethod
    def of(cls, name: str, root: Path, reading: Output, earlier: SourceFile | None, first: int) -> "Incoming":
        paths = [reading.file(root, chunk).path for chunk in reading.digests]
        chunks = dict(zip(paths, reading.notes["sizes"], strict=True))
        return cls(name, SourceFile(**reading.notes["file"]), earlier or SourceFile(), chunks, first)

    @property
    def end(self) -> int:
        return self.first + sum(self.chunks.values())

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
        for path, size in self.chunks.items():
            scan = pl.scan_parquet(path, glob=False, schema=RECORDS.schema)
            scans.append(scan.with_row_index("row").with_columns(pl.col("row").cast(pl.Int64) + first))
            first += size
        return scans
