"""Telegram Desktop's export of a chat or of a whole account. Messages are numbered within their chat."""

from string import ascii_lowercase
from typing import Any

import polars as pl

from flows.sources.formats.flat_posts import flat_format, total, whole
from flows.sources.formats.json_format import Finisher
from flows.sources.json_trees import Record, dig
from flows.sources.records import LEFT_OUT, NOTICE, PRIVATE
from flows.sources.tally import Tally

_NOT_OWN_WORDS = ("code", "pre", "blockquote")
_LOCAL_TIMES = "This Telegram export has only the exporting computer's local times, which are read as UTC."


def _recognises(record: Record) -> bool:
    has_sender = "from_id" in record or "actor_id" in record or "text_entities" in record
    return has_sender and "date" in record and record.get("type") in ("message", "service")


def _person(sender: Any) -> str | None:
    return f"user{sender}" if whole(sender) else sender


def _adapt(message: Record, chat: Record) -> Record:
    kind, chat_id = chat.get("type") or "", chat.get("id", chat.get("name"))
    post_id = f"{chat_id}/{message['id']}"
    # An account's export holds its owner's own conversations beside the groups.
    if not kind.endswith(("group", "channel")) and (kind or "list" in chat):
        return {LEFT_OUT: PRIVATE}
    if message["type"] == "service":
        return {LEFT_OUT: NOTICE, "thread_id": post_id if message.get("action") == "topic_created" else None}
    text = message.get("text") or dig(message, "poll", "question") or ""
    pieces = [piece for piece in text if isinstance(piece, dict)] if isinstance(text, list) else []
    post = {
        "post_id": post_id,
        "author": _person(message.get("from_id")),
        "author_name": message.get("from"),
        "created_at": message.get("date_unixtime") or message["date"],
        "warning": None if "date_unixtime" in message else _LOCAL_TIMES,
        "text": "".join(map(_words, text)) if isinstance(text, list) else text,
        "mentions": [
            _person(p.get("user_id")) or p["text"] for p in pieces if p["type"].startswith("mention")
        ],
        "hashtags": [piece["text"].lstrip("#") for piece in pieces if piece["type"] == "hashtag"],
        "likes": total(message.get("reactions")),
        "community": chat.get("name"),
        "url": f"https://t.me/c/{post_id}" if kind.endswith(("supergroup", "channel")) else None,
    }
    if parent := message.get("reply_to_message_id"):
        post["reply_to"] = (
            f"{str(message.get('reply_to_peer_id', '')).lstrip(ascii_lowercase) or chat_id}/{parent}"
        )
    # A channel's post reaches its own discussion group as a forward.
    if "forwarded_from" in message and (source := message["forwarded_from"] or "") != message.get("from"):
        post["repost_of"] = f"forward:{post_id}"
        post["repost_of_author"] = _person(message.get("forwarded_from_id")) or (source and f"@{source}")
    elif "inline_bot_buttons" in message and "via_bot" not in message:  # no person can send buttons
        post["is_bot"] = str(post["author"]).startswith("user")
    return post


def _words(piece: str | Record) -> str:
    return piece if isinstance(piece, str) else " " if piece["type"] in _NOT_OWN_WORDS else piece["text"]


def _topics(_: Tally) -> Finisher:
    """A post in a group's topic points at the notice that made the topic, and answers nobody."""
    topics: list[str] = []

    def finish(chunk: pl.DataFrame) -> pl.DataFrame:
        topics.extend(chunk["thread_id"].drop_nulls())
        is_topic = pl.col("reply_to").is_in(topics)
        return chunk.with_columns(
            thread_id=pl.when(is_topic).then("reply_to"), reply_to=pl.when(~is_topic).then("reply_to")
        )

    return finish


FORMAT = flat_format("telegram", _recognises, _adapt, finisher=_topics)
