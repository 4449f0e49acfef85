"""Scores beside their evidence, prepared so that a question reads little."""

from typing import Any, Literal, get_args

import polars as pl

from data_contracts.table import Table, Timestamp

# The topic of a row for all of a person's topics together.
ALL_TOPICS = -1

# What is ranked: an interval's scores, its forecasts, or the scores of all intervals so far.
Basis = Literal["interval", "forecast", "range"]

# Own posts, engagement received and likes received, each split by the topics of the post concerned.
EVIDENCE = dict.fromkeys(("posts", "responses", "likes"), pl.Float32)

_STANDING = {
    "user": pl.String,
    "topic": pl.Int16,
    "score": pl.Float32,
    "previous_score": pl.Float32,
    **EVIDENCE,
}

# Every interval so far, by topic and on ALL_TOPICS. `score` is a share of the list's `weight`, and
# `previous_score` leaves the latest interval out. `since` is the first in which they had a score.
TOTALS = Table(
    "totals",
    {**_STANDING, "variance": pl.Float32, "weight": pl.Float32, "since": pl.Date},
    per_interval=False,
)

# The latest name of everyone whose name is not just their id.
NAMES = Table("names", {"user": pl.String, "name": pl.String}, per_interval=False)

MOVEMENT: dict[str, Any] = {"gain": pl.Float32, "span": pl.Int16, "score_before": pl.Float32}

# The first places of each list: for each basis, as many as the manifest notes under `depths`, of its
# `listings`. `previous_*`
# is for the interval before; beside a forecast it is the present score. `focus` is the topic's part of the
# person's score. `ranked` people have a score above 0, and `average` is their mean. Equal scores share a
# rank, and a score of 0 has none. Among as many other threads, their rank would lie from `rank_low` to
# `rank_high` nine times in ten. `gain` is a change beyond that noise, or 0: their share of the last `span`
# intervals less `score_before`, that of as many before. Every such change has a row. Suspects have none.
LEADERS = Table(
    "leaders",
    {
        "basis": pl.Enum(get_args(Basis)),
        "interval": pl.Date,
        **_STANDING,
        "focus": pl.Float32,
        "rank": pl.Int32,
        "previous_rank": pl.Int32,
        "ranked": pl.Int32,
        "average": pl.Float32,
        "rank_low": pl.Int32,
        "rank_high": pl.Int32,
        "is_new": pl.Boolean,
        **MOVEMENT,
    },
    nullable=("rank", "previous_rank", "rank_low", "rank_high", "is_new", *MOVEMENT),
    per_interval=False,
)

# The posts that did most for the first QUOTED_PLACES of each interval's lists, and in each interval for
# those of the range's, best first. `share` is a post's of the topic that the list is `on`, and `topic` its
# main one. `author` is someone else where the store has only another's post that points at `user`.
QUOTED_PLACES = 20
LEADING_POSTS = Table(
    "leading_posts",
    {
        "interval": pl.Date,
        "user": pl.String,
        "on": pl.Int16,
        "share": pl.Float32,
        "post_id": pl.String,
        "author": pl.String,
        "created_at": Timestamp,
        "text": pl.String,
        "url": pl.String,
        "topic": pl.Int16,
        "responses": pl.UInt32,
        "likes": pl.Int64,
    },
    nullable=("author", "url", "likes"),
    per_interval=False,
)
