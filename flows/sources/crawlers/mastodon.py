"""Mastodon: hashtag timelines, accounts' statuses and threads."""

import re
from datetime import date
from functools import partial
from typing import Any
from urllib.parse import quote, urlsplit

import polars as pl

from data_contracts.intervals import DAY
from data_contracts.settings.crawl import CrawlSettings
from flows.sources.crawlers.client import Client, RefusedError, secret
from flows.sources.crawlers.walks import (
    Cursor,
    Page,
    Shortfall,
    Span,
    Walk,
    as_records,
    has_passed,
    moments,
    objects,
    unavailable,
)
from flows.sources.formats.mastodon import FORMAT

Status = dict[str, Any]
_PAGE = 40
_GONE = (404, 410)
# A context stops at this many replies, without a token and with one.
_THREAD_LIMITS = (60, 4096)


def token_variable(server: str) -> str:
    """Named after the server, so that one server's token is never sent to another."""
    return "MASTODON_TOKEN_" + re.sub(r"\W", "_", urlsplit(server).hostname or "", flags=re.ASCII).upper()


def walks(spec: CrawlSettings, client: Client) -> dict[str, Walk]:
    variable = token_variable(spec.server)
    client.token = secret(variable)
    client.access_hint = f"Put a valid access token in {variable}."
    tags = [tag.strip().lstrip("#").lower() for tag in spec.hashtags]
    names = [name.strip().lstrip("@") for name in spec.accounts]
    return {
        **{f"#{tag}": partial(_hashtag, client, tag, spec.replies) for tag in tags},
        **{f"@{name}": partial(_account, client, name, spec.replies) for name in names},
        **{f"thread {status}": partial(_thread, client, status) for status in spec.threads},
    }


def _hashtag(client: Client, tag: str, replies: bool, span: Span, cursor: Cursor) -> Page:
    page, oldest = _timeline(client, f"/api/v1/timelines/tag/{quote(tag, safe='')}", replies, span, cursor)
    if page.next is not None:
        return page
    if oldest is None:
        return unavailable(span, "the timeline is empty; the server may have switched it off")
    # Servers discard old posts from elsewhere, so the days before a timeline's end are unknown.
    unknown = Shortfall(Span(span.first, oldest - DAY), "the server's timeline does not reach back so far")
    return page._replace(shortfalls=[*page.shortfalls, unknown])


def _account(client: Client, name: str, replies: bool, span: Span, cursor: Cursor) -> Page:
    try:
        account = cursor.get("account") or objects(
            [client.get("/api/v1/accounts/lookup", {"acct": name}).body]
        )[0].get("id")
        path = f"/api/v1/accounts/{quote(str(account), safe='')}/statuses"
        page, _ = _timeline(client, path, replies, span, cursor)
    except RefusedError as error:
        if error.status not in _GONE:
            raise
        return unavailable(span, "the server does not know this account")
    return page._replace(next=page.next and {**page.next, "account": account})


def _thread(client: Client, status: str, span: Span, _: Cursor) -> Page:
    try:
        root = objects([client.get(f"/api/v1/statuses/{quote(status, safe='')}").body])[0]
    except RefusedError as error:
        if error.status not in _GONE:
            raise
        return unavailable(span, "the server does not know this status")
    others, shortfalls = _context(client, root, span)
    return Page(_public([root, *others]), None, shortfalls)


def _timeline(
    client: Client, path: str, replies: bool, span: Span, cursor: Cursor
) -> tuple[Page, date | None]:
    """A page, and the oldest day seen so far."""
    reply = client.get(path, {"limit": _PAGE, "max_id": cursor.get("max_id")})
    statuses = objects(reply.body)
    times = moments(status.get("created_at") for status in statuses)
    days = [time.date() for time in times] + [
        date.fromisoformat(day) for day in [cursor.get("oldest")] if day
    ]
    oldest = min(days, default=None)
    found, shortfalls = list(statuses), []
    for status in statuses:
        is_in_span = any(span.start <= time < span.end for time in moments([status.get("created_at")]))
        if replies and is_in_span and status.get("replies_count") and _is_public(status):
            others, cut = _context(client, status, span)
            found += others
            shortfalls += cut
    max_id = None if has_passed(span, times) else reply.next_query.get("max_id")
    following = {"max_id": max_id, "oldest": oldest and oldest.isoformat()} if max_id else None
    return Page(_public(found), following, shortfalls), oldest


def _context(client: Client, status: Status, span: Span) -> tuple[list[Status], list[Shortfall]]:
    try:
        body = client.get(f"/api/v1/statuses/{quote(str(status.get('id')), safe='')}/context").body
    except RefusedError as error:
        if error.status not in _GONE:
            raise
        return [], []  # deleted since the timeline listed it
    descendants = objects(body, "descendants")
    is_cut = len(descendants) == _THREAD_LIMITS[client.token is not None]
    started = max([span.first, *(time.date() for time in moments([status.get("created_at")]))])
    reason = "a thread is longer than the server shows" + ("" if client.token else " without a token")
    return objects(body, "ancestors") + descendants, [Shortfall(Span(started, span.last), reason)] * is_cut


def _is_public(status: Status) -> bool:
    original = status.get("reblog")
    return status.get("visibility") == "public" and (not isinstance(original, dict) or _is_public(original))


def _public(statuses: list[Status]) -> pl.DataFrame:
    return as_records([_without_hidden_quote(status) for status in statuses if _is_public(status)], FORMAT)


def _without_hidden_quote(status: Status) -> Status:
    quoted = status["quote"].get("quoted_status") if isinstance(status.get("quote"), dict) else None
    return {**status, "quote": None} if isinstance(quoted, dict) and not _is_public(quoted) else status
