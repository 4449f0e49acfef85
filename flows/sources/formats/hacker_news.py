"""Hacker News: the official API's items, and Algolia's nested items and search hits."""

from flows.sources import prose
from flows.sources.formats.flat_posts import flat_format
from flows.sources.json_trees import Record
from flows.sources.records import LEFT_OUT

_KINDS = ("story", "comment", "job", "poll", "pollopt")
_FILLER = ("[dead]", "[flagged]", "[delayed]")
_SITE = "https://news.ycombinator.com"


def _recognises(record: Record) -> bool:
    if "created_at_i" in record:
        return "author" in record and ("objectID" in record or "parent_id" in record)
    return "time" in record and record.get("type") in _KINDS and ("by" in record or "deleted" in record)


def _adapt(item: Record, _: Record) -> Record:
    post_id, author, title = (
        item.get("objectID") or item["id"],
        item.get("by") or item.get("author"),
        item.get("title"),
    )
    if item.get("type") == "pollopt":
        return {LEFT_OUT: "option of a poll"}
    text = item.get("text") or item.get("comment_text") or item.get("story_text")
    parent = item.get("parent") or item.get("parent_id")
    return {
        "post_id": post_id,
        "author": author,
        "created_at": item.get("time") or item["created_at_i"],
        "title": None if title in _FILLER else title,
        "text": None if text in _FILLER else text,
        "reply_to": parent,
        "thread_id": item.get("story_id") if parent else post_id,
        "likes": item.get("score", item.get("points")),
        "is_question": title.startswith("Ask HN") if title else None,
        "url": f"{_SITE}/item?id={post_id}",
        "profile_url": author and f"{_SITE}/user?id={author}",
    }


FORMAT = flat_format("hacker news", _recognises, _adapt, prose.from_html)
