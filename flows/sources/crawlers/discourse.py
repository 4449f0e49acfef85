"""Discourse: all the posts of a forum that are not in a restricted category."""

import re

import polars as pl

from data_contracts.errors import InputError
from data_contracts.settings import CrawlSettings
from flows.sources.crawlers.bodies import Item, number, objects, one, part
from flows.sources.crawlers.client import Client, RefusedError, host_variable
from flows.sources.crawlers.parents import Parents
from flows.sources.crawlers.service import Cursor, Page, Service, Shortfall, Target, unavailable
from flows.sources.crawlers.span import POST_DAY, Span, moments
from flows.sources.formats.discourse import FORMAT, of_forum

# Older versions list only what they may show of this many ids, so their empty page is not the end.
_WINDOW = 50


class Discourse(Service):
    def __init__(self, spec: CrawlSettings, client: Client) -> None:
        super().__init__(spec, client)
        self._parents = Parents(FORMAT, self._parent, spec.server)
        self._open_categories: dict[int, bool] = {0: False}  # only messages have none
        self._denied_topics: set[str] = set()

    def targets(self) -> dict[str, Target]:
        return {"posts": Target(self._walk)}

    def take_secrets(self) -> None:
        variables = [host_variable(f"DISCOURSE_{name}", self.spec.server) for name in ("KEY", "USERNAME")]
        key, user = map(self.client.secret, variables)
        self.client.secrets.discard(user or "")  # a name is public
        self.client.headers = {"Api-Key": key} | ({"Api-Username": user} if user else {}) if key else {}
        self.client.access_hint = f"Put an API key in {variables[0]}, and its user's name in {variables[1]}."

    def _walk(self, span: Span, cursor: Cursor) -> Page:
        """Newest first."""
        before = cursor.get("before")
        posts = objects(self.client.get("/posts.json", {"before": before}).body, "latest_posts")
        self.client.meter.add(posts=len(posts))
        if not posts and not before:
            return unavailable(span, "the forum lists no recent posts")
        ids = [number(post, "id") for post in posts]
        top = before or max(ids)
        lowest = min([top, *ids])
        has_no_window = cursor.get("has_no_window") or top - lowest >= _WINDOW
        if lowest == top:
            lowest = 0 if has_no_window else top - _WINDOW + 1
        is_over = lowest <= 1 or span.is_passed(moments(post.get("created_at") for post in posts))

        following = None if is_over else {"before": lowest, "has_no_window": has_no_window}
        records = self._read(list(filter(self._is_open, posts)), span)
        unanswered = records.filter(pl.col("reply_to").is_in(list(self._denied_topics)))
        reason = "the forum does not show who opened a topic; the key may lack the scope"
        shortfalls = [Shortfall(Span(day, day), reason) for day in unanswered.select(POST_DAY).to_series()]
        return Page(of_forum(records, self.spec.server), following, shortfalls)

    def _read(self, posts: list[Item], span: Span) -> pl.DataFrame:
        for post in posts:
            if number(user := part(post, "reply_to_user"), "id") > 0:  # which spares a request
                parent = f"{post.get('topic_id')}/{post.get('reply_to_post_number')}"
                self._parents.authors.setdefault(parent, (str(user["id"]), user.get("username"), False))
        return self._parents.read(posts, span)

    def _is_open(self, post: Item) -> bool:
        """A key also shows what only some groups may read."""
        if not self.client.headers:
            return True
        category = number(post, "category_id")
        if category not in self._open_categories:
            body = one(self.client.get(f"/c/{category}/show.json").body)
            if not isinstance(is_restricted := part(body, "category").get("read_restricted"), bool):
                raise InputError(f"The forum does not say whether category {category} is restricted.")
            self._open_categories[category] = not is_restricted
        return self._open_categories[category]

    def _parent(self, post_id: str) -> Item | None:
        if not re.fullmatch("[0-9]+/[0-9]+", post_id):
            return None
        try:
            reply = self.client.find(f"/posts/by_number/{post_id}.json")
        except RefusedError as error:
            if error.status != 403:
                raise
            reply = None  # a hidden post, unless it opens a topic that is listed
            self._denied_topics |= {post_id} if post_id.endswith("/1") else set()
        self.client.meter.add(posts=bool(reply))
        return one(reply.body) if reply else None
