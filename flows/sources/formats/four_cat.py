"""4CAT's and Zeeschuimer's CSV, for the sources whose columns a plain table would misread."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from data_contracts.settings.sources import InputSettings
from flows.sources import columns, prose
from flows.sources.formats import table
from flows.sources.formats.file_formats import TableFormat
from flows.sources.overview import with_overview
from flows.sources.sheets import Sheet
from flows.sources.tally import Tally

_SHARED = {"post_id": "id", "text": "body", "created_at": "unix_timestamp|timestamp"}
# A flag, or a picture with what modifies it and what is joined to it.
_EMOJI = r"\p{Regional_Indicator}{2}|\p{Extended_Pictographic}(?:\u200d\S|\p{Emoji_Modifier}|\ufe0f)*"
_BLUESKY_LINK = r"^https://bsky\.app/profile/([^/]+)/post/([^/]+)$"


def _has(*signs: str) -> Callable[[Sequence[str]], bool]:
    return lambda names: columns.has(names, "id", "thread_id", "author", "body", "timestamp", *signs)


def _posts(sheet: Sheet, settings: InputSettings, tally: Tally, **own: str) -> Iterator[pl.DataFrame]:
    known = table.known(sheet.names, **_SHARED | own)
    for chunk in table.read(sheet, settings, tally, known, prose.unescape):
        absent = [pl.lit(None, pl.String).alias(key) for key in known if key not in chunk]
        yield chunk.with_columns(*absent, pl.col("mentions").list.unique(maintain_order=True))


def _x(sheet: Sheet, settings: InputSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    for posts in _posts(sheet, settings, tally):
        handle = pl.col("author_name" if "author_name" in posts else "author")
        yield posts.with_columns(
            url="https://x.com/i/status/" + pl.col("post_id"),
            profile_url="https://x.com/" + handle.str.extract(r"^(\w{1,15})$"),
        )


def _telegram(sheet: Sheet, settings: InputSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    own = {
        "author": "author",
        "author_name": "author_username",
        "display_name": "author_name",
        "reply_to": "reply_to",
        "community": "thread_id",
        "thread_id": "",
        "likes": "",
        "reactions": "reactions",
        "source_id": "author_forwarded_from_id",
        "source_handle": "author_forwarded_from_username",
        "source_name": "author_forwarded_from_name",
    }
    for posts in _posts(sheet, settings, tally, **own):
        # A chat without a public name goes by its number.
        page = pl.col("post_id").str.extract(r"^([A-Za-z]\w*-[0-9]+)$").str.replace("-", "/")
        yield posts.with_columns(
            author_name=pl.coalesce("author_name", "display_name"),
            reply_to=pl.format("{}-{}", "community", "reply_to"),
            repost_of_author=pl.coalesce("source_id", "@" + pl.coalesce("source_handle", "source_name")),
            likes=pl.col("reactions")
            .str.count_matches(_EMOJI)
            .fill_null(0 if "reactions" in tally.columns else pl.lit(None)),
            url="https://t.me/" + page,
            profile_url="https://t.me/" + pl.col("author_name"),
        )


def _bluesky(sheet: Sheet, settings: InputSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    own = {
        "author": "author_id",
        "author_name": "author",
        "reply_to": "replied_to_post",
        "quote_of": "quoted_post",
    }

    def people(posts: pl.DataFrame) -> pl.DataFrame:
        return posts.select("author_name", "author").drop_nulls().unique("author_name", keep="last")

    for posts, known in with_overview(_posts(sheet, settings, tally, **own), people):

        def uri(link: pl.Expr, known: pl.DataFrame = known) -> pl.Expr:
            """A web link names its author by handle, and a post's id by DID."""
            who, key = (link.str.extract(_BLUESKY_LINK, group) for group in (1, 2))
            did = who.replace_strict(*known, default=who.str.extract("^(did:.*)"), return_dtype=pl.String)
            return pl.format("at://{}/app.bsky.feed.post/{}", did, key)

        thread = pl.col("thread_id")
        is_root = thread.str.extract("(/[^/]+)$") == pl.col("reply_to").str.extract("(/[^/]+)$")
        yield posts.with_columns(
            reply_to=pl.coalesce(uri(pl.col("reply_to")), pl.when(is_root).then(thread)),
            quote_of=uri(pl.col("quote_of")),
            profile_url="https://bsky.app/profile/" + pl.col("author"),
        )


def _tiktok_comments(sheet: Sheet, settings: InputSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    own = {"author": "author", "author_name": "author_full", "reply_to": "thread_id", "thread_id": "post_id"}
    for posts in _posts(sheet, settings, tally, **own, url="comment_url"):
        yield posts.with_columns(
            pl.when(pl.col("reply_to") != pl.col("thread_id")).then("reply_to"),
            profile_url="https://www.tiktok.com/@" + pl.col("author"),
        )


FORMATS = (
    TableFormat("4cat x", _has("is_retweet", "is_reply"), _x),
    TableFormat("4cat telegram", _has("reply_to", "author_username"), _telegram),
    TableFormat("4cat bluesky", _has("replied_to_post", "author_id"), _bluesky),
    TableFormat("4cat tiktok comments", _has("post_id", "unix_timestamp", "likes"), _tiktok_comments),
)
