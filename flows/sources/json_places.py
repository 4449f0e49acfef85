"""Where JSON of no known format keeps its posts, and which of them answer which.

A place is a route of keys, from the top of a document or from the post above. It holds posts if its objects
have an author, a time and a text. All such places are read as one table.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import xxhash

from data_contracts.settings.sources import InputSettings
from flows.sources import columns
from flows.sources.formats import table
from flows.sources.json_sheets import Route, columns_of, json_sheet
from flows.sources.json_trees import Record, dig
from flows.sources.sheets import SAMPLE_ROWS, Sheet
from flows.sources.streams import Source
from flows.sources.tally import Tally

_ESSENTIAL = ("author", "created_at", "text")
_REPLIES = re.compile("(?i)repl|comment|answer|respon|child|kids|message|post|thread")
_POSTS = re.compile(_REPLIES.pattern + "|question|topic|stor|submission|tweet|issue|discussion")
# These look like posts, but are a post's parts or copies of others.
_NOT_POSTS = re.compile(
    "(?i)(?<!pro)file|attach|embed|media|image|link|(?<!r)edit|histor|revision|version|reaction|mention"
    "|pinned|related|suggested|parent|quoted|referenced|include"
)
_PRIVATE = re.compile("(?i)direct_?(?:post|mess)|private|(?:^|[._])dms?$")
_MOST_PLACES = 200


@dataclass
class _Place:
    records: list[Record]
    routes: dict[str, Route]
    # Field to column.
    found: dict[str, str]
    holds_posts: bool
    is_under_post: bool
    # Keeps its ids apart from those of another kind of post.
    prefix: str = ""

    @classmethod
    def of(cls, records: list[Record], settings: InputSettings, is_under_post: bool) -> "_Place":
        routes, sample = columns_of(records)
        found = table.match(list(routes), settings, sample)
        holds_posts = found.keys() >= set(_ESSENTIAL)
        if holds_posts and len(text := routes[found["text"]]) > 1:
            # A wrapper has an id and a time of its own, which are not the post's.
            inner = _objects([record.get(text[0]) for record in records])
            holds_posts = not cls.of(inner, settings, is_under_post).holds_posts
        return cls(records, routes, found, holds_posts, is_under_post)

    def value(self, record: Record, field: str) -> Any:
        return dig(record, *self.routes[self.found[field]]) if field in self.found else None


def posts_sheet(
    path: Source, head: bytes, records: list[Record], settings: InputSettings, tally: Tally
) -> Sheet:
    if rows := _transposed(records[0]):
        return json_sheet(path, head, rows, tally, _transposed)
    places = _survey(records, settings)
    chosen = _choose(places, settings, tally)
    if not chosen:  # the likeliest is the one to explain
        listed = [
            route
            for route in places
            if not route
            or (
                len(route) == 1
                and not _PRIVATE.search(route[0])
                and any(_items(r.get(route[0])) for r in records)
            )
        ]
        likeliest = max(listed, key=lambda route: len(places[route].found))
        chosen = {likeliest: places[likeliest]}
    is_flat = not any(
        _REPLIES.search(key) and isinstance(value, list) for r in records for key, value in r.items()
    )
    if list(chosen) == [()] and is_flat and not _items(records[0]):
        return json_sheet(path, head, records, tally)
    unpack = _Unpacker(chosen)
    return json_sheet(path, head, list(chain.from_iterable(map(unpack, records))), tally, unpack)


def _transposed(document: Record) -> list[Record]:
    """The rows of a table that is saved column by column, as pandas does by default."""
    lists = list(document.values())
    if not lists or not all(type(column) is dict and column.keys() == lists[0].keys() for column in lists):
        return []
    rows = lists[0] if all(map(str.isdecimal, lists[0])) else ()
    return [{name: column[row] for name, column in document.items()} for row in rows]


def _items(value: Any) -> list[Record] | None:
    """A list's objects, or those of an object that lists them by their ids."""
    if (
        type(value) is dict
        and value
        and all(type(v) is dict and re.search("[0-9]", k) for k, v in value.items())
    ):
        value = list(value.values())
    return [item for item in value if type(item) is dict] if type(value) is list else None


def _survey(documents: list[Record], settings: InputSettings) -> dict[Route, _Place]:
    places: dict[Route, _Place] = {}
    waiting: dict[Route, list[Record]] = {(): _objects(documents)}
    under_posts: set[Route] = set()
    while waiting and len(places) < _MOST_PLACES:
        route = next(iter(waiting))
        records = waiting.pop(route)[:SAMPLE_ROWS]
        if route in places:
            places[route].records += records
        else:
            places[route] = _Place.of(records, settings, route in under_posts)
        place = places[route]
        for key, value in chain.from_iterable(record.items() for record in records):
            inner = (key,) if place.holds_posts else (*route, key)
            if (items := _objects([value])) and (_has_list(value) or not place.holds_posts):
                waiting.setdefault(inner, []).extend(items)
                under_posts |= {inner} if place.holds_posts or place.is_under_post else set()
    return places


def _objects(values: Sequence[Any]) -> list[Record]:
    return [item for value in values for item in _items(value) or ([value] if type(value) is dict else [])]


def _has_list(value: Any) -> bool:
    return bool(_items(value)) or (type(value) is dict and any(map(_items, value.values())))


def _choose(places: dict[Route, _Place], settings: InputSettings, tally: Tally) -> dict[Route, _Place]:
    names = {route: ".".join(route) or "." for route in places}
    if named := {route: place for route, place in places.items() if names[route] in settings.posts_in}:
        return named
    candidates = {route: place for route, place in places.items() if place.holds_posts}
    candidates = {r: p for r, p in candidates.items() if not _NOT_POSTS.search(names[r])}
    if private := [route for route in candidates if _PRIVATE.search(names[route])]:
        tally.warn(
            f"What is under {columns.listing([names[r] for r in private])} is private, and is not read."
        )
    candidates = {route: place for route, place in candidates.items() if route not in private}
    outer = [route for route, place in candidates.items() if not place.is_under_post]
    layouts = [candidates[route].found for route in outer]

    def is_clear(route: Route) -> bool:
        if route in outer:
            return len(outer) == 1 or bool(_POSTS.search(names[route]))
        return bool(_REPLIES.search(names[route])) or candidates[route].found in layouts

    if not all(map(is_clear, candidates)):
        listed = [names[route] for route in candidates]
        raise tally.error(
            f"it is unclear where the posts are: {columns.listing(listed)} each hold things with an "
            "author, a time and a text. Name those that are posts under [input], "
            f'as in posts_in = ["{listed[0]}"].'
        )
    for route, place in places.items():
        lacks = [field for field in _ESSENTIAL if field not in place.found]
        if (
            candidates
            and place.is_under_post
            and len(lacks) == 1
            and "text" in place.found
            and _is_replies(route)
        ):
            tally.warn(
                f"What is under {names[route][:60]!r} has no {lacks[0]}, so those replies are not read."
            )
    return candidates


def _is_replies(route: Route) -> bool:
    name = ".".join(route)
    return bool(_REPLIES.search(name)) and not _NOT_POSTS.search(name)


class _Unpacker:
    """From a document to its posts, flat and under the column names of the place that has the most."""

    def __init__(self, places: dict[Route, _Place]) -> None:
        self._places = places
        by_size = sorted(places.values(), key=lambda place: len(place.records))
        self._main = by_size[-1]
        self._is_tree = len(places) > 1 or any(map(_is_replies, self._main.routes.values()))
        usual = {field: field for field in ("post_id", "reply_to")}
        self._names = usual | {field: name for place in by_size for field, name in place.found.items()}
        first, *others = places.values()
        taken = {str(first.value(record, "post_id")) for record in first.records}
        for route, place in zip(list(places)[1:], others, strict=True):
            has_clash = any(str(place.value(record, "post_id")) in taken for record in place.records)
            if place.routes.keys() != first.routes.keys() and (has_clash or "reply_to" not in place.found):
                place.prefix = f"{route[0]}:"

    def __call__(self, document: Any) -> list[Record]:
        return list(self._search(document, (), None, None))

    def _search(
        self, value: Any, route: Route, parent: Record | None, above: _Place | None
    ) -> Iterator[Record]:
        for record in _objects([value]):
            # Replies may first turn up after the part of the file that was surveyed.
            place = self._places.get(route)
            if not place and above and _is_replies(route) and above.value(record, "created_at"):
                place = above
            if place and (post := self._flat(record, place, parent)):
                yield post
                for key, inner in record.items():
                    if type(inner) in (list, dict) and _has_list(inner):
                        yield from self._search(inner, (key,), post, place)
                continue
            # In {"post": {...}, "comments": [...]} the one is what the others answer.
            opener = parent
            for key, inner in sorted(record.items(), key=lambda field: type(field[1]) is not dict):
                posts = list(self._search(inner, (*route, key), opener, above))
                yield from posts
                if posts and (*route, key) in self._places and _items(inner) is None and opener is parent:
                    opener = posts[0]

    def _flat(self, record: Record, place: _Place, parent: Record | None) -> Record:
        names, values = self._names, {field: place.value(record, field) for field in place.found}
        routes = place.routes if place is self._main else {}
        others = {
            name: value for name, route in routes.items() if type(value := dig(record, *route)) is not list
        }
        if not self._is_tree:
            return others | {names[field]: value for field, value in values.items()}
        if (own_id := values.get("post_id")) is None:
            own_id = xxhash.xxh3_64_hexdigest(ascii([values.get(field) for field in _ESSENTIAL]).encode())
        values["post_id"], own_parent = f"{place.prefix}{own_id}", values.get("reply_to")
        if parent and own_parent in (None, "", 0, "0", parent[names["post_id"]]):
            values["reply_to"] = parent[names["post_id"]]
        elif own_parent and place.prefix:
            values["reply_to"] = f"{place.prefix}{own_parent}"
        return others | {names["reply_to"]: None} | {names[field]: value for field, value in values.items()}
