"""How ids and names are compared: without an @ in front, and in any letter case."""

from collections.abc import Iterable

import polars as pl


def handle(name: str) -> str:
    return name.removeprefix("@").lower()


def handles(names: pl.Expr) -> pl.Expr:
    return names.str.strip_prefix("@").str.to_lowercase()


def goes_by(names: pl.Expr, wanted: Iterable[str]) -> pl.Expr:
    """Whether any of the columns `names` holds one of the `wanted` ids or names."""
    return pl.any_horizontal(handles(names).is_in(list(map(handle, wanted)))).fill_null(False)


def is_among(value: pl.Expr | str, values: pl.Series) -> pl.Expr:
    return (pl.col(value) if isinstance(value, str) else value).is_in(values.implode()).fill_null(False)
