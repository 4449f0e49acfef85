"""Fetches who answered a post: its whole thread, and the reposts and quotes of every post in that.

Each list is checked against the count that the service itself gives, since none says when it is cut.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Literal, NamedTuple, Protocol

import polars as pl

from data_contracts.errors import TransientError
from flows.sources.crawlers.bodies import Item
from flows.sources.crawlers.ledger import Counts
from flows.store.files import digest_of

Kind = Literal["replies", "reposts", "quotes"]


class Sighting(NamedTuple):
    """A post as the service shows it now. `ref` and `parent` are the ids that its requests take."""

    post_id: str
    ref: str
    parent: str | None
    day: date | None
    counts: Mapping[Kind, int]
    is_public: bool
    item: Item


class AudienceSource(Protocol):
    batch_size: int

    def look_up(self, refs: Sequence[str]) -> list[Sighting]:
        """Those of up to `batch_size` posts that are still there."""

    def thread(self, post: Sighting) -> list[Sighting]:
        """As many of the replies below it as one request gives."""

    def listed(self, kind: Kind, post: Sighting, cursor: str | None) -> tuple[list[Item], str | None]:
        """A page of its reposts or quotes, and the next cursor."""

    def records(self, items: Sequence[Item]) -> pl.DataFrame:
        """Those of the items that may be stored."""


class Audience(NamedTuple):
    source: AudienceSource
    kinds: tuple[Kind, ...]

    def is_drawn_by(self, post: Sighting) -> bool:
        return any(post.counts[kind] for kind in self.kinds)


def audience_of(source: AudienceSource, *, replies: bool, reposts: bool) -> Audience | None:
    wanted: dict[Kind, bool] = {"replies": replies, "reposts": reposts, "quotes": reposts}
    kinds = tuple(kind for kind in wanted if wanted[kind])
    return Audience(source, kinds) if kinds else None


class Gathering:
    """The audiences of some posts. One that lies in another's thread costs no second request.

    `settled` holds the lists that were fetched before. One that came whole is fetched again only if its
    count has moved.
    """

    def __init__(self, audience: Audience, settled: Counts) -> None:
        self._source, self._kinds = audience
        self._settled, self._fetched = settled, Counts()
        self._replies: dict[str | None, dict[str, Sighting]] = defaultdict(dict)
        self._asked: set[str] = set()
        self.items: list[Item] = []

    def visit(self, seed: Sighting) -> tuple[Counts, date | None]:
        """Returns the counts in its thread, and the day of the latest post."""
        counts, days = Counts(), []
        for post in self._thread(seed):
            days += [post.day] if post.day else []
            for kind in self._kinds:
                if post.counts[kind] and (post.is_public or kind == "replies"):
                    key = f"{kind} {digest_of(post.ref)[:16]}"
                    came = len(self._replies[post.ref]) if kind == "replies" else self._list(kind, post, key)
                    counts[key] = post.counts[kind], came
        return counts, max(days, default=None)

    def _thread(self, seed: Sighting) -> Iterator[Sighting]:
        waiting, met = [seed], {seed.ref}
        while waiting:
            post = waiting.pop()
            is_short = len(self._replies[post.ref]) < post.counts["replies"]
            if is_short and "replies" in self._kinds and post.ref not in self._asked:
                for reply in self._source.thread(post):
                    self._replies[reply.parent][reply.ref] = reply
                    self.items.append(reply.item)
                self._asked.add(post.ref)
            yield post
            waiting += [reply for ref, reply in self._replies[post.ref].items() if ref not in met]
            met.update(self._replies[post.ref])

    def _list(self, kind: Kind, post: Sighting, key: str) -> int:
        counted, came = self._settled.get(key, (0, 0))
        if key in self._fetched:
            return self._fetched[key][1]
        if came >= counted == post.counts[kind]:
            return came
        came, cursor, used = 0, None, set[str | None]()
        while cursor not in used:
            used.add(cursor)
            items, following = self._source.listed(kind, post, cursor)
            self.items += items
            came += len(items)
            if following in (None, cursor):
                self._fetched[key] = post.counts[kind], came
                return came
            cursor = following
        raise TransientError("The service's pages go round in a circle.")
