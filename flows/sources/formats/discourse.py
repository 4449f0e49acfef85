"""Discourse's posts: in a topic, in a list of the latest, or one to a file.

Replies and quotes point at a post's number within its topic, so a post's id is "TOPIC/NUMBER".
"""

import re
from urllib.parse import urlsplit

import polars as pl

from data_contracts.tables.snapshot import REFERENCES, REFERRED_AUTHORS
from flows.sources import prose
from flows.sources.formats.flat_posts import flat_format, total, whole
from flows.sources.json_trees import Record, dig
from flows.sources.records import LEFT_OUT, NOTICE, PRIVATE

_SMALL_ACTION, _WHISPER, _LIKE = 3, 4, 2
_QUOTE = re.compile(r'<aside class="quote[^<>]*>|\[quote="[^"\n]*"\]')
_QUOTED = re.compile(r'\b(username|post|topic)(?:="|:)([^",]+)')
# A group, and a name that nobody has.
_NOBODY = r'<(?:a class="mention-group|span class="mention)[^<>]*>@'
_PART = (
    "Some Discourse topics list more posts than their own file holds: a topic's page has only 20. "
    "Unless other files have the rest, those replies are missing."
)


def _recognises(record: Record) -> bool:
    has_text = "cooked" in record or "raw" in record
    return has_text and "post_number" in record and "topic_id" in record and "created_at" in record


def _left_out(post: Record, topic: Record) -> str | None:
    if "private_message" in (topic.get("archetype"), post.get("topic_archetype")):
        return PRIVATE
    if whole(post.get("post_type")) == _WHISPER:
        return "staff whisper"
    if whole(post.get("post_type")) == _SMALL_ACTION or post.get("action_code"):
        return NOTICE
    return (
        "hidden or deleted"
        if post.get("hidden") or post.get("deleted_at") or post.get("user_deleted")
        else None
    )


def _adapt(post: Record, topic: Record) -> Record:
    if reason := _left_out(post, topic):
        return {LEFT_OUT: reason}
    topic_id, number, handle = post["topic_id"], whole(post["post_number"]), post.get("username")
    text, user, is_first = post.get("cooked") or post.get("raw") or "", post.get("user_id"), number == 1
    parent = None if is_first else f"{topic_id}/{post.get('reply_to_post_number') or 1}"
    answered = post.get("reply_to_user")
    if not answered and parent == f"{topic_id}/1":
        answered = dig(topic, "details", "created_by")
    quoted = dict(_QUOTED.findall(quote[0])) if (quote := _QUOTE.search(text)) else {}
    source = f"{quoted.get('topic', topic_id)}/{quoted['post']}" if "post" in quoted else parent
    likes = total(
        [action for action in post.get("actions_summary") or () if whole(action.get("id")) == _LIKE]
    )
    is_solved = bool(post.get("topic_accepted_answer") or topic.get("accepted_answer"))
    return {
        "post_id": f"{topic_id}/{number}",
        "author": handle if user is None else user,
        "author_name": handle,
        "is_bot": user is not None and whole(user) < 1,
        "created_at": post["created_at"],
        "title": (topic.get("title") or post.get("topic_title")) if is_first else None,
        "text": text,
        "thread_id": f"{topic_id}/1",
        "reply_to": parent,
        "reply_to_author": answered and (answered.get("id") or f"@{answered['username']}"),
        # Quoting the post that one answers is no second act.
        "quote_of": source if source != parent else None,
        "quote_of_author": f"@{quoted['username']}" if source != parent and "username" in quoted else None,
        "hashtags": [dig(tag, "name") or tag for tag in topic.get("tags") or ()] if is_first else None,
        # The plugin's reactions include the likes.
        "likes": max(likes, total(post.get("reactions")), whole(post.get("like_count"))),
        "is_question": is_first if is_solved else None,
        "is_accepted": post.get("accepted_answer"),
        "url": f"/t/{topic_id}/{number}",
        "profile_url": handle and f"/u/{handle}",
        "warning": _PART if len(topic.get("stream") or ()) > len(topic.get("posts") or ()) else None,
    }


def _own_words(text: pl.Expr) -> pl.Expr:
    is_cooked = text.str.starts_with("<")
    cooked = prose.from_html(pl.when(is_cooked).then(text).str.replace_all(_NOBODY, "<span>"))
    return pl.coalesce(cooked, prose.from_markdown(prose.without_forum_code(pl.when(~is_cooked).then(text))))


def of_forum(records: pl.DataFrame, site: str) -> pl.DataFrame:
    """Every forum numbers its topics and people from 1. With its address, the ids hold everywhere."""
    address = urlsplit(site)
    forum = address.netloc.lower() + address.path

    def person(user: pl.Expr) -> pl.Expr:
        return pl.when(user.str.starts_with("@")).then(user).otherwise(user + f"@{forum}")

    return records.with_columns(
        (f"{forum}/" + pl.col("post_id", "thread_id", *REFERENCES.values())).name.keep(),
        person(pl.col("author", *REFERRED_AUTHORS)).name.keep(),
    )


FORMAT = flat_format(
    "discourse",
    _recognises,
    _adapt,
    _own_words,
    mentions_in_text=True,
    has_global_ids=False,
    passed_over=("accepted_answer", "accepted_answers", "suggested_topics", "related_topics"),
)
