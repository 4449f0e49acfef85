"""Invented exports of any size, laid out as each tool writes them."""

import json
import random
from datetime import UTC, datetime
from itertools import islice

_WORDS = [
    f"{a}{b}{c}" for a in "bdfgklmnprst" for b in ("an", "el", "or", "ish") for c in ("a", "et", "um", "ory")
]


def messages(count):
    """Number, author, Unix time, text and parent. Every fifth opens a thread, and a tenth have markup."""
    chance = random.Random(0)
    for number in range(count):
        words = _WORDS[number // 5 % 8 :: 8]
        text = " ".join(chance.choices(words, k=25)) + (" `code` **bold**" if number % 10 == 3 else "")
        parent = number - number % 5 + 1 if number % 5 else None
        yield number + 1, int(chance.paretovariate(0.4)) % 3000 + 1, 1_700_000_000 + 40 * number, text, parent


def _iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def slack(number, author, time, text, parent):
    profile = {"real_name": f"User {author}", "display_name": f"u{author}", "name": f"u{author}"}
    message = {"type": "message", "user": f"U{author:09}", "ts": f"{time}.000100", "text": text}
    blocks = [{"type": "rich_text", "elements": [{"type": "text", "text": text}]}]
    thread = {"thread_ts": f"{time - 40 * (number - parent)}.000100"} if parent else {}
    return (
        message
        | thread
        | {"user_profile": profile, "blocks": blocks, "reactions": [{"name": "a", "count": 1}]}
    )


def discord(number, author, time, text, parent):
    user = {"id": str(10**17 + author), "name": f"u{author}", "nickname": "U", "isBot": False, "roles": []}
    message = {"id": str(10**18 + number), "type": "Default", "timestamp": _iso(time), "isPinned": False}
    reply = {"type": "Reply", "reference": {"messageId": str(10**18 + parent)}} if parent else {}
    return (
        message
        | reply
        | {"content": text, "author": user, "attachments": [], "reactions": [], "mentions": []}
    )


def telegram(number, author, time, text, parent):
    message = {"id": number, "type": "message", "date": _iso(time)[:19], "date_unixtime": str(time)}
    message |= {"from": f"User {author}", "from_id": f"user{author}"}
    message |= {"reply_to_message_id": parent} if parent else {}
    return message | {"text": text, "text_entities": [{"type": "plain", "text": text}]}


def discourse(number, author, time, text, parent):
    post = {
        "id": number,
        "user_id": author,
        "username": f"u{author}",
        "created_at": _iso(time),
        "post_type": 1,
    }
    post |= {"topic_id": parent or number, "post_number": number - (parent or number) + 1}
    return post | {"cooked": f"<p>{text}</p>", "reply_to_post_number": None, "actions_summary": []}


def github(number, author, time, text, parent):
    page = f"https://example.org/o/r/issues/{parent or number}"
    post = {"html_url": f"{page}#issuecomment-{number}"} if parent else {"html_url": page, "title": "A title"}
    user = {"login": f"u-{author}", "id": author, "type": "User"}
    return post | {
        "id": number,
        "user": user,
        "created_at": _iso(time),
        "body": text,
        "reactions": {"total_count": 1},
    }


def hacker_news(number, author, time, text, parent):
    kind = (
        {"type": "comment", "parent": parent} if parent else {"type": "story", "title": "A title", "score": 3}
    )
    return kind | {"id": number, "by": f"u{author}", "time": time, "text": f"{text}<p>Doesn&#x27;t it?"}


def x_web(number, author, time, text, parent):
    user = {"rest_id": str(author), "core": {"screen_name": f"u{author}"}, "legacy": {"followers_count": 9}}
    legacy = {"user_id_str": str(author), "full_text": text, "favorite_count": 1}
    legacy["created_at"] = f"{datetime.fromtimestamp(time, UTC):%a %b %d %H:%M:%S %z %Y}"
    legacy["in_reply_to_status_id_str"] = parent and str(10**18 + parent)
    tweet = {"rest_id": str(10**18 + number), "core": {"user_results": {"result": user}}, "legacy": legacy}
    return {"id": number, "source_platform": "twitter.com", "data": tweet}


def snscrape(number, author, time, text, parent):
    tweet = {"id": 10**18 + number, "date": _iso(time), "rawContent": text, "likeCount": 1}
    tweet |= {"conversationId": 10**18 + (parent or number), "inReplyToTweetId": parent and 10**18 + parent}
    return tweet | {"user": {"id": author, "username": f"u{author}", "followersCount": 9}}


def row(number, author, time, text, parent):
    return {"id": number, "author": f"u{author}", "created_at": _iso(time), "text": text, "reply_to": parent}


def nested(number, author, time, text, _):
    """Two posts."""
    return row(number, author, time, text, None) | {
        "replies": [row(-number, author + 1, time + 9, text, None)]
    }


_LINES, _ARRAY = ("", "\n", "\n"), ("[", ",\n", "]")
# A record's maker, and what comes before, between and after the records.
LAYOUTS = {
    "Slack": (slack, _ARRAY),
    "Discord": (
        discord,
        ('{"guild": {"id": "1"}, "channel": {"id": "2", "name": "a"},\n"messages": [', ",\n", "]}"),
    ),
    "Telegram": (
        telegram,
        ('{\n"name": "A", "type": "public_supergroup", "id": 7, "messages": [', ",\n", "]}"),
    ),
    "Discourse": (discourse, ('{"latest_posts": [', ",", "]}")),
    "GitHub": (github, _ARRAY),
    "Hacker News": (hacker_news, _LINES),
    "X web objects": (x_web, _LINES),
    "snscrape": (snscrape, _LINES),
    "plain JSON Lines": (row, _LINES),
    "nested JSON": (nested, _ARRAY),
}


def write(name, folder, posts, per_file=None):
    make, (before, between, after) = LAYOUTS[name]
    size = 2 if make is nested else 1
    records = (json.dumps(make(*message)) for message in messages(posts // size))
    folder.mkdir(parents=True)
    for number in range(posts // (per_file or posts)):
        day = datetime.fromtimestamp(86_400 * number, UTC)
        with (folder / f"{day:%Y-%m-%d}.json").open("w") as file:
            file.write(before + next(records))
            file.writelines(between + record for record in islice(records, (per_file or posts) // size - 1))
            file.write(after)
