"""What a JSON format declares, and the expressions that formats share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from flows.sources.json_frames import Shape
from flows.sources.tally import Tally


@dataclass(frozen=True)
class JsonFormat:
    name: str
    # Whether one record, as a plain object, is of this format.
    recognises: Callable[[dict[str, Any]], bool]
    shape: Shape
    # From a chunk with `shape`'s columns to one with RECORDS columns.
    convert: Callable[[pl.DataFrame, Tally], pl.DataFrame]
    # Where most lines are no posts and not worth parsing, a pattern that every wanted line holds.
    mark: bytes = b""
    has_global_ids: bool = True
    # Given the file's path, a last step that draws on the files beside it.
    beside: Callable[[Path], Callable[[pl.DataFrame], pl.DataFrame]] | None = None


def at(route: str, root: pl.Expr | None = None) -> pl.Expr:
    """The field at a dotted route, from a column or from `root`."""
    keys = route.split(".")
    value = pl.col(keys.pop(0)) if root is None else root
    for key in keys:
        value = value.struct.field(key)
    return value


def each(items: pl.Expr, route: str) -> pl.Expr:
    """A field of every item of a list."""
    return items.list.eval(at(route, pl.element()))


def stack(*parts: pl.LazyFrame) -> pl.DataFrame:
    return pl.concat(parts, how="diagonal_relaxed").collect()
