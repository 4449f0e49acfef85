"""Mastodon: hashtag timelines, accounts' statuses and threads, and the audience of each."""

from collections.abc import Sequence
from datetime import date
from functools import cached_property, partial
from urllib.parse import quote

import polars as pl

from data_contracts.intervals import DAY
from data_contracts.tables.snapshot import IS_POST
from flows.sources.crawlers.audience import Kind, Sighting, audience_of
from flows.sources.crawlers.bodies import Item, as_records, batches, number, objects, one, part
from flows.sources.crawlers.client import GONE, RefusedError, Reply, host_variable
from flows.sources.crawlers.service import Cursor, Page, Service, Shortfall, Target, unavailable
from flows.sources.crawlers.span import Span, moments
from flows.sources.formats.mastodon import FORMAT

_PAGE, _PAGE_OF_ACCOUNTS = 40, 80
_COUNTS: dict[Kind, str] = {"replies": "replies_count", "reposts": "reblogs_count", "quotes": "quotes_count"}


class Mastodon(Service):
    batch_size = 20
    _takes_batches = True
    # The posts that a gathering began with, which the replies in it refer to.
    _looked_up: Sequence[Item] = ()

    def targets(self) -> dict[str, Target]:
        spec = self.spec
        audience = audience_of(self, replies=spec.replies, reposts=spec.wants_reposts)
        of_thread = audience_of(self, replies=True, reposts=spec.wants_reposts)
        tags = [tag.strip().lstrip("#").lower() for tag in spec.hashtags]
        names = [name.strip().lstrip("@") for name in spec.accounts]
        return {
            **{f"#{tag}": Target(partial(self._hashtag, tag), audience) for tag in tags},
            **{f"@{name}": Target(partial(self._account, name), audience) for name in names},
            **{f"thread {ref}": Target(partial(self._root, ref), of_thread, True) for ref in spec.threads},
        }

    def take_secrets(self) -> None:
        variable = host_variable("MASTODON_TOKEN", self.spec.server)
        self.client.token = self.client.secret(variable)
        self.client.access_hint = f"Put a valid access token in {variable}."

    def _hashtag(self, tag: str, span: Span, cursor: Cursor) -> Page:
        page, oldest = self._timeline(f"/api/v1/timelines/tag/{quote(tag, safe='')}", span, cursor)
        if page.next is not None:
            return page
        if oldest is None:
            return unavailable(span, "the timeline is empty; the server may have switched it off")
        # Servers discard old posts from elsewhere, so the days before a timeline's end are unknown.
        unknown = Shortfall(
            Span(span.first, oldest - DAY), "the server's timeline does not reach back so far"
        )
        return page._replace(shortfalls=[unknown])

    def _account(self, name: str, span: Span, cursor: Cursor) -> Page:
        try:
            if "is_remote" not in cursor:
                account = one(self.client.get("/api/v1/accounts/lookup", {"acct": name}).body)
                cursor = {
                    **cursor,
                    "account": account.get("id"),
                    "is_remote": "@" in str(account.get("acct")),
                }
            path = f"/api/v1/accounts/{quote(str(cursor['account']), safe='')}/statuses"
            page, _ = self._timeline(path, span, cursor)
        except RefusedError as error:
            if error.status not in GONE:
                raise
            return unavailable(span, "the server does not know this account")
        remote = Shortfall(
            span, "the server holds only part of an account from elsewhere; crawl that one's own"
        )
        return page._replace(next=page.next and cursor | page.next, shortfalls=[remote] * cursor["is_remote"])

    def _root(self, ref: str, span: Span, _: Cursor) -> Page:
        if not (reply := self._of_status(ref)):
            return unavailable(span, "the server does not know this status")
        root = one(reply.body)
        # Below a post that is not stored, no visit would fetch the replies.
        context = (
            self._of_status(ref, "/context") if root.get("in_reply_to_id") or not _is_public(root) else None
        )
        others = objects(context.body, "ancestors") + objects(context.body, "descendants") if context else []
        self.client.meter.add(posts=1 + len(others))
        seeds = [root] if _is_public(root) else objects(context.body, "descendants") if context else []
        return Page(self.records([root, *others]), None, seeds=list(map(_sighting, seeds)))

    def _timeline(self, path: str, span: Span, cursor: Cursor) -> tuple[Page, date | None]:
        """A page, and the oldest day seen so far."""
        reply = self.client.get(path, {"limit": _PAGE, "max_id": cursor.get("max_id")})
        statuses = objects(reply.body)
        self.client.meter.add(posts=len(statuses))
        times = moments(status.get("created_at") for status in statuses)
        oldest = min((time.date() for time in times + moments([cursor.get("oldest")])), default=None)
        max_id = None if span.is_passed(times) else reply.next_query.get("max_id")
        following = {"max_id": max_id, "oldest": oldest and oldest.isoformat()} if max_id else None
        wanted = [status for status in statuses if span.holds(status.get("created_at"))]
        seeds = [_sighting(status) for status in wanted if not status.get("reblog")]
        return Page(self.records(wanted, statuses), following, seeds=seeds), oldest

    def _of_status(self, ref: str, route: str = "", query: Item | None = None) -> Reply | None:
        return self.client.find(f"/api/v1/statuses/{quote(ref, safe='')}{route}", query)

    def _statuses(self, refs: Sequence[str]) -> list[Item]:
        """Batches came with Mastodon 4.3, and its kin may answer them with nothing. Only a 404 means gone."""
        found = []
        try:
            if self._takes_batches:
                found = objects(self.client.get("/api/v1/statuses", {"id[]": list(refs)}).body)
        except RefusedError:
            self._takes_batches = False
        rest = sorted(set(refs) - {str(status.get("id")) for status in found})
        found += [one(reply.body) for ref in rest if (reply := self._of_status(ref))]
        self.client.meter.add(posts=len(found))
        return found

    def look_up(self, refs: Sequence[str]) -> list[Sighting]:
        self._looked_up = self._statuses(refs)
        return list(map(_sighting, self._looked_up))

    def thread(self, post: Sighting) -> list[Sighting]:
        context = self._of_status(post.ref, "/context")
        replies = objects(context.body, "descendants") if context else []
        self.client.meter.add(posts=len(replies))
        return list(map(_sighting, replies))

    def listed(self, kind: Kind, post: Sighting, cursor: str | None) -> tuple[list[Item], str | None]:
        route, limit = ("/reblogged_by", _PAGE_OF_ACCOUNTS) if kind == "reposts" else ("/quotes", _PAGE)
        try:
            reply = self._of_status(post.ref, route, {"limit": limit, "max_id": cursor})
        except RefusedError as error:
            if kind == "reposts" or error.status not in (401, 403, 422):
                raise
            reply = None  # quotes are listed only for some tokens, and their count shows the gap
        items = objects(reply.body) if reply else []
        self.client.meter.add(posts=len(items))
        if kind == "reposts":
            boost = {"reblog": post.item, "created_at": post.item.get("created_at"), "visibility": "public"}
            items = [{**boost, "account": account} for account in items]
        return items, reply.next_query.get("max_id") if reply else None

    def records(self, items: Sequence[Item], at_hand: Sequence[Item] = ()) -> pl.DataFrame:
        """A reply names its parent by an id of this server, so the parent is read along with it."""
        public = [_without_hidden_quote(item) for item in items if _is_public(item)]
        known = {str(status.get("id")): status for status in (*self._looked_up, *at_hand, *items)}
        wanted = {str(status["in_reply_to_id"]) for status in public if status.get("in_reply_to_id")}
        wanted -= {str(status.get("id")) for status in public}
        for batch in batches(sorted(wanted - known.keys()), self.batch_size):
            known |= {str(status.get("id")): status for status in self._statuses(batch)}
        parents = [{**known[ref], "quote": None} for ref in sorted(wanted & known.keys())]
        self._note_domain(public)
        is_parent = IS_POST & pl.col("post_id").is_in([str(parent.get("uri")) for parent in parents])
        return as_records([*public, *parents], FORMAT).filter(~is_parent)

    def _note_domain(self, statuses: list[Item]) -> None:
        """The reader names local people by their profile's host, but other servers know them by this."""
        for status in statuses:
            mentions = objects(status.get("mentions") or [])
            for account in (part(status, "account"), part(status, "reblog", "account"), *mentions):
                host = "".join(str(account.get("url")).split("/")[2:3])
                if host and "@" not in str(account.get("acct")) and self._domain not in (None, host):
                    self.renames[f"@{host}"] = f"@{self._domain}"

    @cached_property
    def _domain(self) -> str | None:
        for path, key in (("/api/v2/instance", "domain"), ("/api/v1/instance", "uri")):
            if (reply := self.client.find(path)) and isinstance(domain := one(reply.body).get(key), str):
                return domain.rpartition("://")[2].strip("/") or None
        return None


def _sighting(status: Item) -> Sighting:
    return Sighting(
        post_id=str(status.get("uri")),
        ref=str(status.get("id")),
        parent=str(status.get("in_reply_to_id")),
        day=next((time.date() for time in moments([status.get("created_at")])), None),
        counts={kind: number(status, key) for kind, key in _COUNTS.items()},
        is_public=_is_public(status),
        item=status,
    )


def _is_public(status: Item) -> bool:
    original = part(status, "reblog")
    return status.get("visibility") == "public" and (not original or _is_public(original))


def _without_hidden_quote(status: Item) -> Item:
    quoted = part(status, "quote", "quoted_status")
    return {**status, "quote": None} if quoted and not _is_public(quoted) else status
