"""Bluesky: authors' feeds, which need no login, and searches, which do."""

from datetime import timedelta
from functools import partial
from typing import Any

from data_contracts.errors import InputError, TransientError
from data_contracts.settings.crawl import CrawlSettings
from flows.sources.crawlers.client import Client, RefusedError, secret
from flows.sources.crawlers.walks import (
    Cursor,
    Page,
    Span,
    Walk,
    as_records,
    has_passed,
    moments,
    objects,
    stamp,
    unavailable,
)
from flows.sources.formats.bluesky import FEED, VIEWS

_PAGE = 100
_LOGIN = ("BLUESKY_IDENTIFIER", "BLUESKY_PASSWORD")
_NO_ACCOUNT = ("InvalidRequest", "AccountTakedown", "AccountDeactivated", "BlockedActor", "BlockedByActor")


class _Session:
    """Tokens live in memory only. Logins are rationed, so an expired token is refreshed first."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._refresh_token: str | None = None

    def renew(self) -> None:
        if self._refresh_token:
            try:
                return self._open("refreshSession", self._refresh_token)
            except RefusedError:
                pass  # it has expired too
        identifier, password = map(secret, _LOGIN)
        if not identifier or not password:
            raise InputError(f"Bluesky's search needs a login. {self._client.access_hint}")
        return self._open("createSession", None, json={"identifier": identifier, "password": password})

    def _open(self, method: str, token: str | None, **content: Any) -> None:
        (body,) = objects(
            [self._client.request("POST", f"/xrpc/com.atproto.server.{method}", token, **content).body]
        )
        tokens = body.get("accessJwt"), body.get("refreshJwt")
        if not all(isinstance(token, str) and token.isascii() for token in tokens):
            raise TransientError(f"{self._client.server} answered a login without tokens.")
        self._client.token, self._refresh_token = tokens


def walks(spec: CrawlSettings, client: Client) -> dict[str, Walk]:
    if spec.queries:
        client.access_hint = f"Put a handle in {_LOGIN[0]} and a valid app password in {_LOGIN[1]}."
        client.renew = _Session(client).renew
    names = [name.strip().lstrip("@") for name in spec.accounts]
    return {
        **{f"@{name}": partial(_author, client, name) for name in names},
        **{f"search {query}": partial(_search, client, query) for query in spec.queries},
    }


def _get(client: Client, method: str, query: dict[str, Any]) -> Any:
    if client.renew and not client.token:
        client.renew()
    return client.get(f"/xrpc/app.bsky.feed.{method}", {**query, "limit": _PAGE}).body


def _author(client: Client, name: str, span: Span, cursor: Cursor) -> Page:
    try:
        body = _get(client, "getAuthorFeed", {"actor": name, "cursor": cursor.get("cursor")})
    except RefusedError as error:
        if cursor or error.code not in _NO_ACCOUNT:
            raise
        return unavailable(span, "the account is unknown, closed or blocked")
    items = objects(body, "feed")
    # A repost stands in the feed at its own time, not the original's.
    times = moments(
        _part(item, "reason").get("indexedAt") or _part(item, "post").get("indexedAt") for item in items
    )
    is_over = has_passed(span, times) or body.get("cursor") in (None, "", cursor.get("cursor"))
    public = [
        item
        for item in items
        if _is_public(_part(_part(item, "post"), "author"), _part(_part(item, "reason"), "by"))
    ]
    return Page(as_records(public, FEED), None if is_over else {"cursor": body["cursor"]})


def _search(client: Client, query: str, span: Span, cursor: Cursor) -> Page:
    until: str = cursor.get("until", stamp(span.end))
    asked = {
        "q": query,
        "sort": "latest",
        "since": stamp(span.start),
        "until": until,
        "cursor": cursor.get("cursor"),
    }
    body = _get(client, "searchPosts", asked)
    views = objects(body, "posts")
    records = as_records([view for view in views if _is_public(_part(view, "author"))], VIEWS)
    times = moments(
        time for view in views for time in (view.get("indexedAt"), _part(view, "record").get("createdAt"))
    )
    # `until` is exclusive, and other posts may share the oldest one's time.
    reached = [stamp(time + timedelta(milliseconds=1)) for time in times if time >= span.start]
    oldest = min([str(cursor.get("oldest", until)), *reached])
    if body.get("cursor") not in (None, "", cursor.get("cursor")):
        return Page(records, {"until": until, "cursor": body["cursor"], "oldest": oldest})
    # A search ends near 10,000 results without saying so. Only a narrower one shows that it was all.
    return Page(records, {"until": oldest} if oldest < until else None)


def _part(whole: dict[str, Any], key: str) -> dict[str, Any]:
    return whole[key] if isinstance(whole.get(key), dict) else {}


def _is_public(*profiles: dict[str, Any]) -> bool:
    """This label asks that an account be hidden from those who are not logged in."""
    labels = [label for profile in profiles for label in objects(profile.get("labels") or [])]
    return all(label.get("val") != "!no-unauthenticated" for label in labels)
