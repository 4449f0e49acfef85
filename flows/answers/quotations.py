"""The evidence beside a name: how many posts match, and the best of them in full."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta

import polars as pl

from data_contracts.intervals import interval_start
from data_contracts.table import Timestamp
from data_contracts.tables.snapshot import POSTS
from flows.answers.filters import with_profiles
from flows.identity import is_among
from flows.store.files import ROW_GROUP_SIZE
from flows.store.results import Results

QUOTATIONS = 3
# This many more are read, to stand in for repeats. Those are known by their starts' runs of letters.
_SPARE, _COMPARED_LENGTH, _RUN = 2, 600, 6
QUOTED = {"post_id": pl.String, "created_at": Timestamp, "text": pl.String, "url": pl.String}
EVIDENCE = ("matches", "responses", "last_seen", "profile_url", "posts", "is_quoted_by_others")
EXCERPT_LENGTH = 240
# The index knows a post's time to within this, which spares reading most of a large file.
_CLOCK_ERROR = timedelta(minutes=15)
_MOST_WINDOWS = 100
_LINK = re.compile(r"https?://[!-~]+")


def matching_posts(entries: pl.DataFrame) -> pl.DataFrame:
    """A row for each user and matching post, best first. Copies, such as reposts, are one post."""
    # A post of two words can be as close as any, but it says little.
    worth = pl.col("closeness") * pl.col("covered") * (1 + pl.col("responses").log1p() / 4)
    return (
        entries.filter(pl.col("closeness") > 0)
        .sort("is_own", "answers", "written", "post_id", descending=[True, True, False, False])
        .group_by("user", "copy", maintain_order=True)
        .agg(pl.first("post_id", "written", "is_own"), pl.max("closeness", "covered"), pl.sum("responses"))
        .sort("is_own", worth, "written", descending=True, maintain_order=True)
    )


def read_posts(results: Results, posts: pl.DataFrame, *more: str) -> pl.DataFrame:
    """Adds what is `QUOTED` of each post, and these further columns of POSTS."""
    times, length = posts["written"].unique().sort().to_list(), results.settings.interval
    windows = [(time - _CLOCK_ERROR, time + _CLOCK_ERROR) for time in times]
    starts = {interval_start(end.date(), length) for window in windows for end in window}
    starts &= set(results.intervals)
    rows = results.scan(POSTS, sorted(starts))
    if len(windows) <= _MOST_WINDOWS and any(results.state.post_counts[at] > ROW_GROUP_SIZE for at in starts):
        rows = rows.filter(pl.any_horizontal(pl.col("created_at").is_between(*window) for window in windows))
    found = rows.filter(is_among("post_id", posts["post_id"])).select(*QUOTED, *more).collect()
    return posts.join(found, "post_id", maintain_order="left")


def _varied(posts: pl.DataFrame) -> pl.DataFrame:
    """Each user's posts in their order, but that one which mostly repeats an earlier one comes last."""
    earlier, repeats = defaultdict[str, list[set[str]]](list), []
    for user, text in posts.select("user", "text").iter_rows():
        # Runs of letters serve for scripts without spaces too.
        text = _LINK.sub("", text[:_COMPARED_LENGTH]).lower()
        runs = {text[at : at + _RUN] for at in range(len(text))}
        repeats.append(any(2 * len(runs & other) > min(len(runs), len(other)) for other in earlier[user]))
        earlier[user].append(runs)
    return posts.sort(pl.Series(repeats, dtype=pl.Boolean), maintain_order=True)


def with_evidence(
    results: Results, people: pl.DataFrame, entries: pl.DataFrame, at: date | None = None
) -> pl.DataFrame:
    """Adds `EVIDENCE`. Other people's posts that point at someone are quoted only if they have none.

    Someone without a match has their nearest post on a part of the brief, which is what earned their place.
    """
    entries = entries.filter(is_among("user", people["user"]))
    posts = matching_posts(entries)
    counts = posts.group_by("user").agg(matches=pl.len(), responses=pl.sum("responses"))
    nearest = (
        entries.filter("is_partly")
        .join(counts, "user", "anti")
        .sort("is_own", "similarity", "post_id", descending=True)
    )
    posts = pl.concat(
        of.select("user", "post_id", "written", "is_own")
        for of in (posts, nearest.unique("user", keep="first"))
    )
    is_read = (pl.col("is_own") == pl.first("is_own")) & (pl.int_range(pl.len()) < QUOTATIONS + _SPARE)
    quoted = (
        _varied(read_posts(results, posts.filter(is_read.over("user"))))
        .group_by("user")
        .agg(posts=pl.struct(*QUOTED).head(QUOTATIONS), is_quoted_by_others=~pl.first("is_own"))
    )
    for found in (counts, quoted):
        people = people.join(found, "user", "left", maintain_order="left")
    return with_profiles(results, people, "last_seen", "profile_url", at=at).with_columns(
        pl.col("matches", "responses").fill_null(0),
        pl.col("posts").fill_null([]),
        pl.col("is_quoted_by_others").fill_null(False),
    )


def excerpt(text: str, words: Iterable[str], length: int = EXCERPT_LENGTH) -> str:
    """On one line, without its links. A long text is cut to the passage that has most of the `words`."""
    text = " ".join(_LINK.sub("[link]", text).split())
    if len(text) <= length:
        return text
    # A word's start stands for its inflections.
    starts = (re.escape(word[: max(len(word) - 2, 4)].replace("_", " ")) for word in words)
    hits = sorted(
        (hit.start(), start) for start in starts for hit in re.finditer(start, text, re.IGNORECASE)
    )[:200]
    places, found = [at for at, _ in hits], [start for _, start in hits]

    def covered(hit: int) -> tuple[int, int]:
        return len(set(found[hit : bisect_left(places, places[hit] + length * 2 // 3)])), -hit

    place = places[max(range(len(hits)), key=covered)] if hits else 0
    first = min(max(place - length // 4, 0), len(text) - length)
    if first and (space := text.find(" ", first, place)) >= 0:
        first = space + 1
    stop = min(first + length, len(text))
    if stop < len(text) and (space := text.rfind(" ", first + length * 3 // 4, stop)) >= 0:
        stop = space
    return "…" * bool(first) + text[first:stop] + "…" * (stop < len(text))
