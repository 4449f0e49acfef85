"""Who is left out of topics and rankings."""

from collections.abc import Iterable

import polars as pl

from flows.identity import goes_by


def excluded_users(people: pl.DataFrame, exclude: Iterable[str]) -> pl.Series:
    """The bots among PEOPLE, and those that `exclude` lists by id or name, in any letter case."""
    return people.filter(pl.col("is_bot") | goes_by(pl.col("user", "name"), exclude))["user"]


def is_among(column: str, users: pl.Series) -> pl.Expr:
    return pl.col(column).is_in(users.implode()).fill_null(False)
