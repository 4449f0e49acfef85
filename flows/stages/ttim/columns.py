"""Several intervals' rows as NumPy columns, with users by number: one query serves many small intervals."""

from collections.abc import Iterable, Sequence
from datetime import date
from itertools import pairwise

import numpy as np
import polars as pl
from jaxtyping import Int

from data_contracts.table import Vector
from data_contracts.vectors import to_matrix

Columns = dict[str, np.ndarray]
# From so many users on, hashing pays for loading Numba.
_MANY = 150_000


def to_columns(frames: Sequence[pl.DataFrame], names: pl.Series, topics: int) -> list[Columns]:
    """Every text is a user, and becomes their place in `names`, or -1. Every vector has `topics` entries."""
    named = [column.rename("user") for frame in frames for column in frame if column.dtype == pl.String]
    numbers = iter(np.split(numbers_of(pl.concat(named), names), np.cumsum(list(map(len, named)))))

    def convert(column: pl.Series) -> np.ndarray:
        if column.dtype == pl.String:
            return next(numbers)
        return to_matrix(column, topics) if column.dtype == Vector else column.to_numpy()

    return [{column.name: convert(column) for column in frame} for frame in frames]


def numbers_of(users: pl.Series, names: pl.Series) -> Int[np.ndarray, " user"]:
    """Each one's place among the sorted `names`, or -1. Each run of one user is looked up once."""
    is_first = np.ones(len(users), bool)
    is_first[1:] = users[1:].ne_missing(users[:-1]).to_numpy()
    firsts = users.filter(is_first)
    if not len(names):
        numbers = np.full(len(firsts), -1, np.int32)
    elif len(firsts) < _MANY:
        at = names.search_sorted(firsts).clip(0, len(names) - 1)
        numbers = np.where(names.gather(at).eq_missing(firsts).to_numpy(), at.to_numpy().astype(np.int32), -1)
    else:
        from data_contracts.ids import look_up

        numbers = look_up(firsts, names)
    return numbers[np.cumsum(is_first, dtype=np.int32) - 1]


def columns_by_interval(
    frames: Sequence[pl.DataFrame], starts: Sequence[date], names: pl.Series, topics: int
) -> list[list[Columns]]:
    """For each of the `frames`, whose rows are in order of `interval`, the columns of each of `starts`."""
    tables = []
    for columns in to_columns(frames, names, topics):
        slices = slices_of(columns.pop("interval"), starts)
        tables.append([{name: rows[own] for name, rows in columns.items()} for own in slices])
    return tables


def slices_of(intervals: np.ndarray, starts: Sequence[date]) -> list[slice]:
    """The rows of each of `starts`, in a column that is in their order and has no other."""
    bounds = np.searchsorted(intervals, np.array(starts, "datetime64[D]")).tolist()
    return [slice(*each) for each in pairwise([*bounds, None])]


def names_in(tables: Iterable[pl.LazyFrame]) -> pl.Series:
    """Their distinct `user`s, in order."""
    users = pl.concat(rows.select("user") for rows in tables)
    return users.unique().sort("user").collect(engine="streaming")["user"]
