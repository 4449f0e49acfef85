"""X API v2: pages, stream items and twarc's flattened tweets, in the old and the renamed spelling."""

from typing import Any

import polars as pl

from flows.sources import markup, prose, times
from flows.sources.formats.json_format import JsonFormat, at, each, stack
from flows.sources.records import deletions, names_only, versions
from flows.sources.tally import LINE, Tally

_S = pl.String
_KINDS = {"reply_to": "replied_to", "repost_of": "(?:retweeted|reposted)", "quote_of": "quoted"}
_SIGNS = {
    *("referenced_tweets", "referenced_posts", "edit_history_tweet_ids", "edit_history_post_ids"),
    *("public_metrics", "__twarc", "includes", "matching_rules"),
}
_USER = {"id": _S, "username": _S, "protected": pl.Boolean, "public_metrics": {"followers_count": pl.Int64}}
_ENTITIES = {"mentions": [{"id": _S, "username": _S}], "hashtags": [{"tag": _S}]}
_ORIGINAL = {
    "id": _S,
    "type": _S,
    "author_id": _S,
    "author": _USER,
    "text": _S,
    "note_tweet": {"text": _S},
    "note_post": {"text": _S},
    "public_metrics": {"like_count": pl.Int64},
}
_TWEET = {
    **_ORIGINAL,
    "created_at": _S,
    "entities": _ENTITIES,
    "note_tweet": {"text": _S, "entities": _ENTITIES},
    "note_post": {"text": _S, "entities": _ENTITIES},
    "in_reply_to_user_id": _S,
    "conversation_id": _S,
    "referenced_tweets": [_ORIGINAL],
    "referenced_posts": [_ORIGINAL],
    "edit_history_tweet_ids": [_S],
    "edit_history_post_ids": [_S],
    "delete": {"tweet": {"id": _S, "author_id": _S}},
}
_LINE = {
    **_TWEET,
    "data": (_TWEET,),
    "includes": {"users": [_USER], "tweets": [_ORIGINAL], "posts": [_ORIGINAL]},
}


def _recognises(record: dict[str, Any]) -> bool:
    data = record.get("data", record)
    tweet = data[0] if isinstance(data, list) and data else data
    if isinstance(tweet, dict) and isinstance(tweet.get("delete"), dict):
        return "tweet" in tweet["delete"]
    if not isinstance(tweet, dict) or not tweet.keys() >= {"id", "text"}:
        return False
    is_page = isinstance(record.get("meta"), dict) and "result_count" in record["meta"]
    return is_page or not _SIGNS.isdisjoint([*record, *tweet])


def _rows(frame: pl.DataFrame, items: pl.Expr) -> pl.DataFrame:
    return frame.select(LINE, item=items).explode("item").drop_nulls("item").unnest("item")


def _basics(tweets: pl.DataFrame, users: pl.DataFrame) -> pl.DataFrame:
    """A flattened tweet carries its author; a page lists them once."""
    listed = users.select(author_id="id", listed=pl.struct(*_USER)).unique("author_id", keep="last")
    user = pl.coalesce("author", "listed")
    return (
        tweets.with_columns(author_id=pl.coalesce("author_id", at("author.id")))
        .join(listed, on="author_id", how="left", maintain_order="left")
        .with_columns(
            post_id="id",
            author="author_id",
            author_name=at("username", user),
            followers=at("public_metrics.followers_count", user),
            is_protected=at("protected", user).fill_null(False),
            likes=at("public_metrics.like_count"),
            text=prose.unescape(pl.coalesce(at("note_tweet.text"), at("note_post.text"), "text")),
        )
    )


def _convert(chunk: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    is_flat = pl.col("text").is_not_null() & pl.col("data").is_null()
    chunk = tally.keep(chunk, is_flat | pl.col("data").is_not_null(), "not a post")
    paged = _rows(chunk, pl.col("data"))
    tally.seen += paged.height - chunk["data"].count()
    tweets = pl.concat([chunk.filter(is_flat).select(paged.columns), paged]).sort(LINE, maintain_order=True)
    notices = deletions(tweets.lazy(), at("delete.tweet.id"), at("delete.tweet.author_id"))
    tweets = tweets.filter(at("delete.tweet.id").is_null())
    tweets = tally.keep(tweets, pl.col("text").is_not_null(), "not a post")
    users = _rows(chunk, at("includes.users"))
    tweets = tally.keep(_basics(tweets, users), ~pl.col("is_protected"), "not public").with_columns(
        created_at=times.iso(pl.col("created_at")),
        references=pl.coalesce("referenced_tweets", "referenced_posts"),
        entities=pl.coalesce(at("note_tweet.entities"), at("note_post.entities"), "entities"),
    )
    carried = [
        _rows(chunk, at("includes.tweets")),
        _rows(chunk, at("includes.posts")),
        _rows(tweets, at("references")),
    ]
    basics = ("post_id", "author", "author_name", "followers", "likes", "text")
    originals = (
        pl.concat([tweets.select(basics), _basics(pl.concat(carried), users).select(basics)])
        .drop_nulls("author")
        .unique("post_id", keep="last")
    )

    embedded = []
    for column, kind in _KINDS.items():
        matching = pl.col("references").list.filter(at("type", pl.element()).str.contains(kind))
        found = originals.select(post_id="post_id", original=pl.struct(basics)).rename(
            {"post_id": column, "original": f"{column}_post"}
        )
        tweets = tweets.with_columns(at("id", matching.list.first()).alias(column))
        tweets = tweets.join(found, on=column, how="left", maintain_order="left")
        carriers = tweets.lazy().drop_nulls(f"{column}_post")
        embedded.append(
            carriers.select(LINE, "created_at", pl.col(f"{column}_post").struct.unnest(), is_embedded=True)
        )

    mention = pl.element()
    is_reply, is_repost = pl.col("reply_to").is_not_null(), pl.col("repost_of").is_not_null()
    posts = tweets.lazy().select(
        LINE,
        "created_at",
        *basics[1:-1],
        *_KINDS,
        **versions(pl.col("id"), pl.coalesce("edit_history_tweet_ids", "edit_history_post_ids")),
        text=pl.coalesce(at("repost_of_post.text"), "text"),
        reply_to_author=pl.when(is_reply).then(
            pl.coalesce(at("reply_to_post.author"), "in_reply_to_user_id")
        ),
        repost_of_author=pl.when(is_repost).then(
            pl.coalesce(at("repost_of_post.author"), markup.reposted_handle(pl.col("text")))
        ),
        quote_of_author=at("quote_of_post.author"),
        mentions=at("entities.mentions").list.eval(
            pl.coalesce(at("id", mention), "@" + at("username", mention))
        ),
        hashtags=each(at("entities.hashtags"), "tag"),
        url=pl.format("https://x.com/i/status/{}", "id"),
        profile_url="https://x.com/i/user/" + pl.col("author"),
        thread_id="conversation_id",
    )
    mentioned = tweets.lazy().filter(~is_repost).select(LINE, "created_at", user=at("entities.mentions"))
    names = names_only(mentioned.explode("user"), at("user.id"), at("user.username"))
    return stack(posts, notices, *embedded, names)


FORMAT = JsonFormat("x v2", _recognises, _LINE, _convert, passed_over=("includes",))
