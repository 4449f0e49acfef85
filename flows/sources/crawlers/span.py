"""Runs of days, and times as services spell them."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time
from itertools import groupby
from typing import Any, NamedTuple

import polars as pl

from data_contracts.intervals import DAY

POST_DAY = pl.col("created_at").dt.date()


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

    def holds(self, text: Any) -> bool:
        return any(self.start <= moment < self.end for moment in moments([text]))

    def cut(self, records: pl.DataFrame) -> pl.DataFrame:
        return records.filter(POST_DAY.is_between(self.first, self.last))

    def is_passed(self, times: Sequence[datetime]) -> bool:
        """Whether a newest-first feed is beyond it. One old post proves nothing: it may be pinned or late."""
        return len(times) > 1 and max(times) < self.start


def spans_of(days: Iterable[date]) -> Iterator[Span]:
    for _, pairs in groupby(enumerate(sorted(days)), lambda pair: pair[1].toordinal() - pair[0]):
        run = [day for _, day in pairs]
        yield Span(run[0], run[-1])


def moments(texts: Iterable[Any]) -> list[datetime]:
    """Those of `texts` that are times."""
    found = []
    for text in texts:
        try:
            moment = datetime.fromisoformat(text)
            found.append(moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC))
        except (TypeError, ValueError, OverflowError):
            continue
    return found


def stamp(moment: datetime, unit: str = "milliseconds") -> str:
    return moment.isoformat(timespec=unit).replace("+00:00", "Z")
