"""Sets of serial numbers as sorted half-open ranges. A file's posts mostly make a single range."""

from collections.abc import Iterable
from itertools import chain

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


def difference(kept: Ranges, removed: Ranges) -> Ranges:
    left: Ranges = []
    cuts = iter(removed)
    cut = next(cuts, None)
    for start, end in kept:
        while cut and cut[0] < end:
            if start < cut[0]:
                left.append((start, cut[0]))
            start = max(start, cut[1])
            if cut[1] >= end:
                break
            cut = next(cuts, None)
        if start < end:
            left.append((start, end))
    return left


def intersection(some: Ranges, others: Ranges) -> Ranges:
    return difference(some, difference(some, others))


def overlaps(some: Ranges, others: Ranges) -> bool:
    return difference(some, others) != some


def is_within(number: pl.Expr, ranges: Ranges) -> pl.Expr:
    bounds = pl.Series(list(chain.from_iterable(ranges)), dtype=pl.Int64)
    return number.map_batches(
        lambda numbers: bounds.search_sorted(numbers, "right") % 2 == 1, pl.Boolean, is_elementwise=True
    )
