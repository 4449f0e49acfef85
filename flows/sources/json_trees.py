"""Posts at any depth of a JSON document: in an API's page, under their chat, or under one another."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any

Record = dict[str, Any]
Test = Callable[[Record], bool]


def objects(documents: Sequence[Any], passed_over: Collection[str] = ()) -> Iterator[Record]:
    """Every object, the shallowest first."""
    level = list(documents)
    while level:
        yield from (value for value in level if isinstance(value, dict))
        level = [inner for value in level for inner in _inside(value, passed_over)]


def _inside(value: Any, passed_over: Collection[str]) -> list[Any]:
    if isinstance(value, dict):
        value = [inner for key, inner in value.items() if key not in passed_over]
    return [inner for inner in value if isinstance(inner, dict | list)] if isinstance(value, list) else []


@lru_cache(4096)
def is_nest(key: str) -> bool:
    """Whether a post may hold its replies under this key."""
    return bool(re.search("(?i)replies|comment|review|answers|event|timeline|child|kids", key))


def find(
    document: Any, is_post: Test, is_reply: Test, passed_over: Collection[str]
) -> list[tuple[Record, Record]]:
    """Each post, with the fields of the objects around it, of which the nearest win.

    Within a post only its nests are searched, so its files and link previews are never taken for posts.
    """
    found = []

    def search(value: Any, around: Record, test: Test) -> None:
        if type(value) is list:
            for item in value:
                search(item, around, test)
        elif type(value) is not dict:
            return
        elif test(value):
            found.append((value, around))
            for key in filter(is_nest, value):
                search(value[key], around | value, is_reply)
        else:
            search(_inside(value, passed_over), around | value, test)

    search(document, {}, is_post)
    return found


def dig(value: Any, *keys: str) -> Any:
    """The field at that route, or None."""
    for key in keys:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value
