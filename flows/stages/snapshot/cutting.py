"""Writes each interval's posts and people. Only the directory of people takes the intervals in turn."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date
from functools import partial
from typing import NamedTuple

import polars as pl

from data_contracts.intervals import DAY
from data_contracts.tables.snapshot import ARCHIVE, IS_POST, PEOPLE, POSTS
from flows.engine.step import Work
from flows.sources import shortfalls
from flows.stages.snapshot.aliases import Merges
from flows.stages.snapshot.identities import Directory, authors_of
from flows.stages.snapshot.links import ids_outside, index_of, interval_of, link
from flows.stages.snapshot.partitions import Extent, SnapshotSettings

# Small intervals are read together, up to about this many posts.
_BATCH_POSTS = 200_000
_OF_AUTHORS = ("interval", "author", "author_name", "followers", "profile_url", "is_bot")
# These come from the archive as they are, and so are read only where they are written.
_CONTENT = ("text", "hashtags", "likes", "community", "url", "thread_id", "is_question", "is_accepted")

_Work = Work[SnapshotSettings]


class _Batch(NamedTuple):
    """The posts lack their content, and have their `row` among the batch's records instead."""

    starts: list[date]
    posts: pl.DataFrame
    people: pl.DataFrame


def run(work: _Work) -> None:
    extent: Extent = work.given
    batches = work.batches(_BATCH_POSTS)
    merges = Merges.among(extent.scan(date.min, extent.days_of(work.intervals)[1]), work.settings.aliases)
    linked = work.map(partial(_link, merges), zip(batches, _referred_outside(work, batches), strict=True))
    counts = sum(work.map(_write, _resolved(work, linked)), Counter[str]())
    work.note(warnings=[*shortfalls.of_replies(counts["replies"], counts["found"]), *merges.warnings])


def _records(work: _Work, starts: list[date]) -> pl.LazyFrame:
    extent: Extent = work.given
    rows = extent.scan(*extent.days_of(starts)).with_columns(interval=interval_of(extent.interval))
    return rows.filter(pl.col("interval").is_in(starts))


def _referred_outside(work: _Work, batches: list[list[date]]) -> Iterator[pl.DataFrame]:
    """For each batch, the index of the other posts that it refers to. Most answers come within the day."""
    extent: Extent = work.given
    wanted = list(work.map(_ids_outside, batches))
    lasts = [extent.days_of(starts)[1] for starts in batches]
    spans = zip([date.min, *(last + DAY for last in lasts)], lasts, strict=False)
    index = pl.concat(work.map(partial(_find, pl.concat(wanted).unique()), spans))
    return (index.filter(pl.col("id").is_in(ids.implode())) for ids in wanted)


def _ids_outside(work: _Work, starts: list[date]) -> pl.Series:
    return ids_outside(_records(work, starts))


def _find(ids: pl.Series, work: _Work, days: tuple[date, date]) -> pl.DataFrame:
    index = index_of(work.given.scan(*days))
    return index.filter(pl.col("id").is_in(ids.implode())).collect(engine="streaming")


def _link(merges: Merges, work: _Work, part: tuple[list[date], pl.DataFrame]) -> _Batch:
    """Its `people` are the authors."""
    starts, outside = part
    work.progress(f"snapshot {starts[0]}")
    records = _records(work, starts).drop(_CONTENT).collect().with_row_index("row")
    records = records.sort("created_at", "post_id", "serial")
    # An interval's own posts have the last word on their authors.
    seen = records.select(*_OF_AUTHORS, "is_embedded").sort(
        "interval", ~pl.col("is_embedded"), maintain_order=True
    )
    posts = merges.apply(link(records.filter(IS_POST), outside, work.settings.interval, work.given.first))
    return _Batch(
        starts, posts.drop(ARCHIVE.columns.keys() - POSTS.columns.keys()), authors_of(merges.of_authors(seen))
    )


def _resolved(work: _Work, batches: Iterable[_Batch]) -> Iterator[_Batch]:
    directory = Directory(work.scan(PEOPLE, work.earlier(PEOPLE)))
    return (_Batch(starts, *directory.resolve(posts, authors)) for starts, posts, authors in batches)


def _write(work: _Work, batch: _Batch) -> Counter[str]:
    starts, posts, people = batch
    posts = posts.drop("row").hstack(_records(work, starts).select(_CONTENT).collect()[posts["row"]])
    work.write_each(POSTS, posts, starts)
    work.write_each(PEOPLE, people, starts)
    is_found = posts["reply_to_author"].is_not_null() | posts["reply_to_interval"].is_not_null()
    return Counter(replies=int((is_found | posts["reply_to"].is_not_null()).sum()), found=int(is_found.sum()))
