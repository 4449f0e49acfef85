"""Finds the posts behind people's scores. Texts are most of a store, so only the chosen ones are read."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from data_contracts.tables.adjacency import INTERACTIONS
from data_contracts.tables.rankings import ALL_TOPICS, LEADING_POSTS
from data_contracts.tables.snapshot import POSTS
from data_contracts.tables.topics import POST_TOPICS
from flows.identity import is_among
from flows.stages.adjacency import IS_REPOST
from flows.stages.rankings.lists import IS_ENGAGEMENT
from flows.store.results import Scan

# A post with less of a topic than this is no evidence on it.
LEAST_SHARE = 0.05
EXCERPT_LENGTH = 280
# A place on a list: an interval, a person, and the topic that the list is `on`.
PLACE = ("interval", "user", "on")
# The times of so few posts say which parts of a file to read.
_FEW_POSTS = 50


def posts_behind(
    scan: Scan, readable: Sequence[date], starts: Sequence[date], users: pl.Series | None
) -> pl.DataFrame:
    """For each `interval` and `user`, or everyone: what they wrote then, and what drew responses then.

    Where the post answered is unknown or not `readable`, the acting post stands for it, and reposts with
    the same text count as one post. Each row has `responses`, `likes`, the post's topic `shares`, and the
    interval in which it was `written`.
    """

    def is_wanted(column: str) -> pl.Expr:
        return pl.col(column).is_not_null() if users is None else is_among(column, users)

    is_readable = is_among("target_interval", pl.Series(readable, dtype=pl.Date))
    answered = (
        scan(INTERACTIONS, starts)
        .filter(is_wanted("influencer"), IS_ENGAGEMENT)
        .group_by(
            "interval",
            user="influencer",
            post_id=pl.when(is_readable).then("target_post_id").otherwise("post_id"),
            written=pl.when(is_readable).then("target_interval").otherwise("interval"),
        )
        .len("responses")
        .collect()
    )
    holders = sorted({*starts, *answered["written"].unique()})
    is_own = is_wanted("author") & ~IS_REPOST & pl.col("interval").is_in(starts)
    posts = (
        scan(POSTS, holders)
        .filter(is_own | is_among("post_id", answered["post_id"]))
        .select(
            "post_id", "author", "created_at", "likes", written="interval", is_own=is_own, is_copy=IS_REPOST
        )
        .collect()
    )
    own = posts.filter("is_own").select("post_id", interval="written", user="author")
    shares = scan(POST_TOPICS, holders).filter(is_among("post_id", posts["post_id"])).drop("interval")
    copies = with_texts(scan, posts.filter("is_copy")).select("post_id", copy_of=pl.col("text").hash())
    rows = (
        answered.drop("written")
        .join(own, on=["interval", "user", "post_id"], how="full", coalesce=True)
        .join(posts.drop("is_own", "is_copy"), on="post_id")
        .join(shares.collect(), on="post_id")
        .join(copies, on="post_id", how="left")
        .with_columns(
            pl.col("responses").fill_null(0), likes=pl.when(pl.col("author") == pl.col("user")).then("likes")
        )
    )
    is_copy = pl.col("copy_of").is_not_null()
    return pl.concat([rows.filter(~is_copy), as_one(rows.filter(is_copy), "interval", "user")])


def as_one(posts: pl.DataFrame, *per: str) -> pl.DataFrame:
    """The first of each post's rows and copies, with the responses of them all."""
    same = pl.coalesce("copy_of", pl.col("post_id").hash()).alias("same")
    first = pl.exclude(*per, "responses").first()
    groups = posts.sort("created_at", "post_id").group_by(*per, same).agg(first, pl.sum("responses"))
    return groups.select(posts.columns)


def best_posts(posts: pl.DataFrame, per: Sequence[str], count: int, least_share: float = 0) -> pl.DataFrame:
    """The posts with the largest part of each group's responses and likes, on the topic that `on` names.

    Each gains its `share` of that topic, and its main `topic`.
    """
    on, share = pl.col("on"), pl.col("share")
    # A post has no entry for a topic that was born after it.
    entry = pl.col("shares").list.get(on.clip(0), null_on_oob=True).fill_null(0)
    drawn = [pl.col(name).fill_null(0).clip(0) for name in ("responses", "likes")]
    part = pl.sum_horizontal(amount / amount.sum().over(per).clip(1) for amount in drawn)
    return (
        posts.with_columns(
            share=pl.when(on == ALL_TOPICS).then(1.0).otherwise(entry),
            topic=pl.col("shares").list.arg_max(),
        )
        .drop("shares")
        .filter(share >= least_share)
        .with_columns(part=part * share)
        .filter(pl.col("part") >= pl.col("part").top_k(count).min().over(per))
        .sort([*per, "part", "share", "post_id"], descending=[False] * len(per) + [True, True, False])
        .filter(pl.int_range(pl.len()).over(per) < count)
        .drop("part")
    )


def with_texts(scan: Scan, posts: pl.DataFrame) -> pl.DataFrame:
    """Adds `text` and `url` to rows of `posts_behind`."""
    rows = scan(POSTS, posts["written"].unique().sort())
    if 0 < posts.height <= _FEW_POSTS:
        rows = rows.filter(pl.any_horizontal(pl.col("created_at") == time for time in posts["created_at"]))
    texts = rows.filter(is_among("post_id", posts["post_id"])).select("post_id", "text", "url")
    return posts.join(texts.collect(), on="post_id", maintain_order="left")


def quoted(scan: Scan, behind: pl.DataFrame, places: pl.DataFrame, count: int) -> pl.DataFrame:
    """LEADING_POSTS of some `places`, from the posts `behind` them."""
    posts = behind.join(places.select(PLACE).unique(), on=["interval", "user"])
    text = pl.col("text")
    cut = pl.when(text.str.len_chars() > EXCERPT_LENGTH).then(text.str.head(EXCERPT_LENGTH - 1) + "…")
    best = with_texts(scan, best_posts(posts, PLACE, count, LEAST_SHARE))
    best = best.with_columns(pl.col("share").round_sig_figs(2), text=cut.otherwise(text))
    return best.select(LEADING_POSTS.schema.names())
