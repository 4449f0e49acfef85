"""Turns what a target's ledger lacks into gaps."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date

from flows.sources.crawlers.ledger import Ledger, Watch
from flows.sources.crawlers.span import Span, spans_of
from flows.store.state import Gap

# Every busy post has a few answers from closed or blocked accounts, which are counted but never shown.
_SLIGHT_SHARE = 0.1


def gaps_of(
    source: str, ledger: Ledger, asked: Span, today: date, stop: str | None, size: Callable[[Span], int]
) -> list[Gap]:
    """`stop` is why the target's crawl ended early, if it did. `size` counts the posts of some days."""
    days: dict[tuple[str, bool], set[date]] = defaultdict(set)
    for day in asked.days():
        if day >= today:
            days["the day is not over", False].add(day)
        elif stop and ledger.lacks(day):
            days[stop, False].add(day)
        elif hole := ledger.days[day]:
            days[hole.reason, hole.is_slight].add(day)
    if stop:
        overdue = [watch for watch in ledger.watches.values() if watch.due and watch.due <= today]
        for is_revisit in (True, False):
            starts = [watch.day for watch in overdue if bool(watch.moved) == is_revisit]
            if starts:
                days[stop, is_revisit].update(Span(max(asked.first, min(starts)), asked.last).days())
        days[stop, True] -= days[stop, False]
    gaps = [
        Gap(source=source, first=span.first, last=span.last, reason=reason, is_slight=is_slight)
        for (reason, is_slight), some in days.items()
        for span in spans_of(some)
    ]
    return gaps + list(_withheld(source, ledger, asked, size))


def _reach(watch: Watch, kind: str, asked: Span) -> Span:
    """The days of what a post's list lacks. A repost takes its post's time."""
    last = watch.day if kind == "reposts" else watch.counted or asked.last
    return Span(max(asked.first, watch.day), min(asked.last, last))


def _withheld(source: str, ledger: Ledger, asked: Span, size: Callable[[Span], int]) -> Iterator[Gap]:
    for kind in ("replies", "reposts", "quotes"):
        lacking = {
            key: (_reach(watch, kind, asked), counted - came)
            for watch in ledger.watches.values()
            for key, (counted, came) in watch.short_counts().items()
            if key.startswith(kind)
        }
        reaches = {reach for reach, _ in lacking.values()}
        for span in spans_of({day for reach in reaches for day in reach.days()}):
            missing = sum(
                count
                for reach, count in lacking.values()
                if span.first <= reach.first <= reach.last <= span.last
            )
            yield Gap(
                source=source,
                first=span.first,
                last=span.last,
                reason=f"the service counts {missing:,} more {kind} than it shows",
                is_slight=missing <= _SLIGHT_SHARE * size(span),
            )
