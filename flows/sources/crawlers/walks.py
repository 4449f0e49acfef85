"""What a service provides: for each target a walk, which gives one page for each cursor."""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, time
from typing import Any, NamedTuple

import polars as pl

from data_contracts.errors import TransientError
from data_contracts.intervals import DAY
from data_contracts.tables.snapshot import RECORDS
from flows.sources import records
from flows.sources.formats.json_format import JsonFormat
from flows.sources.tally import LINE, Tally
from flows.sources.times import iso

# Whatever a walk needs to go on, as JSON. It is empty at the start, and never holds a secret.
Cursor = dict[str, Any]


class Span(NamedTuple):
    """Whole UTC days, both included."""

    first: date
    last: date

    @property
    def start(self) -> datetime:
        return datetime.combine(self.first, time(), UTC)

    @property
    def end(self) -> datetime:
        return datetime.combine(self.last + DAY, time(), UTC)

    def days(self) -> list[date]:
        return [self.first + offset * DAY for offset in range((self.last - self.first).days + 1)]


class Shortfall(NamedTuple):
    """Days that the service cannot supply in full. Unless `is_final`, later runs ask again."""

    span: Span
    reason: str
    is_final: bool = True


class Page(NamedTuple):
    records: pl.DataFrame
    next: Cursor | None
    shortfalls: Sequence[Shortfall] = ()


Walk = Callable[[Span, Cursor], Page]


def as_records(items: Sequence[Any], json_format: JsonFormat, site: str | None = None) -> pl.DataFrame:
    """Read a page's items as a file's would be."""
    tally = Tally(f"A page of {json_format.name}")
    chunks = json_format.read([[json.dumps(item).encode() for item in items]], tally)
    read = [RECORDS.conform(records.finish(chunk, tally, site).drop(LINE)) for chunk in chunks]
    tally.refuse_if_many_bad()
    return pl.concat([RECORDS.empty(), *read])


def objects(body: Any, key: str | None = None) -> list[dict[str, Any]]:
    """A page's list. One without it must not pass for an empty page."""
    items = body.get(key) if key and isinstance(body, dict) else body
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise TransientError("The service sent something other than the page that was asked for.")
    return items


def moments(texts: Iterable[Any]) -> list[datetime]:
    """Those of `texts` that are times."""
    spelt = pl.Series([text for text in texts if isinstance(text, str)], dtype=pl.String)
    return spelt.to_frame().select(iso(pl.first())).to_series().drop_nulls().to_list()


def has_passed(span: Span, times: Sequence[datetime]) -> bool:
    """Whether a newest-first feed is beyond `span`. One old post proves nothing: it may be pinned or late."""
    return len(times) > 1 and max(times) < span.start


def stamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def unavailable(span: Span, reason: str) -> Page:
    return Page(RECORDS.empty(), None, [Shortfall(span, reason, is_final=False)])
