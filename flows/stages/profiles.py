"""What is known of each person by the end of some intervals."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.trust import PROFILES
from flows.store.results import Scan


def profiles_after(before: pl.DataFrame, scan: Scan, intervals: Sequence[date]) -> pl.LazyFrame:
    """PROFILES, from those `before` and the `intervals` since."""
    posts, day = scan(POSTS, intervals), pl.col("created_at").dt.date()
    # In a sample, much of what well-known accounts write is known only from its first repost.
    reposted = (
        posts.filter(pl.col("repost_of").is_not_null(), pl.col("repost_of_interval").is_null())
        .group_by("repost_of", user="repost_of_author")
        .agg(day.min())
    )
    wrote = (
        pl.concat([posts.select(day, user="author"), reposted.select("created_at", "user")])
        .group_by("user")
        .agg(last_seen=pl.max("created_at"))
    )
    people = scan(PEOPLE, intervals).select(PROFILES.schema.keys() - {"last_seen"})
    return (
        pl.concat([before.lazy(), people, wrote.drop_nulls("user")], how="diagonal")
        .group_by("user")
        .agg(
            pl.col("name", "last_seen", "followers", "profile_url").last(ignore_nulls=True),
            pl.any("is_author"),
        )
    )
