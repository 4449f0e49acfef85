"""Matrix events, as Element exports a room and as the client API gives them."""

from flows.sources import prose
from flows.sources.formats.flat_posts import flat_format
from flows.sources.json_trees import Record, dig
from flows.sources.records import LEFT_OUT, NOTICE


def _recognises(record: Record) -> bool:
    return "origin_server_ts" in record and "event_id" in record and "sender" in record


def _person(user: str) -> str:
    return user.removeprefix("@")


def _adapt(event: Record, room: Record) -> Record:
    content = event.get("content") or {}
    relation = content.get("m.relates_to") or {}
    # An edit is an event of its own, and repeats the post.
    if event.get("type") != "m.room.message" or relation.get("rel_type") == "m.replace":
        return {LEFT_OUT: NOTICE}
    thread = relation.get("event_id") if relation.get("rel_type") == "m.thread" else None
    # For clients without threads, a post in one also points at the post before it.
    answered = None if relation.get("is_falling_back") else dig(relation, "m.in_reply_to", "event_id")
    has_words = content.get("msgtype") in ("m.text", "m.emote", "m.notice")
    return {
        "post_id": event["event_id"],
        "author": _person(event["sender"]),
        "is_bot": content.get("msgtype") == "m.notice",
        "created_at": event["origin_server_ts"],
        "text": content.get("body") if has_words else None,
        "thread_id": thread,
        "reply_to": answered or thread,
        "mentions": [_person(user) for user in dig(content, "m.mentions", "user_ids") or ()],
        "community": room.get("room_name"),
        "url": event.get("room_id") and f"https://matrix.to/#/{event['room_id']}/{event['event_id']}",
        "profile_url": f"https://matrix.to/#/{event['sender']}",
    }


FORMAT = flat_format("matrix", _recognises, _adapt, prose.from_chat)
