"""GitHub's issues, pull requests, discussions and comments: from REST, GraphQL, `gh`, backups and GH Archive.

Every one of those tells where a post is by its links, so ids are made from them: "owner/repository#7" for an
issue, and that with the link's fragment for a comment.
"""

import re

import polars as pl

from flows.sources import prose
from flows.sources.formats.flat_posts import flat_format, total, whole
from flows.sources.json_trees import Record, dig
from flows.sources.records import LEFT_OUT, NOTICE

_PLACE = re.compile(r"([\w.-]{1,100}/[\w.-]{1,100})/(?:issues|pulls?|discussions)/([0-9]+)(?:[^#]*#(.+))?")
_TIMES = ("created_at", "createdAt", "submitted_at", "submittedAt")
_ISSUE_LINKS = ("issue_url", "pull_request_url")
# `gh` leaves "[bot]" off the logins in comments.
_APP = re.compile(r".+\[bot\]|app/.+|github-actions|dependabot|codecov|renovate")
# A scoped package, or a team.
_NOT_A_PERSON = r"@([\w-]+/\w)"


def _link(record: Record) -> re.Match[str] | None:
    links = (record.get(key) for key in ("html_url", *_ISSUE_LINKS, "url"))
    return next(filter(None, (_PLACE.search(link) for link in links if type(link) is str)), None)


def _is_written(record: Record) -> bool:
    has_author = "user" in record or "author" in record
    return "body" in record and has_author and any(key in record for key in _TIMES)


def _recognises(record: Record) -> bool:
    is_from_graphql = "createdAt" in record and "title" in record and dig(record, "author", "login")
    return _is_written(record) and bool(is_from_graphql or _link(record))


def _issue(record: Record) -> str:
    """A query may not have asked for links."""
    return (
        f"{link[1]}#{link[2]}" if (link := _link(record)) else f"#{record.get('number') or record['title']}"
    )


def _fragment(record: Record, time: str) -> str:
    if (link := _link(record)) and link[3]:
        return link[3]
    kind = "issuecomment-" if "issue_url" in record else "discussion_r" if "path" in record else ""
    return f"{kind}{record.get('id') or f'{time}-{_person(record)[1]}'}"


def _person(record: Record) -> tuple[str | None, str | None]:
    """An id and a login. `ghost` stands for every deleted account."""
    user = record.get("user") or record.get("author") or {}
    login, number = user.get("login"), user.get("databaseId", user.get("id"))
    return (None, None) if login in (None, "ghost") else (str(number) if whole(number) else login, login)


def _adapt(record: Record, around: Record) -> Record:
    time = next(record[key] for key in _TIMES if key in record)
    fragment = None if "title" in record else _fragment(record, time)
    issue = _issue(around if fragment and "title" in around and "body" in around else record)
    if "payload" in around and (
        around.get("action") == "deleted" if fragment else around.get("action") != "opened"
    ):
        return {LEFT_OUT: NOTICE}  # an event that only repeats the issue
    is_review = "submitted_at" in record or "submittedAt" in record
    if is_review and (str(record.get("state")).lower() == "pending" or not record["body"]):
        return {LEFT_OUT: NOTICE}
    author, login = _person(record)
    user = record.get("user") or record.get("author") or {}
    parent = issue if fragment else None
    if answered := record.get("in_reply_to_id"):
        parent = f"{issue}/discussion_r{answered}"
    elif "replies" in around and "createdAt" in around:  # the nearest fields are those of the comment above
        parent = f"{issue}/{_fragment(around, around['createdAt'])}"
    opener = around.get("issue") or around.get("pull_request")
    labels = record.get("labels")
    labels = [dig(label, "name") for label in dig(labels, "nodes") or labels or ()]
    page = record.get("html_url") or (record.get("url") if "author" in record else None)
    return {
        "post_id": f"{issue}/{fragment}" if fragment else issue,
        "author": author,
        "author_name": login,
        "is_bot": "Bot" in (user.get("type"), user.get("__typename")) or bool(_APP.fullmatch(login or "")),
        "created_at": time,
        "title": record.get("title"),
        "text": record["body"],
        "thread_id": issue,
        "reply_to": parent,
        "reply_to_author": _person(opener)[0] if parent == issue and type(opener) is dict else None,
        "likes": _likes(record),
        "is_question": "question" in labels or dig(record, "category", "isAnswerable") or None,
        "is_accepted": record.get("isAnswer"),
        "community": issue.partition("#")[0] or None,
        "url": page,
        "profile_url": page and login and f"{'/'.join(page.split('/')[:3])}/{login}",
    }


def _likes(record: Record) -> int | None:
    """A thumb down and a confused face are no approval."""
    if groups := record.get("reactionGroups"):
        approving = (group for group in groups if group["content"] not in ("THUMBS_DOWN", "CONFUSED"))
        return total([{"count": dig(group, "users", "totalCount")} for group in approving])
    reactions = record.get("reactions")
    if type(reactions) is not dict:
        return record.get("upvoteCount")
    count = whole(reactions.get("total_count", reactions.get("totalCount")))
    return count - whole(reactions.get("-1")) - whole(reactions.get("confused"))


def _own_words(text: pl.Expr) -> pl.Expr:
    return prose.from_markdown(text).str.replace_all(_NOT_A_PERSON, "${1}")


FORMAT = flat_format(
    "github",
    _recognises,
    _adapt,
    _own_words,
    mentions_in_text=True,
    recognises_reply=_is_written,
    passed_over=("source",),  # another issue, which referred to this one
)
