"""The shared half of the formats that describe a post in plain Python, as a dict of these fields."""

from collections.abc import Callable
from typing import Any

import polars as pl

from data_contracts.tables.snapshot import RECORDS
from flows.sources import markup
from flows.sources.formats.json_format import JsonFormat, at, stack
from flows.sources.json_trees import Record
from flows.sources.records import LEFT_OUT, names_only
from flows.sources.tally import LINE, Tally
from flows.sources.times import TimeReader

_SHAPE = {
    **{name: [pl.String] if dtype == pl.List else dtype for name, dtype in RECORDS.columns.items()},
    "created_at": pl.String,  # in any spelling
    "title": pl.String,
    # Other people whose handles the post tells.
    "named": [{"id": pl.String, "name": pl.String}],
    LEFT_OUT: pl.String,
    "warning": pl.String,
}


def flat_format(
    name: str,
    recognises: Callable[[Record], bool],
    adapt: Callable[[Record, Record], Record],
    own_words: Callable[[pl.Expr], pl.Expr] = lambda text: text,
    *,
    mentions_in_text: bool = False,
    **others: Any,
) -> JsonFormat:
    """`own_words` takes the markup off a text. Only the names in what is left are mentions."""

    def convert(chunk: pl.DataFrame, tally: Tally) -> pl.DataFrame:
        for warning in chunk["warning"].drop_nulls().unique(maintain_order=True):
            tally.warn(warning)
        posts = chunk.with_columns(
            created_at=TimeReader(tally).read(chunk["created_at"]), text=own_words(pl.col("text"))
        ).lazy()
        if mentions_in_text:
            posts = posts.with_columns(mentions=markup.mentions(pl.col("text")))
        posts = posts.with_columns(
            pl.col("mentions").list.unique(maintain_order=True),
            text=markup.titled(pl.col("title"), pl.col("text")),
        )
        named = posts.filter(pl.col(LEFT_OUT).is_null()).select(LINE, "created_at", "named").explode("named")
        return stack(posts, names_only(named, at("named.id"), at("named.name")))

    return JsonFormat(name, recognises, _SHAPE, convert, adapt=adapt, **others)


def whole(value: Any) -> int:
    """A number, which another tool may have saved as text. Anything else is 0."""
    return value if type(value) is int else int(value) if str(value).removeprefix("-").isdecimal() else 0


def total(reactions: list[Record] | None) -> int:
    return sum(whole(reaction.get("count")) for reaction in reactions or ())
