"""Bluesky's Jetstream events, versions 1 and 2."""

from typing import Any

import polars as pl

from flows.sources import times
from flows.sources.formats import bluesky_record as post
from flows.sources.formats.json_format import JsonFormat, at, stack
from flows.sources.formats.reposts import repost_id
from flows.sources.records import deletions
from flows.sources.tally import LINE, Tally

_S = pl.String
_REPOST = "app.bsky.feed.repost"
_COMMIT = {"operation": _S, "collection": _S, "rkey": _S, "record": {**post.RECORD, "subject": {"uri": _S}}}
_ACCOUNT = {"status": _S}
# The end of both collections' names, or an account's end. Most events are likes.
_MARKS = (b'post"', b'"deleted"')


def _is_v1(record: dict[str, Any]) -> bool:
    return record.keys() >= {"did", "kind", "time_us"}


def _is_v2(record: dict[str, Any]) -> bool:
    return "$type" in record and isinstance(record.get("payload"), dict) and "did" in record["payload"]


def _convert(events: pl.DataFrame, seen: pl.Expr, tally: Tally) -> pl.DataFrame:
    uri, is_repost = pl.col("uri"), pl.col("collection") == _REPOST
    is_closed = (at("account.status") == "deleted").fill_null(False)
    events = tally.keep(events, pl.col("collection").is_in([post.POST, _REPOST]) | is_closed, "not a post")
    events = events.with_columns(uri=pl.format("at://{}/{}/{}", "did", "collection", "rkey"))
    is_notice = is_closed | (pl.col("operation") == "delete").fill_null(False)
    original = pl.when(is_repost).then(at("record.subject.uri"))
    posts = (
        events.lazy()
        .filter(~is_notice)
        .select(
            LINE,
            post_id=pl.when(is_repost).then(repost_id(pl.col("did"), original)).otherwise(uri),
            other_ids=pl.when(is_repost).then(pl.concat_list(uri)),  # undoing a repost names this one
            author="did",
            profile_url=post.PROFILES + pl.col("did"),
            created_at=post.posted_at(uri, at("record.createdAt"), seen),
            repost_of=original,
            repost_of_author=post.owner(original),
            **post.content(pl.coalesce(original, uri), pl.col("record")),
        )
    )
    notices = deletions(events.lazy().filter(is_notice), pl.coalesce(uri, "did"), pl.col("did"), seen)
    return stack(posts, notices)


V1 = JsonFormat(
    "bluesky jetstream",
    _is_v1,
    {"did": _S, "time_us": pl.Int64, "commit": _COMMIT, "account": _ACCOUNT},
    lambda chunk, tally: _convert(chunk.unnest("commit"), times.epoch(pl.col("time_us")), tally),
    _MARKS,
)
V2 = JsonFormat(
    "bluesky jetstream",
    _is_v2,
    {"payload": {"did": _S, "time": _S, "account": _ACCOUNT, **_COMMIT}},
    lambda chunk, tally: _convert(chunk.unnest("payload"), times.iso(pl.col("time")), tally),
    _MARKS,
)
