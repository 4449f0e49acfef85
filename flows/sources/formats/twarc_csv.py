"""twarc-csv: X API v2 tweets flattened into dotted columns."""

from collections.abc import Iterator, Sequence

import polars as pl

from data_contracts.settings.sources import InputSettings
from data_contracts.tables.snapshot import REFERENCES
from flows.sources import cells, columns, prose
from flows.sources.formats import table
from flows.sources.formats.file_formats import TableFormat
from flows.sources.formats.json_format import stack
from flows.sources.records import names_only, versions
from flows.sources.sheets import Sheet
from flows.sources.tally import Tally

_COLUMNS = {
    "post_id": "id",
    "author": "author_id",
    "author_name": "author.username",
    "reply_to": "referenced_tweets.replied_to.id",
    "repost_of": "referenced_tweets.retweeted.id",
    "quote_of": "referenced_tweets.quoted.id",
    "reply_to_author": "in_reply_to_user_id",
    "repost_of_author": "retweeted_user_id",
    "quote_of_author": "quoted_user_id",
    "mentions": "entities.mentions",
    "hashtags": "entities.hashtags",
    "likes": "public_metrics.like_count",
    "followers": "author.public_metrics.followers_count",
}
_TARGET_NAMES = {
    "reply_to_author": "in_reply_to_username",
    "repost_of_author": "retweeted_username",
    "quote_of_author": "quoted_username",
}


def _recognises(names: Sequence[str]) -> bool:
    return not columns.match(names, {}, _COLUMNS).keys().isdisjoint(REFERENCES.values())


def _own_words(text: pl.Expr) -> pl.Expr:
    return prose.unescape(text.str.replace_all("\\n", "\n", literal=True))


def _read(sheet: Sheet, settings: InputSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    # The user may have chosen only some columns.
    chosen = columns.match(sheet.names, {}, _COLUMNS)
    named = columns.match(sheet.names, {}, _TARGET_NAMES)
    targets = {field: name for field, name in named.items() if field in chosen}
    known = chosen | {f"{field}_name": name for field, name in targets.items()}
    known |= table.known(sheet.names, history="edit_history_tweet_ids", profile_url="")
    for chunk in table.read(sheet, settings, tally, known, _own_words):
        tweets = chunk.lazy().with_columns(url=pl.format("https://x.com/i/status/{}", "post_id"))
        if "history" in chunk:
            tweets = tweets.with_columns(**versions(pl.col("post_id"), pl.lit(cells.lists(chunk["history"]))))
        names = [names_only(tweets, pl.col(field), pl.col(f"{field}_name")) for field in targets]
        yield stack(tweets, *names)


FORMAT = TableFormat("twarc-csv", _recognises, _read)
