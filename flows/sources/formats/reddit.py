"""Reddit's comments and submissions, as Pushshift and Arctic Shift dump them."""

from typing import Any

import polars as pl

from flows.sources import markup, prose
from flows.sources.formats.json_format import JsonFormat, at
from flows.sources.tally import LINE, Tally
from flows.sources.times import TimeReader

_S = pl.String
_ITEM = {
    **dict.fromkeys(["id", "author", "created_utc", "subreddit", "score"], _S),
    **dict.fromkeys(["body", "parent_id", "link_id", "title", "selftext", "crosspost_parent"], _S),
    "crosspost_parent_list": [{"author": _S, "selftext": _S}],
}


def _recognises(record: dict[str, Any]) -> bool:
    is_comment = "body" in record and (
        "link_id" in record or str(record.get("parent_id"))[:3] in ("t1_", "t3_")
    )
    is_submission = "title" in record and ("selftext" in record or "num_comments" in record)
    return record.keys() >= {"id", "created_utc"} and (is_comment or is_submission)


def _base_36(numbers: pl.Series) -> pl.Series:
    def spelt(number: int) -> str:
        return (spelt(number // 36) if number >= 36 else "") + "0123456789abcdefghijklmnopqrstuvwxyz"[
            number % 36
        ]

    known = numbers.drop_nulls().unique()
    return numbers.replace_strict(known, [spelt(number) for number in known], return_dtype=pl.String)


def _with_quotes(body: pl.Expr) -> pl.Expr:
    """Dumps escape the mark that starts a quoted line."""
    return body.str.replace_all("&gt;", ">", literal=True)


def _convert(chunk: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    # Comments and submissions are numbered apart, so ids keep their prefix.
    prefix = pl.when(pl.col("title").is_null()).then(pl.lit("t1_")).otherwise(pl.lit("t3_"))
    parent = pl.col("parent_id")
    if (numbers := chunk["parent_id"].cast(pl.UInt64, strict=False)).count():
        digits = pl.lit(_base_36(numbers))
        is_thread = ("t3_" + digits) == pl.col("link_id")
        parent = pl.coalesce(pl.when(is_thread).then("link_id").otherwise("t1_" + digits), parent)
    original = pl.col("crosspost_parent_list").list.first()
    body = pl.coalesce("body", at("selftext", original), "selftext")
    bare_id = pl.col("id").str.strip_prefix(prefix)
    thread = pl.col("link_id").str.strip_prefix("t3_") + "/_/"
    return chunk.select(
        LINE,
        pl.col("author").str.strip_prefix("u/"),
        post_id=prefix + bare_id,
        created_at=TimeReader(tally).read(chunk["created_utc"]),
        text=markup.titled(prose.unescape(pl.col("title")), prose.from_markdown(_with_quotes(body))),
        thread_id=pl.coalesce("link_id", pl.when(pl.col("title").is_not_null()).then(prefix + bare_id)),
        reply_to=parent,
        repost_of="crosspost_parent",
        repost_of_author=at("author", original),
        likes=pl.col("score").cast(pl.Int64, strict=False),
        community="subreddit",
        url="https://www.reddit.com/comments/" + thread.fill_null("") + bare_id,
        profile_url="https://www.reddit.com/user/" + pl.col("author"),
    ).with_columns(mentions=markup.reddit_mentions(pl.col("text")))


FORMAT = JsonFormat("reddit", _recognises, _ITEM, _convert)
