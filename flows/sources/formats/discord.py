"""Discord's messages, as DiscordChatExporter writes them and as the API gives them."""

import re

from flows.sources import prose
from flows.sources.formats.flat_posts import flat_format, total
from flows.sources.json_trees import Record, dig
from flows.sources.records import LEFT_OUT, NOTICE, PRIVATE

# 20 and 23 are a bot's answers to commands.
_POSTS = {"Default", "Reply", "0", "19", "20", "23"}
_PRIVATE = {"DirectTextChat", "DirectGroupTextChat", "GuildPrivateThread", "1", "3", "12"}
_DELETED = re.compile(r"Deleted User(?: [0-9a-f]{8})?|deleted_user_[0-9a-f]{12}")
_CODES = re.compile(r"<(?:@[!&]?|#|a?:\w+:|t:)[0-9]+(?::\w)?>")


def _recognises(record: Record) -> bool:
    has_signs = "isPinned" in record or (
        "channel_id" in record and ("mention_everyone" in record or "mention_roles" in record)
    )
    return has_signs and "timestamp" in record and "content" in record and type(record.get("author")) is dict


def _name(user: Record) -> str:
    return user.get("name") or user.get("username") or ""


def _person(user: Record | None) -> str | None:
    return user["id"] if user and not _DELETED.fullmatch(_name(user)) else None


def _adapt(message: Record, around: Record) -> Record:
    channel, guild = around.get("channel") or {}, dig(around, "guild", "id")
    if str(channel.get("type")) in _PRIVATE or guild == "0":
        return {LEFT_OUT: PRIVATE}
    if str(message.get("type", 0)) not in _POSTS:
        return {LEFT_OUT: NOTICE}
    post_id, author, text = message["id"], message["author"], message["content"] or ""
    # A thread has the id of the message that began it.
    thread = channel["id"] if "Thread" in str(channel.get("type")) else None
    mentioned = [user for user in message.get("mentions") or () if _person(user)]
    for user in mentioned:
        text = text.replace(f"@{user.get('nickname') or _name(user)}", f"@{_name(user)}")
    reference = message.get("reference") or message.get("message_reference") or {}
    target = reference.get("messageId") or reference.get("message_id")
    post = {
        "post_id": post_id,
        "author": _person(author),
        "author_name": _name(author),
        "is_bot": author.get("isBot") or author.get("bot"),
        "created_at": message["timestamp"],
        "title": channel.get("name") if post_id == thread else None,
        "text": _CODES.sub("", text or dig(message, "forwardedMessage", "content") or ""),
        "thread_id": thread,
        "mentions": [user["id"] for user in mentioned],
        "named": [{"id": user["id"], "name": _name(user)} for user in mentioned],
        "likes": total(message.get("reactions")),
        "community": channel.get("category" if thread else "name"),
        "url": guild and f"https://discord.com/channels/{guild}/{channel['id']}/{post_id}",
        "profile_url": f"https://discord.com/users/{author['id']}",
    }
    if reference.get("type") in ("Forward", 1):
        return post | {"repost_of": target or f"forward:{post_id}"}
    return post | {
        "reply_to": target or (thread if thread != post_id else None),
        "reply_to_author": _person(dig(message, "referenced_message", "author")),
    }


FORMAT = flat_format("discord", _recognises, _adapt, prose.from_chat)
