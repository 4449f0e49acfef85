"""The lists that can be asked for, and what their queries share. A question loads them without NumPy."""

from typing import Literal

import polars as pl

from data_contracts.tables.adjacency import ENGAGEMENT_TYPES

IS_ENGAGEMENT = pl.col("type").is_in(ENGAGEMENT_TYPES)
Listing = Literal["leaders", "risers", "fallers", "newcomers", "specialists"]
# These compare an interval with those before.
MOVEMENTS: tuple[Listing, ...] = ("risers", "fallers", "newcomers")
# A change is sought between the last so many intervals and as many before them.
SPANS = (1, 3, 9)

# A specialist has at least this part of their score on the one topic.
SPECIALIST_FOCUS = 0.5
# Evidence is thin below this many responses, of which each is worth this many likes.
ENOUGH_RESPONSES = 5
LIKES_PER_RESPONSE = 10

# A forecast is compared with the present score.
_GAIN = pl.col("gain").fill_null(pl.col("score") - pl.col("previous_score"))

# A list holds the people for whom its measure is above 0, highest first.
MEASURES: dict[Listing, pl.Expr] = {
    "leaders": pl.col("score"),
    "risers": _GAIN,
    "fallers": -_GAIN,
    "newcomers": pl.col("score") * pl.col("is_new").fill_null(pl.col("previous_score") == 0),
    "specialists": pl.col("score") * (pl.col("focus") >= SPECIALIST_FOCUS),
}

# Every post has a sliver of every topic. With less evidence than would show, nobody is on an interval's list.
LEAST_EVIDENCE = 0.05
HAS_EVIDENCE = pl.sum_horizontal("posts", "responses", "likes") >= LEAST_EVIDENCE
IS_THIN = (pl.col("responses") + pl.col("likes") / LIKES_PER_RESPONSE).round(1) < ENOUGH_RESPONSES


def summed(*names: str) -> pl.Expr:
    """In double precision, so that the order of the rows does not show in the result."""
    return pl.col(names).cast(pl.Float64).sum().cast(pl.Float32)


def in_order(standings: pl.DataFrame, listing: Listing) -> pl.DataFrame:
    measure = MEASURES[listing]
    return standings.filter(measure > 0).sort(measure, "user", descending=[True, False])
