"""The runs of intervals that the pages offer by name."""

from datetime import date
from itertools import groupby
from typing import NamedTuple

from data_contracts.intervals import DAY, interval_start, next_interval
from flows.store.results import Results

_LATEST = {"day": (7, 30), "week": (4, 13), "month": (3, 12)}
MOST_YEARS, MOST_MONTHS, MOST_OPEN_LINKS = 30, 12, 62


class Period(NamedTuple):
    name: str
    starts: list[date]


def touching(results: Results, first: date, last: date) -> list[date]:
    """The intervals that `top --from first --to last` covers."""
    opening = interval_start(first, results.settings.interval)
    return [start for start in results.intervals if opening <= start <= last]


def counted_back(results: Results, last: date, count: int) -> date:
    """The start of the first of `count` intervals that end with `last`, empty ones included."""
    for _ in range(count - 1):
        last = interval_start(last - DAY, results.settings.interval)
    return last


def named_periods(results: Results) -> list[Period]:
    """The latest few intervals, the years, and the months of a short or daily range. Newest first."""
    interval, intervals = results.settings.interval, results.intervals
    periods = [
        Period(
            f"The latest {count} {interval}s",
            touching(results, counted_back(results, intervals[-1], count), date.max),
        )
        for count in _LATEST[interval]
    ]
    months = [month for month, _ in groupby(intervals[::-1], lambda start: start.replace(day=1))]
    years = [year for year, _ in groupby(months, lambda month: month.year)]
    periods += [
        Period(str(year), touching(results, date(year, 1, 1), date(year, 12, 31)))
        for year in years[:MOST_YEARS]
    ]
    if len(months) <= MOST_MONTHS or interval == "day":
        periods += [
            Period(f"{month:%B %Y}", touching(results, month, next_interval(month, "month") - DAY))
            for month in months[:MOST_MONTHS]
        ]
    distinct = {tuple(period.starts): period for period in periods}
    return [period for period in distinct.values() if 1 < len(period.starts) < len(intervals)]


def settled(results: Results, periods: list[Period]) -> list[Period]:
    """A year that every night of a daily chain would lengthen ends with its last whole month."""
    last, links = results.intervals[-1], {block[0] for block in results.state.blocks if len(block) == 1}
    end = last.replace(day=1) - DAY
    return [
        Period(f"{name}, to the end of {end:%B}", touching(results, starts[0], end))
        if starts[-1] == last and len(links.intersection(starts)) > MOST_OPEN_LINKS
        else Period(name, starts)
        for name, starts in periods
    ]
