"""Who is left out of topics and rankings."""

from collections.abc import Iterable

import polars as pl


def excluded_users(people: pl.DataFrame, exclude: Iterable[str]) -> pl.Series:
    """The bots among PEOPLE, and those that `exclude` lists by id or name, in any letter case."""
    listed = [name.removeprefix("@").lower() for name in exclude]
    is_listed = pl.any_horizontal(pl.col("user", "name").str.to_lowercase().is_in(listed))
    return people.filter(pl.col("is_bot") | is_listed)["user"]


def is_among(column: str, users: pl.Series) -> pl.Expr:
    return pl.col(column).is_in(users.implode()).fill_null(False)
