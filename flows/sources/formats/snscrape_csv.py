"""snscrape's tweets, saved through pandas: each user or tweet in a cell is a Python literal or a link."""

from collections.abc import Iterator, Sequence

import polars as pl

from data_contracts.settings.sources import InputSettings
from flows.sources import columns, prose
from flows.sources.formats import table
from flows.sources.formats.file_formats import TableFormat
from flows.sources.sheets import Sheet
from flows.sources.tally import Tally

_COLUMNS = {
    "post_id": "id",
    "author": "user",
    "created_at": "date",
    "text": "rawContent|content|renderedContent",
    "reply_to": "",
    "thread_id": "conversationId",
    "parent_id": "inReplyToTweetId",
    "answered": "inReplyToUser",
    "repost": "retweetedTweet",
    "quote": "quotedTweet",
    "mentions": "",
    "named": "mentionedUsers",
}
_LINK = r"^https?://(?:twitter|x)\.com/"
# As in {'username': 'ann'}, User(username='ann') and JSON.
_HANDLE = r"""\busername['"]?[:=] ?['"](\w+)"""


def _recognises(names: Sequence[str]) -> bool:
    return columns.has(names, "id", "date", "user", "conversationId", "quotedTweet")


def _handle(cell: pl.Expr) -> pl.Expr:
    return pl.coalesce(
        cell.str.extract(rf"{_LINK}(\w+)"), cell.str.extract(_HANDLE), cell.str.extract(r"^(\w+)$")
    )


def _number(cell: pl.Expr, key: str) -> pl.Expr:
    return cell.str.extract(rf"""\b{key}['"]?[:=] ?([0-9]+)""")


def _read(sheet: Sheet, settings: InputSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    known = table.known(sheet.names, **_COLUMNS)
    for posts in table.read(sheet, settings, tally, known, prose.unescape):
        posts = posts.with_columns(pl.lit(None, pl.String).alias(key) for key in known if key not in posts)
        user, named = pl.col("author"), pl.col("named").str.extract_all(_HANDLE)
        named = named.list.eval("@" + pl.element().str.extract(_HANDLE))
        referred = {}
        for kind in ("repost", "quote"):
            # A tweet's own link and author come ahead of those of any tweet that it holds.
            referred[f"{kind}_of"] = pl.col(kind).str.extract("/status/([0-9]+)")
            referred[f"{kind}_of_author"] = pl.coalesce("@" + _handle(pl.col(kind)), f"{kind}_of_author")
        yield posts.with_columns(
            **referred,
            author=pl.coalesce(_number(user, "id"), _handle(user)),
            author_name=_handle(user),
            followers=_number(user, "followersCount"),
            profile_url="https://x.com/" + _handle(user),
            reply_to="parent_id",
            reply_to_author="@" + _handle(pl.col("answered")),
            mentions=pl.when(named.list.len() > 0)
            .then(named)
            .otherwise("mentions")
            .list.unique(maintain_order=True),
        )


FORMAT = TableFormat("snscrape csv", _recognises, _read)
