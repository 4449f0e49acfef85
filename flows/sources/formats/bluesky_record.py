"""The post record that Bluesky's views, feeds and Jetstream all carry. People are keyed by DID."""

from datetime import UTC, datetime, timedelta

import polars as pl

from data_contracts.table import Timestamp
from flows.sources import times
from flows.sources.formats.json_format import at

POST = "app.bsky.feed.post"
PROFILES = "https://bsky.app/profile/"
_S = pl.String
RECORD = {
    "text": _S,
    "createdAt": _S,
    "reply": {"parent": {"uri": _S}},
    "embed": {"record": {"uri": _S, "record": {"uri": _S}}},
    "facets": [{"features": [{"did": _S, "tag": _S}]}],
    "tags": [_S],
}
_KEY_DIGITS = str.maketrans("234567abcdefghijklmnopqrstuvwxyz", "0123456789abcdefghijklmnopqrstuv")


def owner(uri: pl.Expr) -> pl.Expr:
    return uri.str.split("/").list.get(2, null_on_oob=True)


def posted_at(uri: pl.Expr, claimed: pl.Expr, seen: pl.Expr) -> pl.Expr:
    """A client may claim any time, so the earlier of that and the first sighting; else the key's own."""
    known = (pl.when(time.dt.year() > 1970).then(time) for time in (times.iso(claimed), seen))
    time = pl.min_horizontal(known)
    return pl.coalesce(time, pl.when(time.is_null()).then(uri).map_batches(_key_times, Timestamp))


def _key_times(uris: pl.Series) -> pl.Series:
    """A record key is 13 base-32 digits: microseconds since 1970, then ten bits of clock id."""
    keys = uris.str.extract("/(3[2-7a-z]{12})$")
    start = datetime(1970, 1, 1, tzinfo=UTC)
    known = {
        key: start + timedelta(microseconds=int(key.translate(_KEY_DIGITS), 32) >> 10)
        for key in keys.drop_nulls()
    }
    return keys.replace_strict(known, default=None, return_dtype=Timestamp)


def content(uri: pl.Expr, record: pl.Expr) -> dict[str, pl.Expr]:
    parent = at("reply.parent.uri", record)
    embedded = pl.coalesce(at("embed.record.uri", record), at("embed.record.record.uri", record))
    # Lists, feeds and starter packs are embedded the same way.
    quoted = pl.when(embedded.str.contains(f"/{POST}/", literal=True)).then(embedded)
    features = at("facets", record).list.eval(at("features", pl.element()).explode())
    no_tags = pl.lit([], pl.List(_S))
    tags = features.list.eval(at("tag", pl.element())).fill_null(no_tags)
    return {
        "text": at("text", record),
        "reply_to": parent,
        "reply_to_author": owner(parent),
        "quote_of": quoted,
        "quote_of_author": owner(quoted),
        "mentions": features.list.eval(at("did", pl.element())),
        "hashtags": pl.concat_list(tags, at("tags", record).fill_null(no_tags)),
        "url": PROFILES + uri.str.strip_prefix("at://").str.replace(POST, "post", literal=True),
    }
