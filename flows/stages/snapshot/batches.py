"""A batch holds one source file's records, in parts sorted by time, so that a file is parsed only once."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import polars as pl

from data_contracts.outputs import Draft, Output, file_name
from data_contracts.tables.snapshot import RECORDS

STEP = "batches"


def write_parts(draft: Draft, chunks: Iterable[pl.DataFrame]) -> None:
    """Append `chunks` to the draft, noting each part's first and last time."""
    spans = draft.notes.setdefault("spans", [])
    for chunk in chunks:
        if not chunk.is_empty():
            chunk = chunk.sort("created_at", maintain_order=True)
            draft.write(RECORDS, chunk, len(spans))
            spans.append([chunk["created_at"][0].isoformat(), chunk["created_at"][-1].isoformat()])


def part_spans(batch: Output) -> list[tuple[datetime, datetime]]:
    return [(datetime.fromisoformat(a), datetime.fromisoformat(b)) for a, b in batch.notes["spans"]]


def part_paths(root: Path, batch: Output) -> list[Path]:
    return [batch.folder(root) / file_name(RECORDS, part) for part in range(len(batch.notes["spans"]))]


def scan_parts(paths: list[Path]) -> pl.LazyFrame:
    return pl.scan_parquet(paths, glob=False, schema=RECORDS.schema) if paths else RECORDS.empty().lazy()
