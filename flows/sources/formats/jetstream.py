"""Bluesky's Jetstream events, versions 1 and 2. Deletes and likes are counted but not applied."""

from typing import Any

import polars as pl

from flows.sources import times
from flows.sources.formats import bluesky_record as post
from flows.sources.formats.json_format import JsonFormat, at
from flows.sources.tally import LINE, Tally

_S = pl.String
_REPOST = "app.bsky.feed.repost"
_COMMIT = {"operation": _S, "collection": _S, "rkey": _S, "record": {**post.RECORD, "subject": {"uri": _S}}}
# The end of both collections' names. Most events are likes.
_MARK = b'post"'


def _is_v1(record: dict[str, Any]) -> bool:
    return record.keys() >= {"did", "kind", "time_us"}


def _is_v2(record: dict[str, Any]) -> bool:
    return "$type" in record and isinstance(record.get("payload"), dict) and "did" in record["payload"]


def _convert(events: pl.DataFrame, seen: pl.Expr, tally: Tally) -> pl.DataFrame:
    events = tally.keep(events, pl.col("collection").is_in([post.POST, _REPOST]), "not a post")
    events = tally.keep(events, pl.col("operation") == "create", "edit or deletion")
    uri = pl.col("uri")
    original = pl.when(pl.col("collection") == _REPOST).then(at("record.subject.uri"))
    return events.with_columns(uri=pl.format("at://{}/{}/{}", "did", "collection", "rkey")).select(
        LINE,
        post_id=pl.when(pl.col("collection") == _REPOST)
        .then(post.repost_id(pl.col("did"), original))
        .otherwise(uri),
        author="did",
        created_at=post.posted_at(uri, at("record.createdAt"), seen),
        repost_of=original,
        repost_of_author=post.owner(original),
        **post.content(pl.coalesce(original, uri), pl.col("record")),
    )


V1 = JsonFormat(
    "bluesky jetstream",
    _is_v1,
    {"did": _S, "time_us": pl.Int64, "commit": _COMMIT},
    lambda chunk, tally: _convert(chunk.unnest("commit"), times.epoch(pl.col("time_us")), tally),
    _MARK,
)
V2 = JsonFormat(
    "bluesky jetstream",
    _is_v2,
    {"payload": {"did": _S, "time": _S, **_COMMIT}},
    lambda chunk, tally: _convert(chunk.unnest("payload"), times.iso(pl.col("time")), tally),
    _MARK,
)
