"""Who is left out of topics and rankings."""

from collections.abc import Iterable

import polars as pl

from flows.identity import goes_by
from flows.identity import is_among as is_among


def excluded_users(people: pl.DataFrame, exclude: Iterable[str]) -> pl.Series:
    """The bots among PEOPLE, and those that `exclude` lists by id or name, in any letter case."""
    return people.filter(pl.col("is_bot") | goes_by(pl.col("user", "name"), exclude))["user"]
