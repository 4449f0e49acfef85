"""Who is doubted and why, and what of one person's record was discounted."""

from datetime import date

import polars as pl

from data_contracts.tables.adjacency import ENGAGEMENT_TYPES
from data_contracts.tables.trust import EDGE_TRUST, PATTERNS, POST_TRUST
from flows.answers.filters import suspects
from flows.answers.lookup import with_names
from flows.stages.trust.lookup import scan_of
from flows.store.results import Results


def list_suspects(results: Results, at: date | None = None) -> pl.DataFrame:
    """As of the last interval with posts up to `at`."""
    rows = suspects(results, at and max(start for start in results.intervals if start <= at))
    return with_names(results, rows).select(
        "user", "name", "reason", "group", pl.col("pattern").cast(pl.String)
    )


def discounts(results: Results, user: str, at: date | None) -> pl.DataFrame:
    """Their posts and responses that were discounted, what these `count_as`, and why; on all topics."""
    scan, starts = scan_of(results), [at] if at else results.intervals
    posts = scan(POST_TRUST, starts).filter(author=user).with_columns(what=pl.lit("posts"), count=1)
    acts = scan(EDGE_TRUST, starts).filter(pl.col("type").is_in(ENGAGEMENT_TYPES), influencer=user)
    own = suspects(results, at).filter(user=user)["reason"]
    reasons = PATTERNS | ({"suspect": f"Lists leave this account out. {own[0]}"} if len(own) else {})
    count = pl.col("count").cast(pl.Int64)
    return (
        pl.concat([posts, acts.with_columns(what=pl.lit("responses"))], how="diagonal_relaxed")
        .group_by("what", "pattern")
        .agg(discounted=count.sum(), count_as=(count * pl.col("trust").cast(pl.Float64)).sum().round(1))
        .sort("discounted", "what", "pattern", descending=[True, False, False])
        .select("what", "discounted", "count_as", why=pl.col("pattern").cast(pl.String).replace(reasons))
        .collect()
    )
