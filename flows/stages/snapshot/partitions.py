"""Cuts the archive into a table of posts and one of people for each interval, knowing nothing later."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import polars as pl

from data_contracts.intervals import DAY, Interval, next_interval
from data_contracts.settings.aliases import Aliases
from data_contracts.tables.snapshot import IS_POST, PEOPLE, POSTS
from flows.engine.step import Reads, Step, Unit, Work, each_fit
from flows.sources import shortfalls
from flows.stages.snapshot.aliases import Merges
from flows.stages.snapshot.identities import Directory, PostIndex, interval_of
from flows.stages.snapshot.layout import MAX_INTERVALS, midnight
from flows.stages.snapshot.sources import store_of
from flows.store.archive import scan_parts
from flows.store.files import digest_of
from flows.store.results import Results

# Small intervals are read together, up to about this many posts.
_BATCH_POSTS = 200_000
_OF_AUTHORS = ("interval", "author", "author_name", "followers", "profile_url", "is_bot")


class _Settings(NamedTuple):
    interval: Interval
    aliases: Aliases


class _Extent(NamedTuple):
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
    extent = _Extent(spans, state.first_day, state.last_day, state.settings.interval)
    days, history = list(reversed(state.archive.days().items())), str(state.first_day)
    for unit in each_fit(results):
        last, checksums = extent.days_of(unit.intervals)[1], []
        while days and days[-1][0] <= last:
            day, facts = days.pop()
            checksums.append((facts.checksum, state.counted.get(day)))
        history = digest_of([history, checksums])
        yield unit._replace(facts=history, given=extent)


def run(work: Work[_Settings]) -> None:
    extent: _Extent = work.given
    since, until = extent.days_of(work.intervals)
    index = PostIndex(extent.scan(date.min, until), extent.scan(since, until), work.settings.interval)
    merges = Merges.among(extent.scan(date.min, until), work.settings.aliases)
    directory = Directory(work.scan(PEOPLE, work.earlier(PEOPLE)))
    replies = found = 0
    for starts in work.batches(_BATCH_POSTS):
        work.progress(f"snapshot {starts[0]}")
        rows = extent.scan(*extent.days_of(starts)).with_columns(interval=interval_of(extent.interval))
        records = (
            rows.filter(pl.col("interval").is_in(starts)).collect().sort("created_at", "post_id", "serial")
        )
        # An interval's own posts have the last word on their authors.
        seen = records.select(*_OF_AUTHORS, "is_embedded").sort(
            "interval", ~pl.col("is_embedded"), maintain_order=True
        )
        posts = merges.apply(index.link(records.filter(IS_POST), extent.first))
        del records
        posts, people = directory.resolve(posts, merges.of_authors(seen))
        work.write_each(POSTS, posts.select(*POSTS.columns, "interval"), starts)
        work.write_each(PEOPLE, people, starts)
        is_found = posts["reply_to_author"].is_not_null() | posts["reply_to_interval"].is_not_null()
        replies += int((is_found | posts["reply_to"].is_not_null()).sum())
        found += int(is_found.sum())
        del posts, seen
    work.note(warnings=[*shortfalls.of_replies(replies, found), *merges.warnings])


STEP = Step(
    name="snapshot",
    stage="snapshot",
    version=4,
    function=run,
    reads=lambda _: [Reads(PEOPLE, MAX_INTERVALS)],
    settings=lambda settings: _Settings(settings.interval, settings.aliases),
    writes=(POSTS, PEOPLE),
    units=_units,
    after=("merge",),
)
