"""Shares combine, over topics and over intervals, by how much happened in each."""

import polars as pl

from data_contracts.tables.rankings import ALL_TOPICS
from flows.stages.curation import curation_of, stored_weights
from flows.stages.rankings.lists import summed
from flows.store.results import Results

LIST = ["interval", "topic"]


def merged_weights(stored: pl.DataFrame, merges: dict[int, int]) -> pl.DataFrame:
    return stored.group_by("interval", pl.col("topic").replace(merges)).agg(summed("weight")).sort(LIST)


def list_weights(results: Results) -> pl.DataFrame:
    """LIST_WEIGHTS of every interval, as the settings merge the topics."""
    return merged_weights(stored_weights(results), curation_of(results).merges)


def with_sums(scores: pl.DataFrame, weights: pl.DataFrame, *shares: str, **others: pl.Expr) -> pl.DataFrame:
    """Rows of SCORES with their list's `weight`, and a row on ALL_TOPICS for each person and interval.

    That row has the weighted sums of the `shares`, and the `others` as they aggregate.
    """
    cells = scores.join(weights, on=LIST, how="left", maintain_order="left")
    amounts = (pl.col(shares).cast(pl.Float64) * pl.col("weight")).sum()
    sums = (
        cells.group_by("interval", "user")
        .agg(amounts, **others, topic=pl.lit(ALL_TOPICS, pl.Int16))
        .join(weights, on=LIST)
        .with_columns((pl.col(shares) / pl.col("weight")).cast(pl.Float32))
    )
    return pl.concat([cells.select(sums.columns), sums])


def pooled_weights(weights: pl.DataFrame, name: str = "weight") -> pl.DataFrame:
    return weights.group_by("topic").agg(pl.col("weight").cast(pl.Float64).sum().alias(name))
