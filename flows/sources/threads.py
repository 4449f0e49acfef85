"""Who is answered in a table that gives each post's thread but not its parent."""

from collections.abc import Iterable, Iterator

import polars as pl

from flows.sources import markup
from flows.sources.overview import with_overview

_THREAD, _ID = pl.col("thread_id"), pl.col("post_id")


def answering_thread(posts: pl.DataFrame, *, is_tweets: bool) -> pl.DataFrame:
    """The thread's id is its opener's. A tweet answers whom it names first, who may be further down."""
    is_reply = _THREAD != _ID
    named = pl.col("reply_to_author") if "reply_to_author" in posts else pl.lit(None, pl.String)
    if is_tweets:
        leading = markup.mentions(pl.col("text").str.extract(r"^\s*(@\S+)")).list.first()
        named = pl.coalesce(named, pl.when(is_reply).then(leading))
    parents = [pl.col("reply_to")] if "reply_to" in posts else []
    opener = pl.when(is_reply & named.is_null()).then(_THREAD)
    return posts.with_columns(reply_to=pl.coalesce(*parents, opener), reply_to_author=named)


def answering_first(chunks: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The opener is the thread's earliest post, wherever in the file that is."""

    def openers(posts: pl.DataFrame) -> pl.DataFrame:
        dated = posts.select("thread_id", "post_id", "created_at").drop_nulls()
        # Numbers settle the order within a day or a minute.
        ordered = dated.sort("created_at", _ID.cast(pl.UInt64, strict=False), maintain_order=True)
        return ordered.unique("thread_id", keep="first", maintain_order=True)

    for posts, first in with_overview(chunks, openers):
        posts = posts.join(
            first.select("thread_id", opener=_ID), on="thread_id", how="left", maintain_order="left"
        )
        is_reply = pl.col("opener") != _ID
        if "reply_to_author" in posts:
            is_reply &= pl.col("reply_to_author").is_null()
        yield posts.with_columns(reply_to=pl.when(is_reply).then("opener"))
