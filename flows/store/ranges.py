"""Sets of serial numbers as sorted half-open ranges. A file's posts mostly make a single range."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import chain
from operator import itemgetter

import polars as pl

Ranges = list[tuple[int, int]]


def ranges_of(numbers: pl.Series) -> Ranges:
    numbers = numbers.unique().sort()
    starts = numbers.filter((numbers.diff() != 1).fill_null(True))
    ends = numbers.filter((numbers.diff(-1) != -1).fill_null(True)) + 1
    return list(zip(starts, ends, strict=True))


def union(sets: Iterable[Ranges]) -> Ranges:
    joined: Ranges = []
    for start, end in sorted(chain.from_iterable(sets)):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _complement(ranges: Ranges) -> Ranges:
    bounds = [-sys.maxsize, *chain.from_iterable(ranges), sys.maxsize]
    return [(start, end) for start, end in zip(bounds[::2], bounds[1::2], strict=True) if start < end]


def difference(kept: Ranges, removed: Ranges) -> Ranges:
    return intersection(kept, _complement(removed))


def intersection(some: Ranges, others: Ranges) -> Ranges:
    """Quick if `some` are few, however many the `others` are."""
    near = (
        (max(start, a), min(end, b)) for start, end in some for a, b in others[_touching(others, start, end)]
    )
    return [(start, end) for start, end in near if start < end]


def extend(ranges: Ranges, more: Ranges) -> None:
    """The union, in place."""
    for start, end in more:
        near = _touching(ranges, start, end)
        ranges[near] = union([ranges[near], [(start, end)]])


def _touching(ranges: Ranges, start: int, end: int) -> slice:
    return slice(bisect_left(ranges, start, key=itemgetter(1)), bisect_right(ranges, end, key=itemgetter(0)))


def overlaps(some: Ranges, others: Ranges) -> bool:
    return bool(intersection(some, others))


def is_within(number: pl.Expr, ranges: Ranges) -> pl.Expr:
    bounds = pl.Series(list(chain.from_iterable(ranges)), dtype=pl.Int64)
    return number.map_batches(
        lambda numbers: bounds.search_sorted(numbers, "right") % 2 == 1, pl.Boolean, is_elementwise=True
    )
