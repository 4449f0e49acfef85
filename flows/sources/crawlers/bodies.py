"""Takes a service's JSON apart, trusting nothing about its shape."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import polars as pl

from data_contracts.errors import TransientError
from data_contracts.tables.snapshot import RECORDS
from flows.sources import records
from flows.sources.formats.json_format import JsonFormat
from flows.sources.tally import LINE, Tally

Item = dict[str, Any]
T = TypeVar("T")


def as_records(items: Sequence[Any], json_format: JsonFormat, site: str | None = None) -> pl.DataFrame:
    """Read a page's items as a file's would be."""
    if not items:
        return RECORDS.empty()
    tally = Tally(f"A page of {json_format.name}")
    chunks = json_format.read([[json.dumps(item).encode() for item in items]], tally)
    read = [RECORDS.conform(records.finish(chunk, tally, site).drop(LINE)) for chunk in chunks]
    tally.refuse_if_many_bad()
    return pl.concat([RECORDS.empty(), *read])


def objects(body: Any, key: str | None = None) -> list[Item]:
    """A page's list. One without it must not pass for an empty page."""
    items = body.get(key) if key and isinstance(body, dict) else body
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise TransientError("The service sent something other than the page that was asked for.")
    return items


def one(body: Any) -> Item:
    return objects([body])[0]


def part(whole: Item, *route: str) -> Item:
    for key in route:
        whole = whole[key] if isinstance(whole.get(key), dict) else {}
    return whole


def number(item: Item, key: str) -> int:
    return item[key] if isinstance(item.get(key), int) else 0


def batches(values: Iterable[T], size: int) -> Iterator[list[T]]:
    listed = list(values)
    return (listed[start : start + size] for start in range(0, len(listed), size))
