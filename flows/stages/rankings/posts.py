"""Finds the posts behind people's scores."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from data_contracts.tables.adjacency import INTERACTIONS
from data_contracts.tables.snapshot import POSTS
from data_contracts.tables.topics import POST_TOPICS
from flows.stages.adjacency import IS_REPOST
from flows.stages.rankings.lists import IS_ENGAGEMENT
from flows.store.results import Scan

_SHOWN = ("post_id", "author", "created_at", "text", "url")


def posts_behind(scan: Scan, readable: Sequence[date], wanted: pl.DataFrame) -> pl.DataFrame:
    """For each `interval` and `user` in `wanted`: what they wrote then, and what drew responses then.

    Where the post answered is unknown or not `readable`, the acting post stands for it, and reposts with
    the same text count as one post. Each row has `responses`, `likes` and the post's topic `shares`.
    """
    starts, users = wanted["interval"].unique().sort(), wanted["user"].unique().implode()
    is_readable = (
        pl.col("target_interval").is_in(pl.Series(readable, dtype=pl.Date).implode()).fill_null(False)
    )
    answered = (
        scan(INTERACTIONS, starts)
        .filter(pl.col("influencer").is_in(users), IS_ENGAGEMENT)
        .group_by(
            "interval",
            user="influencer",
            post_id=pl.when(is_readable).then("target_post_id").otherwise("post_id"),
            written=pl.when(is_readable).then("target_interval").otherwise("interval"),
        )
        .len("responses")
        .join(wanted.lazy(), on=["interval", "user"], how="semi")
        .collect()
    )
    holders = pl.concat([starts, answered["written"]]).unique()
    is_own = pl.col("author").is_in(users) & ~IS_REPOST
    posts = (
        scan(POSTS, holders)
        .filter(is_own | pl.col("post_id").is_in(answered["post_id"].implode()))
        .select(*_SHOWN, "likes", "interval", is_repost=IS_REPOST)
        .collect()
    )
    own = posts.filter(~pl.col("is_repost")).select("interval", "post_id", user="author")
    key = ["interval", "user", "post_id"]
    shares = scan(POST_TOPICS, holders).filter(pl.col("post_id").is_in(posts["post_id"].implode()))
    return (
        answered.drop("written")
        .join(own.join(wanted, on=["interval", "user"], how="semi"), on=key, how="full", coalesce=True)
        .join(posts.drop("interval"), on="post_id")
        .join(shares.drop("interval").collect(), on="post_id")
        .with_columns(
            likes=pl.when(pl.col("author") == pl.col("user")).then("likes"),
            copy_of=pl.when("is_repost").then("text").otherwise("post_id"),
        )
        .sort("created_at", "post_id")
        .with_columns(pl.col(_SHOWN).first().over("user", "copy_of"))
        .group_by(key)
        .agg(pl.col(*_SHOWN[1:], "likes", "shares").first(), pl.col("responses").sum())
    )


def best_posts(posts: pl.DataFrame, per: Sequence[str], count: int, topic: int | None = None) -> pl.DataFrame:
    """The posts with the largest part of each group's responses and likes, each with its main `topic`."""
    share = pl.lit(1.0) if topic is None else pl.col("shares").list.get(topic)
    drawn = [pl.col(name).fill_null(0).clip(0) for name in ("responses", "likes")]
    part = pl.sum_horizontal(amount / amount.sum().over(per).clip(1) for amount in drawn)
    return (
        posts.with_columns(part=part * share, share=share, topic=pl.col("shares").list.arg_max())
        .sort([*per, "part", "share", "post_id"], descending=[False] * len(per) + [True, True, False])
        .filter(pl.int_range(pl.len()).over(per) < count)
        .drop("part", "shares")
    )
