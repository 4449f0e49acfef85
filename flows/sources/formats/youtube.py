"""YouTube's comments: from the Data API, YouTube Data Tools, yt-dlp and youtube-comment-downloader."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from data_contracts.settings.sources import InputSettings
from flows.sources import cells, columns, markup, prose, times
from flows.sources.formats import table
from flows.sources.formats.file_formats import TableFormat
from flows.sources.formats.json_format import JsonFormat, at
from flows.sources.sheets import Sheet
from flows.sources.tally import LINE, Tally

_S = pl.String
_SNIPPET = [
    "authorDisplayName",
    "textOriginal",
    "textDisplay",
    "publishedAt",
    "parentId",
    "videoId",
    "likeCount",
]
_API = {"id": _S, "snippet": {**dict.fromkeys(_SNIPPET, _S), "authorChannelId": {"value": _S}}}
# yt-dlp's name for a field, and youtube-comment-downloader's.
_SCRAPED = {
    "post_id": ("id", "cid"),
    "author": ("author_id", "channel"),
    "created_at": ("timestamp", "time_parsed"),
    "likes": ("like_count", "votes"),
}
_DATA_TOOLS = {
    "author": "authorChannelId|authorName",
    "author_name": "authorName",
    "reply_to": "isReplyToId|isReplyTo",
    "reply_to_author": "",
    "thread_id": "videoId",
    "top": "threadId",
}
_VIDEO_IN_FILE_NAME = r"(?:^|/)video(?:info|comments)_([\w-]{11})_[^/]*$"
# The sign may be doubled, or follow a character without width.
_OPENING = r"^[\s\u200b-\u200f\u2060\ufeff]*@+"
# A reply's id is its top comment's, a point, and more.
_TOP_IN_ID = pl.col("post_id").str.extract(r"^([^.]+)\.")
_HANDLE = r"^@[\w.-]*\w"
_ROUGH_TIMES = (
    'YouTube\'s pages give times only as "3 months ago", so those of scraped comments are rough, '
    "and older comments share a few days."
)


def _completed(comments: pl.DataFrame) -> pl.DataFrame:
    """Every reply hangs on its `top` comment. One that starts with a name answers that person instead."""
    name, text, top = pl.col("author_name"), pl.col("text"), pl.col("top")
    comments = comments.with_columns(
        top=pl.coalesce("top", "reply_to", "post_id"),
        author=pl.coalesce("author", name.str.strip_prefix("@")),
        author_name=name.str.strip_prefix("@"),
        text=text.str.replace(_OPENING, "@"),
        turn=pl.struct("created_at", is_reply=pl.col("reply_to").is_not_null()).rank("ordinal"),
    )
    # A name may have spaces, or run into the next word, so only the names of those who wrote tell its end.
    names = sorted("@" + comments["author_name"].drop_nulls().unique(), key=len, reverse=True) or ["@"]
    opening = pl.when(text.str.starts_with("@") & pl.col("reply_to").is_not_null()).then(text.str.head(110))
    first_name = opening.str.extract_many(names, leftmost=True).list.first()
    earlier = comments.select("top", "turn", named="@" + name, answered="post_id", person="author")
    comments = (
        comments.with_columns(named=pl.when(text.str.starts_with(first_name)).then(first_name))
        .with_row_index("row")
        .sort("turn")
        .join_asof(
            earlier.drop_nulls("named").sort("turn"),
            on="turn",
            by=["top", "named"],
            allow_exact_matches=False,
            check_sortedness=False,
        )
        .sort("row")
    )
    is_found, is_on_top = pl.col("answered").is_not_null(), pl.col("reply_to") == top
    has_channel = pl.col("author").str.contains("^UC.{22}$")
    # Where names are hashed, a handle in the text is nobody's.
    stranger = pl.when(~is_found & has_channel).then(opening.str.extract(_HANDLE, 0))
    skipped = pl.when(is_found).then("named").otherwise(stranger).str.len_chars().fill_null(0)
    others = markup.mentions(text.str.slice(skipped)).fill_null([])
    video = pl.col("thread_id")
    return comments.with_columns(
        reply_to=pl.when(is_on_top & stranger.is_not_null())
        .then(None)
        .when(is_on_top & is_found)
        .then("answered")
        .otherwise("reply_to"),
        reply_to_author=pl.when(is_on_top).then(stranger),
        mentions=pl.concat_list(pl.coalesce("person", stranger), others).list.unique(maintain_order=True),
        hashtags=markup.hashtags(text),
        thread_id=pl.coalesce(video, top),
        url=pl.format("https://www.youtube.com/watch?v={}&lc={}", video, "post_id"),
        profile_url=pl.when(has_channel).then("https://www.youtube.com/channel/" + pl.col("author")),
    )


def _is_from_api(record: dict[str, Any]) -> bool:
    snippet = record.get("snippet")
    return (
        isinstance(snippet, dict)
        and "id" in record
        and ("textOriginal" in snippet or "textDisplay" in snippet)
    )


def _from_api(chunk: pl.DataFrame, _: Tally) -> pl.DataFrame:
    plain = at("snippet.textOriginal")
    comments = chunk.select(
        LINE,
        post_id="id",
        author=at("snippet.authorChannelId.value"),
        author_name=at("snippet.authorDisplayName"),
        created_at=times.iso(at("snippet.publishedAt")),
        text=pl.coalesce(plain, prose.from_html(pl.when(plain.is_null()).then(at("snippet.textDisplay")))),
        reply_to=at("snippet.parentId"),
        top=pl.coalesce(at("snippet.parentId"), "id"),
        thread_id=at("snippet.videoId"),
        likes=at("snippet.likeCount").cast(pl.Int64, strict=False),
    )
    return _completed(
        comments.with_columns(pl.col("thread_id").fill_null(pl.col("thread_id").max().over("top")))
    )


def _is_scraped(record: dict[str, Any]) -> bool:
    keys = record.keys()
    return keys >= {"cid", "text", "channel", "votes"} or keys >= {
        "id",
        "text",
        "parent",
        "author_is_uploader",
    }


def _from_scrapers(chunk: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    tally.warn(_ROUGH_TIMES)
    comments = chunk.select(
        LINE,
        "text",
        "parent",
        author_name="author",
        **{field: pl.coalesce(keys) for field, keys in _SCRAPED.items()},
    )
    parent = pl.coalesce(pl.col("parent").replace("root", None), _TOP_IN_ID)
    return _completed(
        comments.with_columns(
            created_at=times.epoch(pl.col("created_at")),
            likes=cells.counts(comments["likes"]),
            reply_to=parent,
            top=parent,
            thread_id=pl.lit(None, _S),
        )
    )


def _is_from_data_tools(names: Sequence[str]) -> bool:
    return any(
        columns.has(names, "authorName", "publishedAt", "text", sign) for sign in ("isReplyTo", "isReplyToId")
    )


def _from_data_tools(sheet: Sheet, settings: InputSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    known = table.known(sheet.names, **_DATA_TOOLS)
    # Only the second version has threadId, and its text is plain.
    for chunk in table.read(
        sheet, settings, tally, known, prose.unescape if known["top"] else prose.from_html
    ):
        absent: dict[str, pl.Expr | pl.Series] = {
            "top": pl.lit(None, _S),
            "thread_id": tally.paths_of(chunk[LINE]).str.extract(_VIDEO_IN_FILE_NAME),
        }
        yield _completed(
            chunk.with_columns(**{key: value for key, value in absent.items() if key not in chunk})
        )


def _is_from_downloader(names: Sequence[str]) -> bool:
    return columns.has(names, "cid", "text", "channel", "votes", "time_parsed")


def _from_downloader(sheet: Sheet, settings: InputSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    tally.warn(_ROUGH_TIMES)
    known = table.known(
        sheet.names, author_name="author", **{field: keys[1] for field, keys in _SCRAPED.items()}
    )
    for chunk in table.read(sheet, settings, tally, known, prose.unescape):
        yield _completed(chunk.with_columns(reply_to=_TOP_IN_ID, top=_TOP_IN_ID, thread_id=pl.lit(None, _S)))


_SCRAPED_KEYS = ["text", "parent", "author", *(key for keys in _SCRAPED.values() for key in keys)]
FORMATS = (
    JsonFormat("youtube api", _is_from_api, _API, _from_api),
    JsonFormat("youtube scraped", _is_scraped, dict.fromkeys(_SCRAPED_KEYS, _S), _from_scrapers),
    TableFormat("youtube scraped", _is_from_downloader, _from_downloader),
    TableFormat("youtube data tools", _is_from_data_tools, _from_data_tools),
)
