"""Tweets as X's website and snscrape give them. Each is restated as v1.1's, and read as that is."""

from dataclasses import replace
from typing import Any

from flows.sources.formats import twitter_v1
from flows.sources.json_trees import Record, dig


def _is_web_tweet(record: Record) -> bool:
    return type(legacy := record.get("legacy")) is dict and "full_text" in legacy and "created_at" in legacy


def _web_tweet(result: Any, around: Record | None = None) -> Record:
    """Empty for a tombstone."""
    result = dig(result, "tweet") or result
    if not dig(result, "legacy"):
        return {}
    legacy, note = result["legacy"], dig(result, "note_tweet", "note_tweet_results", "result")
    user = dig(result, "core", "user_results", "result") or {"legacy": result.get("user")}
    followers = dig(user, "legacy", "followers_count") or dig(user, "relationship_counts", "followers")
    return legacy | {
        "id_str": result.get("rest_id") or legacy["id_str"],
        "user": {
            "id_str": legacy.get("user_id_str") or user.get("rest_id"),
            "screen_name": dig(user, "core", "screen_name") or dig(user, "legacy", "screen_name"),
            "followers_count": followers,
        },
        "extended_tweet": note and {"full_text": note.get("text"), "entities": note.get("entity_set")},
        # An advertisement's likes were bought.
        "favorite_count": None
        if result.get("promoted") or dig(around, "promotedMetadata")
        else legacy.get("favorite_count"),
        "retweeted_status": _web_tweet(dig(legacy, "retweeted_status_result", "result")) or None,
        "retweeted_status_result": None,
        "quoted_status": _web_tweet(dig(result, "quoted_status_result", "result")) or None,
        "edit_history": dig(result, "edit_control", "edit_control_initial") or result.get("edit_control"),
    }


def _is_scraped_tweet(record: Record) -> bool:
    return "conversationId" in record and "date" in record and type(record.get("user")) is dict


def _id(number: Any) -> str | None:
    return None if number is None else str(number)


def _scraped_user(user: Record | None) -> Record:
    user = user or {}
    return {
        "id_str": _id(user.get("id")),
        "screen_name": user.get("username"),
        "followers_count": user.get("followersCount"),
    }


def _scraped_tweet(tweet: Record, _: Record | None = None) -> Record:
    answered = _scraped_user(tweet.get("inReplyToUser"))
    reposted, quoted = tweet.get("retweetedTweet"), tweet.get("quotedTweet")
    return {
        "id_str": _id(tweet.get("id")),
        "user": _scraped_user(tweet.get("user")),
        "created_at": tweet.get("date"),
        "full_text": tweet.get("rawContent") or tweet.get("content"),
        "favorite_count": tweet.get("likeCount"),
        "conversation_id_str": _id(tweet.get("conversationId")),
        "in_reply_to_status_id_str": _id(tweet.get("inReplyToTweetId")),
        "in_reply_to_user_id_str": answered["id_str"],
        "in_reply_to_screen_name": answered["screen_name"],
        "retweeted_status": reposted and _scraped_tweet(reposted),
        "quoted_status": quoted and _scraped_tweet(quoted),
        "quoted_status_id_str": _id(dig(quoted, "id")),
        "entities": {
            "user_mentions": [_scraped_user(user) for user in tweet.get("mentionedUsers") or ()],
            "hashtags": [{"text": tag} for tag in tweet.get("hashtags") or ()],
        },
    }


WEB = replace(twitter_v1.FORMAT, name="x web", recognises=_is_web_tweet, adapt=_web_tweet)
SNSCRAPE = replace(twitter_v1.FORMAT, name="snscrape", recognises=_is_scraped_tweet, adapt=_scraped_tweet)
