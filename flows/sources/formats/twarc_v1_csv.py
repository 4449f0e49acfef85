"""twarc's CSV of v1.1 tweets, where one set of columns serves retweets and quotes."""

from collections.abc import Iterator, Sequence

import polars as pl

from data_contracts.settings.sources import InputSettings
from flows.sources.formats import table
from flows.sources.formats.file_formats import TableFormat
from flows.sources.sheets import Sheet
from flows.sources.tally import Tally

_KINDS = {"repost_of": "retweet", "quote_of": "quote"}
_COLUMNS = {
    "kind": "tweet_type",
    "target_id": "retweet_or_quote_id",
    "target": "retweet_or_quote_screen_name",
}


def _recognises(names: Sequence[str]) -> bool:
    return set(_COLUMNS.values()) <= set(names)


def _read(sheet: Sheet, settings: InputSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    for chunk in table.read(sheet, settings, tally, _COLUMNS):
        for column, kind in _KINDS.items():
            when = pl.when(pl.col("kind") == kind)
            chunk = chunk.with_columns(
                when.then("target_id").alias(column),
                when.then("@" + pl.col("target")).alias(f"{column}_author"),
            )
        yield chunk


FORMAT = TableFormat("twarc v1 csv", _recognises, _read)
