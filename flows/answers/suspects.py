"""Who is doubted and why, and what of one person's record was discounted."""

from datetime import date

import polars as pl

from data_contracts.table import Table
from data_contracts.tables.adjacency import ENGAGEMENT_TYPES
from data_contracts.tables.trust import EDGE_TRUST, PATTERNS, POST_TRUST
from flows.answers.filters import suspects
from flows.answers.lookup import with_names
from flows.store.results import Results
from flows.store.scans import scan_files


def list_suspects(results: Results, at: date | None = None) -> pl.DataFrame:
    """As of the last interval with posts up to `at`."""
    rows = suspects(results, at and max(start for start in results.intervals if start <= at))
    return with_names(results, rows).select(
        "user", "name", "reason", "group", pl.col("pattern").cast(pl.String)
    )


def discounts(results: Results, user: str, at: date | None) -> pl.DataFrame:
    """Their posts and responses that were discounted, what these `count_as`, and why; on all topics."""

    def scan(table: Table) -> pl.LazyFrame:
        """In the files' own types: the release that wrote them may have known other patterns, or no trust."""
        stored = results.files(table, [at] if at else results.intervals) if results.find(table) else None
        rows = scan_files(stored) if stored else table.empty().lazy()
        return rows.with_columns(pl.col("pattern").cast(pl.String))

    posts = scan(POST_TRUST).filter(author=user).with_columns(what=pl.lit("posts"), count=1)
    acts = scan(EDGE_TRUST).filter(pl.col("type").is_in(ENGAGEMENT_TYPES), influencer=user)
    own = suspects(results, at).filter(user=user)["reason"]
    reasons = PATTERNS | ({"suspect": f"Lists leave this account out. {own[0]}"} if len(own) else {})
    count = pl.col("count").cast(pl.Int64)
    return (
        pl.concat([posts, acts.with_columns(what=pl.lit("responses"))], how="diagonal_relaxed")
        .group_by("what", "pattern")
        .agg(discounted=count.sum(), count_as=(count * pl.col("trust").cast(pl.Float64)).sum().round(1))
        .sort("discounted", "what", "pattern", descending=[True, False, False])
        .select("what", "discounted", "count_as", why=pl.col("pattern").replace(reasons))
        .collect()
    )
