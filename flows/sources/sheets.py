"""Tables in any container, opened far enough to know their columns."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import polars as pl

from flows.sources import cells, json_frames, json_lines, streams
from flows.sources.streams import Source
from flows.sources.tally import LINE, Tally

PARQUET_MAGIC = b"PAR1"
SAMPLE_ROWS = 2000
_NESTING = 3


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
    for _ in range(_NESTING):
        table = table.unnest(pl.selectors.struct(), separator=".")
    height = table.select(pl.len()).collect().item()

    def read(columns: Sequence[str], _: Collection[str]) -> Iterator[pl.DataFrame]:
        for start in range(0, height, streams.CHUNK_ROWS):
            chunk = table.select(pl.selectors.by_name(columns)).slice(start, streams.CHUNK_ROWS).collect()
            tally.seen += chunk.height
            yield chunk.with_row_index(LINE, start + 1)

    sample = {column.name: cells.text(column).to_list() for column in table.head(SAMPLE_ROWS).collect()}
    return Sheet(container, list(sample), sample, read)


def json_sheet(
    path: Source, head: bytes, records: Sequence[dict[str, Any]], tally: Tally, inside: Sequence[str] = ()
) -> Sheet:
    """The fields of nested objects are columns too, with dotted names."""
    fields = [field for record in records for field in _fields(record)]
    as_value = Counter(route for route, value in fields if value is not None and not isinstance(value, dict))
    as_object = Counter(route for route, value in fields if isinstance(value, dict))
    # A field that is an object in some records and a value in others is what it is more often.
    parents = {
        route for route, count in as_object.items() if count > as_value[route] and len(route) <= _NESTING
    }
    routes = {
        ".".join(route): route
        for route, _ in fields
        if route not in parents and all(route[:depth] in parents for depth in range(1, len(route)))
    }

    def read(columns: Sequence[str], ids: Collection[str]) -> Iterator[pl.DataFrame]:
        shape: dict[str, Any] = {}
        picks = [pl.col(LINE)]
        for name in columns:
            route = routes.get(name, (name,))
            if route in parents:
                continue
            level, pick = shape, pl.selectors.by_name(route[0]).as_expr()
            for key, inner in pairwise(route):
                level, pick = level.setdefault(key, {}), pick.struct.field(inner)
            level[route[-1]] = json_frames.VERBATIM if name in ids else pl.String
            picks.append(pick.alias(name))
        for chunk in json_frames.frames(json_lines.record_lines(path, head), shape, tally, inside=inside):
            yield chunk.select(picks)

    rows = [dict(_fields(record)) for record in records]
    sample = {name: [_spelt(row.get(route)) for row in rows] for name, route in routes.items()}
    return Sheet("json", list(routes), sample, read, is_open_ended=True)


def _spelt(value: Any) -> str | None:
    return None if value is None or isinstance(value, list | dict) else str(value)


def _fields(record: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in record.items():
        if key.isprintable() and '"' not in key and "\\" not in key:
            yield (*above, key), value
            if isinstance(value, dict) and len(above) < _NESTING:
                yield from _fields(value, (*above, key))
