"""Bluesky: authors' feeds, which need no login, searches, which do, and the audience of both."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

import polars as pl

from data_contracts.settings import CrawlSettings
from data_contracts.tables.snapshot import REFERENCES, REFERRED_AUTHORS
from flows.sources.crawlers.audience import Kind, Sighting, audience_of
from flows.sources.crawlers.bluesky_session import Session
from flows.sources.crawlers.bodies import Item, as_records, batches, number, objects, one, part
from flows.sources.crawlers.client import Client, RefusedError
from flows.sources.crawlers.service import Cursor, Page, Service, Target, unavailable
from flows.sources.crawlers.span import Span, moments, stamp
from flows.sources.formats.bluesky import FEED

_PAGE = 100
# The lexicon allows more, but the service stops here.
_THREAD_DEPTH = 10
_NO_ACCOUNT = ("InvalidRequest", "AccountTakedown", "AccountDeactivated", "BlockedActor", "BlockedByActor")
_COUNTS: dict[Kind, str] = {"replies": "replyCount", "reposts": "repostCount", "quotes": "quoteCount"}
_REPOST = "app.bsky.feed.defs#reasonRepost"


class Bluesky(Service):
    batch_size = 25

    def __init__(self, spec: CrawlSettings, client: Client) -> None:
        super().__init__(spec, client)
        # Whether each person met so far may be stored.
        self._is_shown: dict[str, bool] = {}
        if spec.queries or spec.url:  # the public host takes no login
            client.renew = Session(client, spec).renew

    def targets(self) -> dict[str, Target]:
        audience = audience_of(self, replies=self.spec.replies, reposts=self.spec.wants_reposts)
        names = [name.strip().lstrip("@") for name in self.spec.accounts]
        return {
            **{f"@{name}": Target(partial(self._author, name), audience) for name in names},
            **{f"search {q}": Target(partial(self._search, q), audience) for q in self.spec.queries},
        }

    def take_secrets(self) -> None:
        """They are read when the server asks for a login."""

    def _get(self, method: str, **query: Any) -> Item:
        if self.spec.queries and self.client.renew and not self.client.token:
            self.client.renew()
        body = one(self.client.get(f"/xrpc/app.bsky.{method}", query).body)
        self._is_shown |= {profile["did"]: _is_public(profile) for profile in _profiles(body)}
        return body

    def _author(self, name: str, span: Span, cursor: Cursor) -> Page:
        try:
            body = self._get("feed.getAuthorFeed", actor=name, cursor=cursor.get("cursor"), limit=_PAGE)
        except RefusedError as error:
            if cursor or error.code not in _NO_ACCOUNT:
                raise
            return unavailable(span, "the account is unknown, closed or blocked")
        items = objects(body, "feed")
        # A repost stands in the feed at its own time, not the original's.
        times = moments(
            part(item, "reason").get("indexedAt") or part(item, "post").get("indexedAt") for item in items
        )
        is_over = span.is_passed(times) or body.get("cursor") in (None, "", cursor.get("cursor"))
        return self._page(items, span, None if is_over else {"cursor": body["cursor"]})

    def _search(self, query: str, span: Span, cursor: Cursor) -> Page:
        until: str = cursor.get("until", stamp(span.end))
        asked = {"q": query, "sort": "latest", "since": stamp(span.start), "until": until, "limit": _PAGE}
        body = self._get("feed.searchPosts", **asked, cursor=cursor.get("cursor"))
        views = objects(body, "posts")
        times = moments(
            time for view in views for time in (view.get("indexedAt"), part(view, "record").get("createdAt"))
        )
        # `until` is exclusive, and other posts may share the oldest one's time.
        reached = [stamp(time + timedelta(milliseconds=1)) for time in times if span.start <= time < span.end]
        oldest = min([str(cursor.get("oldest", until)), *reached])
        # A search ends near 10,000 results without saying so. Only a narrower one shows that it was all.
        following = {"until": oldest} if oldest < until else None
        if body.get("cursor") not in (None, "", cursor.get("cursor")):
            following = {"until": until, "cursor": body["cursor"], "oldest": oldest}
        return self._page([{"post": view} for view in views], span, following)

    def _page(self, items: list[Item], span: Span, following: Cursor | None) -> Page:
        self.client.meter.add(posts=len(items))
        own = [part(item, "post") for item in items if part(item, "reason").get("$type") != _REPOST]
        records = self._without_hidden(span.cut(_read(items)))
        return Page(records, following, seeds=list(map(_sighting, own)))

    def look_up(self, refs: Sequence[str]) -> list[Sighting]:
        views = objects(self._get("feed.getPosts", uris=list(refs)), "posts")
        self.client.meter.add(posts=len(views))
        return list(map(_sighting, views))

    def thread(self, post: Sighting) -> list[Sighting]:
        try:
            body = self._get("feed.getPostThread", uri=post.ref, depth=_THREAD_DEPTH, parentHeight=0)
        except RefusedError as error:
            if error.code != "NotFound":
                raise
            return []
        views, waiting = [], list(objects(part(body, "thread").get("replies", [])))
        while waiting:
            node = waiting.pop()
            views += [node["post"]] if part(node, "post") else []  # others are blocked or gone
            waiting += objects(node.get("replies", []))
        self.client.meter.add(posts=len(views))
        return list(map(_sighting, views))

    def listed(self, kind: Kind, post: Sighting, cursor: str | None) -> tuple[list[Item], str | None]:
        method = "feed.getRepostedBy" if kind == "reposts" else "feed.getQuotes"
        body = self._get(method, uri=post.ref, cursor=cursor, limit=_PAGE)
        if kind == "reposts":
            items = [
                {**post.item, "reason": {"$type": _REPOST, "by": by}} for by in objects(body, "repostedBy")
            ]
        else:
            items = [{"post": view} for view in objects(body, "posts")]
        self.client.meter.add(posts=len(items))
        return items, str(body["cursor"]) if body.get("cursor") else None

    def records(self, items: Sequence[Item]) -> pl.DataFrame:
        return self._without_hidden(_read(items))

    def _without_hidden(self, records: pl.DataFrame) -> pl.DataFrame:
        """A post names its parent, quote and mentions by id alone, so their labels may need a request."""
        columns = [*records.select("author", *REFERRED_AUTHORS), records["mentions"].explode()]
        people = set(pl.concat(columns).drop_nulls())
        unknown = sorted(person for person in people - self._is_shown.keys() if person.startswith("did:"))
        for batch in batches(unknown, self.batch_size):
            objects(self._get("actor.getProfiles", actors=batch), "profiles")
            self._is_shown |= {person: False for person in batch if person not in self._is_shown}
        hidden = pl.Series([person for person in people if not self._is_shown.get(person)], dtype=pl.String)
        if hidden.is_empty():
            return records

        def is_hidden(person: pl.Expr) -> pl.Expr:
            return person.is_in(hidden.implode()).fill_null(False)

        return records.filter(
            ~is_hidden(pl.col("author")), ~is_hidden(pl.col("repost_of_author"))
        ).with_columns(
            *(
                pl.when(~is_hidden(pl.col(f"{column}_author"))).then(pl.col(column, f"{column}_author"))
                for column in REFERENCES.values()
            ),
            pl.col("mentions").list.filter(~is_hidden(pl.element())),
        )


def _read(items: Sequence[Item]) -> pl.DataFrame:
    """In order of time, so that the rows which tell names do not depend on how the posts were paged."""
    return as_records(sorted(items, key=lambda item: str(part(item, "post").get("indexedAt"))), FEED)


def _sighting(view: Item) -> Sighting:
    uri, record = str(view.get("uri")), part(view, "record")
    return Sighting(
        post_id=uri,
        ref=uri,
        parent=part(record, "reply", "parent").get("uri"),
        day=next((time.date() for time in moments([view.get("indexedAt")])), None),
        counts={kind: number(view, key) for kind, key in _COUNTS.items()},
        is_public=_is_public(part(view, "author")),
        item={"post": view},
    )


def _profiles(body: Item) -> Iterator[Item]:
    """Those that the service vouches for: a post's own record may hold anything."""
    waiting: list[Any] = [body]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            if isinstance(value.get("did"), str) and "handle" in value:
                yield value
            is_view = "author" in value and "uri" in value
            waiting += [inner for key, inner in value.items() if not (is_view and key in ("record", "value"))]


def _is_public(profile: Item) -> bool:
    """This label asks that an account be hidden from those who are not logged in."""
    return all(label.get("val") != "!no-unauthenticated" for label in objects(profile.get("labels") or []))
