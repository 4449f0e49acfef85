"""Cuts the archive into a table of posts and one of people for each interval, knowing nothing later."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import polars as pl

from data_contracts.intervals import DAY, Interval, next_interval
from data_contracts.settings.aliases import Aliases
from data_contracts.tables.snapshot import PEOPLE, POSTS
from flows.engine.step import Reads, Step, Unit, Work, each_fit
from flows.stages.snapshot.layout import MAX_INTERVALS, midnight
from flows.stages.snapshot.sources import store_of
from flows.store.archive import scan_parts
from flows.store.files import digest_of
from flows.store.results import Results


class SnapshotSettings(NamedTuple):
    interval: Interval
    aliases: Aliases


class Extent(NamedTuple):
    """The archive's parts with their first and last days, and the days of the whole range."""

    parts: dict[Path, tuple[date, date]]
    first: date
    last: date
    interval: Interval

    def days_of(self, starts: Sequence[date]) -> tuple[date, date]:
        """The first and last days of some intervals, within the range."""
        return max(starts[0], self.first), min(next_interval(starts[-1], self.interval) - DAY, self.last)

    def scan(self, first: date, last: date) -> pl.LazyFrame:
        rows = scan_parts(path for path, span in self.parts.items() if span[0] <= last and span[1] >= first)
        is_within = pl.col("created_at").is_between(midnight(first), midnight(last + DAY), "left")
        return rows.filter(is_within, ~pl.col("is_deletion"))


def _units(results: Results) -> Iterator[Unit]:
    """A key covers every day up to the fit's last, since a post may answer any earlier one."""
    state, folder = results.state, store_of(results).archive.folder
    if not state.first_day or not state.last_day:
        return
    spans = {folder / name: (min(p.days), max(p.days)) for name, p in state.archive.parts.items() if p.days}
    extent = Extent(spans, state.first_day, state.last_day, state.settings.interval)
    days, history = list(reversed(state.archive.days().items())), str(state.first_day)
    for unit in each_fit(results):
        last, checksums = extent.days_of(unit.intervals)[1], []
        while days and days[-1][0] <= last:
            day, facts = days.pop()
            checksums.append((facts.checksum, state.counted.get(day)))
        history = digest_of([history, checksums])
        yield unit._replace(facts=history, given=extent)


def _run(work: Work[SnapshotSettings]) -> None:
    from flows.stages.snapshot.cutting import run

    run(work)


STEP = Step(
    name="snapshot",
    stage="snapshot",
    version=4,
    function=_run,
    reads=lambda _: [Reads(PEOPLE, MAX_INTERVALS)],
    settings=lambda settings: SnapshotSettings(settings.interval, settings.aliases),
    writes=(POSTS, PEOPLE),
    units=_units,
    after=("merge",),
)
