"""JSON records as a table. The fields of nested objects are columns too, with dotted names."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

import polars as pl

from flows.sources import json_frames, json_lines
from flows.sources.json_trees import Record
from flows.sources.sheets import NESTING, SAMPLE_ROWS, Sheet
from flows.sources.streams import Source
from flows.sources.tally import LINE, Tally

Route = tuple[str, ...]


def columns_of(records: Sequence[Record]) -> tuple[dict[str, Route], dict[str, list[str | None]]]:
    """Each column's route, and its values as text."""
    rows = [dict(_fields(record)) for record in records[:SAMPLE_ROWS]]
    fields = [field for row in rows for field in row.items()]
    as_value = Counter(route for route, value in fields if value is not None and not isinstance(value, dict))
    as_object = Counter(route for route, value in fields if isinstance(value, dict))
    # A field that is an object in some records and a value in others is what it is more often.
    parents = {
        route for route, count in as_object.items() if count > as_value[route] and len(route) <= NESTING
    }
    routes = {
        ".".join(route): route
        for route in dict(fields)
        if route not in parents and all(route[:depth] in parents for depth in range(1, len(route)))
    }
    return routes, {name: [_spelt(row.get(route)) for row in rows] for name, route in routes.items()}


def json_sheet(
    path: Source,
    head: bytes,
    records: Sequence[Record],
    tally: Tally,
    unpack: json_frames.Unpack | None = None,
) -> Sheet:
    """`records` are the first of the file's lines or, with `unpack`, of what they hold."""
    routes, sample = columns_of(records)
    parents = {route[:1] for route in routes.values() if len(route) > 1}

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
        for chunk in json_frames.frames(json_lines.record_lines(path, head), shape, tally, unpack=unpack):
            yield chunk.select(picks)

    return Sheet("json", list(routes), sample, read, is_open_ended=True)


def _spelt(value: Any) -> str | None:
    return None if value is None or isinstance(value, list | dict) else str(value)


def _fields(record: Record, above: Route = ()) -> Iterator[tuple[Route, Any]]:
    for key, value in record.items():
        if key.isprintable() and '"' not in key and "\\" not in key:
            yield (*above, key), value
            if isinstance(value, dict) and len(above) < NESTING:
                yield from _fields(value, (*above, key))
