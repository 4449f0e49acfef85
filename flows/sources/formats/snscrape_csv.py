"""snscrape's tweets, saved through pandas: a user or a tweet is a Python literal, a link or more columns."""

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
    "author": "user|user.username",
    "user_id": "user.id",
    "created_at": "date",
    "text": "rawContent|content|renderedContent",
    **dict.fromkeys(["reply_to", "repost_of", "quote_of"], ""),
    "thread_id": "conversationId",
    "parent_id": "inReplyToTweetId",
    "answered": "inReplyToUser.username|inReplyToUser",
    "repost": "retweetedTweet.url|retweetedTweet",
    "quote": "quotedTweet.url|quotedTweet",
    "followers": "user.followersCount",
    "mentions": "",
    "named": "mentionedUsers",
}
_LINK = r"^https?://(?:twitter|x)\.com/"
# As in {'username': 'ann'}, User(username='ann') and JSON.
_HANDLE = r"""\busername['"]?[:=] ?['"](\w+)"""


def _recognises(names: Sequence[str]) -> bool:
    signs = (("user", "quotedTweet"), ("user.username", "inReplyToTweetId"))
    return any(columns.has(names, "id", "date", "conversationId", *sign) for sign in signs)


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
            author=pl.coalesce("user_id", _number(user, "id"), _handle(user)),
            author_name=_handle(user),
            followers=pl.coalesce("followers", _number(user, "followersCount").cast(pl.Int64)),
            profile_url="https://x.com/" + _handle(user),
            reply_to="parent_id",
            reply_to_author="@" + _handle(pl.col("answered")),
            mentions=pl.when(named.list.len() > 0)
            .then(named)
            .otherwise("mentions")
            .list.unique(maintain_order=True),
        )


FORMAT = TableFormat("snscrape csv", _recognises, _read)
