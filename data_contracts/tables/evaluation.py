"""The models beside their baselines."""

import polars as pl

from data_contracts.table import Table

# `low` and `high` bound a bootstrap interval. A method that the data cannot support has a null
# `value`, and a `note` that says why.
EVALUATION = Table(
    "evaluation",
    {
        "test": pl.String,
        "metric": pl.String,
        "method": pl.String,
        "is_model": pl.Boolean,
        "value": pl.Float64,
        "low": pl.Float64,
        "high": pl.Float64,
        "note": pl.String,
    },
    nullable=("value", "low", "high", "note"),
    per_interval=False,
)
