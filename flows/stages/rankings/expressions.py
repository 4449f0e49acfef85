"""What the rankings' queries share. Apart from the rest, so that a question need not load NumPy."""

import polars as pl

from data_contracts.tables.adjacency import ENGAGEMENT_TYPES

IS_ENGAGEMENT = pl.col("type").is_in(ENGAGEMENT_TYPES)


def summed(*names: str) -> pl.Expr:
    """In double precision, so that the order of the rows does not show in the result."""
    return pl.col(names).cast(pl.Float64).sum().cast(pl.Float32)
