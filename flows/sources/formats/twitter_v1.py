"""Twitter API v1.1 tweets, as twarc and the streaming API wrote them."""

from typing import Any

import polars as pl

from flows.sources import prose, times
from flows.sources.formats.json_format import JsonFormat, at, each, stack
from flows.sources.records import deletions, names_only, versions
from flows.sources.tally import LINE, Tally

_S = pl.String
_USER = {"id_str": _S, "screen_name": _S, "followers_count": pl.Int64}
_ENTITIES = {"user_mentions": [{"id_str": _S, "screen_name": _S}], "hashtags": [{"text": _S}]}
_ORIGINAL = {
    "id_str": _S,
    "user": _USER,
    "text": _S,
    "full_text": _S,
    "extended_tweet": {"full_text": _S},
    "favorite_count": pl.Int64,
}
_TWEET = {
    **_ORIGINAL,
    "created_at": _S,
    "conversation_id_str": _S,
    "entities": _ENTITIES,
    "extended_tweet": {"full_text": _S, "entities": _ENTITIES},
    "in_reply_to_status_id_str": _S,
    "in_reply_to_user_id_str": _S,
    "in_reply_to_screen_name": _S,
    "quoted_status_id_str": _S,
    "quoted_status_permalink": {"expanded": _S},
    "retweeted_status": _ORIGINAL,
    "quoted_status": _ORIGINAL,
    "edit_history": {"edit_tweet_ids": [_S]},
    "delete": {"status": {"id_str": _S, "user_id_str": _S}},
}


def _recognises(record: dict[str, Any]) -> bool:
    is_notice = isinstance(record.get("delete"), dict) and "status" in record["delete"]
    return is_notice or ("id_str" in record and isinstance(record.get("user"), dict))


def _text(tweet: pl.Expr | None) -> pl.Expr:
    return pl.coalesce(at("extended_tweet.full_text", tweet), at("full_text", tweet), at("text", tweet))


def _basics(tweet: pl.Expr | None) -> dict[str, pl.Expr]:
    return {
        "post_id": at("id_str", tweet),
        "author": at("user.id_str", tweet),
        "author_name": at("user.screen_name", tweet),
        "followers": at("user.followers_count", tweet),
        "profile_url": "https://x.com/i/user/" + at("user.id_str", tweet),
        "likes": at("favorite_count", tweet),
    }


def _convert(chunk: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    is_tweet = pl.col("id_str").is_not_null() | pl.col("user").is_not_null()
    when = pl.col("created_at")
    is_iso = when.str.starts_with("2")
    notices = deletions(chunk.lazy(), at("delete.status.id_str"), at("delete.status.user_id_str"))
    tweets = tally.keep(
        chunk.filter(at("delete.status.id_str").is_null()), is_tweet, "not a post"
    ).with_columns(
        created_at=pl.coalesce(
            times.spelt(when, times.TWITTER_FORMAT), times.iso(pl.when(is_iso).then(when))
        ),
        entities=pl.coalesce(at("extended_tweet.entities"), "entities"),
    )
    parent = pl.col("in_reply_to_status_id_str")
    quoted_handle = "@" + at("quoted_status_permalink.expanded").str.extract(r"\.com/(\w+)/status/")
    posts = tweets.lazy().select(
        LINE,
        "created_at",
        **_basics(None) | versions(pl.col("id_str"), at("edit_history.edit_tweet_ids")),
        text=prose.unescape(pl.coalesce(_text(pl.col("retweeted_status")), _text(None))),
        thread_id="conversation_id_str",
        reply_to=parent,
        # A tweet that only starts with a name has the user but no parent, and is no reply.
        reply_to_author=pl.when(parent.is_not_null()).then("in_reply_to_user_id_str"),
        repost_of=at("retweeted_status.id_str"),
        repost_of_author=at("retweeted_status.user.id_str"),
        quote_of="quoted_status_id_str",
        quote_of_author=pl.coalesce(at("quoted_status.user.id_str"), quoted_handle),
        mentions=each(at("entities.user_mentions"), "id_str"),
        hashtags=each(at("entities.hashtags"), "text"),
        url=pl.format("https://x.com/i/status/{}", "id_str"),
    )
    originals = [
        tweets.lazy().select(
            LINE, "created_at", **_basics(tweet), text=prose.unescape(_text(tweet)), is_embedded=True
        )
        for tweet in (pl.col("retweeted_status"), pl.col("quoted_status"))
    ]
    own = tweets.lazy().filter(pl.col("retweeted_status").is_null())
    mentioned = own.select(LINE, "created_at", user=at("entities.user_mentions")).explode("user")
    return stack(
        posts,
        notices,
        *originals,
        names_only(mentioned, at("user.id_str"), at("user.screen_name")),
        names_only(own, pl.col("in_reply_to_user_id_str"), pl.col("in_reply_to_screen_name")),
    )


FORMAT = JsonFormat("twitter v1.1", _recognises, _TWEET, _convert)
