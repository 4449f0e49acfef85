"""What a person's page holds besides their standing: their history, and the posts behind its peaks."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from data_contracts.tables.rankings import ALL_TOPICS, LEADING_POSTS
from data_contracts.tables.ttim import SCORES
from flows.answers.lookup import with_names
from flows.identity import is_among
from flows.report.boards import scan_fits, significant
from flows.report.scorebook import Scorebook
from flows.stages.curation import curated_scan
from flows.stages.rankings.posts import best_posts, posts_behind
from flows.stages.rankings.weights import with_sums
from flows.store.results import Results

# A post with less of the topic than this is no evidence on it.
LEAST_SHARE = 0.05
EXCERPT_LENGTH = 280
_KEY = ("interval", "user", "on")


def histories(book: Scorebook, users: pl.Series, starts: Sequence[date]) -> pl.DataFrame:
    """Rows of user, topic, interval and share, in that order."""
    scan = curated_scan(book.results)(SCORES, starts).select("user", "interval", "topic", "score")
    return (
        with_sums(scan.filter(is_among("user", users)).collect(), book.weights, "score")
        .filter(pl.col("topic").is_in(book.topics), pl.col("score") > 0)
        .with_columns(share=book.share())
        .select("user", "topic", "interval", significant("share"))
        .sort("user", "topic", "interval")
    )


def quotations(results: Results, wanted: pl.DataFrame, count: int) -> pl.DataFrame:
    """The best posts of each `interval` and `user` in `wanted`, on the topic that its `on` names."""
    asked = wanted.select("interval", "user").unique()
    posts = posts_behind(curated_scan(results), results.intervals, asked)
    parts = []
    for (topic,), rows in wanted.sort("on").partition_by("on", as_dict=True).items():
        on = None if topic == ALL_TOPICS else topic
        own = posts.join(rows.select(_KEY), on=["interval", "user"])
        own = own if on is None else own.filter(pl.col("shares").list.get(on) >= LEAST_SHARE)
        parts.append(
            best_posts(own, ["interval", "user"], count, on).with_columns(significant("share", figures=2))
        )
    return _shown(results, pl.concat(parts))


def stored_quotations(results: Results, wanted: pl.DataFrame, count: int) -> pl.DataFrame:
    """The same from the few posts that each fit kept, for intervals that are too costly to read."""
    posts = scan_fits(results, LEADING_POSTS, wanted["interval"].sort()[0])
    posts = posts.join(wanted.lazy().select(_KEY), on=["interval", "user"], maintain_order="left")
    posts = posts.filter((pl.col("on") == ALL_TOPICS) | (pl.col("on") == pl.col("topic")))
    posts = posts.filter(pl.int_range(pl.len()).over(_KEY) < count)
    return _shown(results, posts.with_columns(share=pl.lit(None, pl.Float64)).collect())


def excerpt(text: pl.Expr) -> pl.Expr:
    is_long = text.str.len_chars() > EXCERPT_LENGTH
    return pl.when(is_long).then(text.str.head(EXCERPT_LENGTH - 1) + "…").otherwise(text)


def _shown(results: Results, posts: pl.DataFrame) -> pl.DataFrame:
    """A post that is not their own points at them, and `responses` then counts its copies."""
    is_own = pl.col("author").eq_missing(pl.col("user"))
    return with_names(results, posts, "author").select(
        *_KEY,
        "share",
        pl.col("responses", "likes", "topic").cast(pl.Int64),
        is_own=is_own,
        author=pl.when(~is_own).then("name"),
        day=pl.col("created_at").dt.date(),
        text=excerpt(pl.col("text")),
        url="url",
    )
