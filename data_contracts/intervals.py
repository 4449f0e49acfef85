"""UTC days, weeks and months. An interval is named by its first date."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import Literal

Interval = Literal["day", "week", "month"]

DAY = timedelta(days=1)
# As Polars spells them.
DURATIONS = {"day": "1d", "week": "1w", "month": "1mo"}


def interval_start(day: date, interval: Interval) -> date:
    if interval == "month":
        return day.replace(day=1)
    return day - timedelta(days=day.weekday()) if interval == "week" else day


def next_interval(day: date, interval: Interval) -> date:
    """The first date of the interval after the one that holds `day`."""
    longest = {"day": 1, "week": 7, "month": 31}[interval]
    return interval_start(interval_start(day, interval) + timedelta(days=longest), interval)


def batches(starts: Sequence[date], sizes: Mapping[date, int], enough: int) -> Iterator[list[date]]:
    """The intervals in order, with small ones together until their `sizes` are `enough`."""
    batch, size = [], 0
    for start in starts:
        batch.append(start)
        size += sizes[start]
        if size >= enough or start == starts[-1]:
            yield batch
            batch, size = [], 0
