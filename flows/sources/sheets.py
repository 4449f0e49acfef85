"""Tables in any container, opened far enough to know their columns."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from flows.sources import cells, streams
from flows.sources.streams import Source
from flows.sources.tally import LINE, Tally

PARQUET_MAGIC = b"PAR1"
SAMPLE_ROWS = 2000
NESTING = 3


@dataclass(frozen=True)
class Sheet:
    """`read(columns, ids)` gives those columns and `LINE` in chunks; `ids` must keep their spelling."""

    container: str
    names: Sequence[str]
    # The values of the first rows, by column, as text. Lists and objects are null.
    sample: Mapping[str, Sequence[str | None]]
    read: Callable[[Sequence[str], Collection[str]], Iterator[pl.DataFrame]]
    # JSON leaves out empty fields, so later records may have columns that the first ones lack.
    is_open_ended: bool = False


def frame_sheet(frame: Any, tally: Tally) -> Sheet:
    """A Polars or pandas frame."""
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        if not hasattr(frame, "iloc") or not hasattr(frame, "columns"):
            raise tally.error(f"expected a Polars or pandas frame, not {type(frame).__name__}.")
        frame = frame.reset_index(drop=not any(frame.index.names))
        frame = pl.DataFrame({str(name): _from_pandas(column) for name, column in frame.items()})
    return _lazy_sheet("frame", frame.lazy().collect().lazy(), tally)


def _from_pandas(column: Any) -> pl.Series:
    try:
        return pl.from_pandas(column)  # type: ignore[return-value]
    except (ValueError, TypeError, OverflowError, NotImplementedError):
        # Objects of mixed types, such as ids that are partly numbers.
        return pl.from_pandas(column.astype("string"))  # type: ignore[return-value]


def parquet_sheet(path: Source, tally: Tally) -> Sheet:
    return _lazy_sheet("parquet", pl.scan_parquet(streams.seekable(path)), tally)


def _lazy_sheet(container: str, table: pl.LazyFrame, tally: Tally) -> Sheet:
    for _ in range(NESTING):
        table = table.unnest(pl.selectors.struct(), separator=".")
    height = table.select(pl.len()).collect().item()

    def read(columns: Sequence[str], _: Collection[str]) -> Iterator[pl.DataFrame]:
        for start in range(0, height, streams.CHUNK_ROWS):
            chunk = table.select(pl.selectors.by_name(columns)).slice(start, streams.CHUNK_ROWS).collect()
            tally.seen += chunk.height
            yield chunk.with_row_index(LINE, start + 1)

    sample = {column.name: cells.text(column).to_list() for column in table.head(SAMPLE_ROWS).collect()}
    return Sheet(container, list(sample), sample, read)
