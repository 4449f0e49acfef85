"""Bluesky's post views and feed items, as its HTTP API returns them."""

from typing import Any

import polars as pl

from flows.sources import times
from flows.sources.formats import bluesky_record as post
from flows.sources.formats.json_format import JsonFormat, at, each, stack
from flows.sources.formats.reposts import repost_id
from flows.sources.records import names_only
from flows.sources.tally import LINE, Tally

_S = pl.String
_PERSON = {"did": _S, "handle": _S}
_PROFILE = {**_PERSON, "labels": [{"val": _S}]}
_VIEW = {
    "uri": _S,
    "author": _PROFILE,
    "record": post.RECORD,
    "indexedAt": _S,
    "likeCount": pl.Int64,
    "embed": {"record": {"author": _PERSON, "record": {"author": _PERSON}}},
}
_ITEM = {
    "post": _VIEW,
    "reply": {"parent": {"author": _PERSON}},
    "reason": {"$type": _S, "by": _PROFILE, "indexedAt": _S},
}


def _is_view(record: dict[str, Any]) -> bool:
    return (
        str(record.get("uri")).startswith("at://")
        and isinstance(record.get("record"), dict)
        and "author" in record
    )


def _is_item(record: dict[str, Any]) -> bool:
    return isinstance(record.get("post"), dict) and _is_view(record["post"])


def _handle(person: pl.Expr) -> pl.Expr:
    handle = at("handle", person)
    return pl.when(handle != "handle.invalid").then(handle)


def _person(profile: pl.Expr) -> dict[str, pl.Expr]:
    return {
        "author": at("did", profile),
        "author_name": _handle(profile),
        "profile_url": post.PROFILES + at("did", profile),
        "is_bot": each(at("labels", profile), "val").list.contains("bot"),
    }


def _posts(views: pl.LazyFrame) -> pl.LazyFrame:
    uri = pl.col("uri")
    return views.with_columns(
        post_id=uri,
        created_at=post.posted_at(uri, at("record.createdAt"), times.iso(pl.col("indexedAt"))),
        likes="likeCount",
        quoted=pl.coalesce(at("embed.record.author"), at("embed.record.record.author")),
        **_person(pl.col("author")),
        **post.content(uri, pl.col("record")),
    ).drop("record", "embed")


def _names(posts: pl.LazyFrame, person: pl.Expr) -> pl.LazyFrame:
    return names_only(posts, at("did", person), _handle(person))


def _convert_views(chunk: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    views = tally.keep(chunk, pl.col("record").is_not_null(), "not a post")
    # Pages overlap, and a post cannot be edited, so its first copy stands.
    views = tally.keep(views, pl.col("uri").is_first_distinct() | pl.col("uri").is_null(), "duplicate")
    posts = _posts(views.lazy()).collect().lazy()
    return stack(posts, _names(posts, pl.col("quoted")))


def _convert_items(chunk: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    items = tally.keep(chunk, at("post.record").is_not_null(), "not a post")
    posts = _posts(items.lazy().unnest("post")).collect().lazy()
    # A pinned post has a reason too, but is the account's own.
    is_repost = at("reason.$type").str.ends_with("#reasonRepost").fill_null(False)
    own = posts.filter(~is_repost)
    # A list of reposters gives no times, so those reposts take their post's.
    reposted_at = pl.coalesce(times.iso(at("reason.indexedAt")), "created_at")
    passed_on = posts.filter(is_repost).with_columns(created_at=reposted_at)
    reposts = passed_on.select(
        LINE,
        "created_at",
        "text",
        "url",
        post_id=repost_id(at("reason.by.did"), pl.col("uri")),
        repost_of="uri",
        repost_of_author="author",
        **_person(at("reason.by")),
    )
    originals = passed_on.with_columns(is_embedded=True)
    return stack(
        own, reposts, originals, _names(own, pl.col("quoted")), _names(own, at("reply.parent.author"))
    )


VIEWS = JsonFormat("bluesky posts", _is_view, _VIEW, _convert_views)
FEED = JsonFormat("bluesky feed", _is_item, _ITEM, _convert_items)
