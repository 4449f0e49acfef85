"""Who is left out of topics and rankings."""

from collections.abc import Iterable

import polars as pl

from flows.identity import goes_by


def is_excluded(exclude: Iterable[str]) -> pl.Expr:
    """The bots among PEOPLE, and those that `exclude` lists by id or name, in any letter case."""
    return pl.col("is_bot") | goes_by(pl.col("user", "name"), exclude)


def excluded_users(people: pl.DataFrame, exclude: Iterable[str]) -> pl.Series:
    return people.filter(is_excluded(exclude))["user"]


def without_users(rows: pl.LazyFrame, listed: pl.DataFrame, user: str, interval: str) -> pl.LazyFrame:
    """The rows whose `user` is not `listed` for their `interval`. `listed` has just these two columns."""
    if listed.is_empty():
        return rows
    return rows.join(
        listed.lazy(), left_on=[user, interval], right_on=listed.columns, how="anti", maintain_order="left"
    )
