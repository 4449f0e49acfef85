"""Runs a service's walks over the days that are wanted, and files what they find by day.

A page is saved before the cursor that follows it, and day files are merged by post id. So a crawl that is
killed at any point fetches at most one page again, and neither loses nor doubles a post.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import UTC, date, datetime
from itertools import groupby
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl

from data_contracts.errors import TransientError
from data_contracts.settings import RunSettings
from data_contracts.settings.crawl import CrawlSettings
from data_contracts.tables.snapshot import RECORDS
from flows import progress
from flows.sources.crawlers import bluesky, mastodon, x
from flows.sources.crawlers.client import Client, RefusedError
from flows.sources.crawlers.ledger import Hole, Ledger, Underway
from flows.sources.crawlers.walks import Span, Walk
from flows.store.files import digest_of, make_folder, parquet_bytes, remove, replace_file
from flows.store.state import Gap

Keep = Callable[[pl.DataFrame], pl.DataFrame]
_SERVICES = {"mastodon": mastodon.walks, "bluesky": bluesky.walks, "x": x.walks}
_DAY = pl.col("created_at").dt.date()


def crawled_files(spec: CrawlSettings, folder: Path) -> list[Path]:
    return sorted(_home(spec, folder).glob("[0-9]*.parquet"))


def crawl(
    spec: CrawlSettings,
    folder: Path,
    first: date,
    last: date,
    *,
    refetch_from: date,
    run: RunSettings,
    keep: Keep = lambda records: records,
) -> list[Gap]:
    """Fetch the days from `first` to `last` that `folder` lacks, and those from `refetch_from` on.

    `keep` sees all records before they are written. Returns every gap in the range, old ones too.
    """
    home = _home(spec, folder)
    ledgers, pages = home / ".ledgers", home / ".pages"
    make_folder(ledgers)
    if not pages.exists():
        _forget_lost_days(home, ledgers)
        make_folder(pages)
    asked, today = Span(first, last).days(), datetime.now(UTC).date()
    over = [day for day in asked if day < today]
    gaps = []
    with closing(Client(spec.server, run)) as client:
        for target, walk in _SERVICES[spec.service](spec, client).items():
            source = f"{spec.service} {urlsplit(spec.server).hostname} {target}"
            path = ledgers / f"{digest_of(target)}.json"
            ledger = Ledger.load(path)
            wanted = {day for day in over if day >= refetch_from or ledger.lacks(day)}
            while ledger.underway or wanted:
                if not ledger.underway:
                    span = next(_runs(sorted(wanted)))
                    ledger.underway = Underway(first=span.first, last=span.last)
                wanted -= set(_finish_walk(walk, ledger, path, pages, keep, source))
            unfinished = Hole(reason="the day is not over", is_final=False)
            holes = {day: hole for day in asked if (hole := ledger.days.get(day, unfinished))}
            gaps += _gaps(source, holes)
    _file_pages(home, pages, over, refetch_from, keep)
    return gaps


def _home(spec: CrawlSettings, folder: Path) -> Path:
    """A server's targets share its day files, so adding a target fetches only that one."""
    server = re.sub(r"[^a-z0-9.]+", "-", urlsplit(spec.url).netloc.lower()) if spec.url else ""
    return folder / f"{spec.service}-{server}".strip("-")


def _finish_walk(walk: Walk, ledger: Ledger, path: Path, pages: Path, keep: Keep, source: str) -> list[date]:
    underway = ledger.underway
    assert underway
    span = Span(underway.first, underway.last)
    is_resumed = bool(underway.cursor)
    visited: set[str] = set()
    while True:
        progress.detail(f"crawling {source}, {span.first} to {span.last}: page {len(visited) + 1}")
        try:
            page = walk(span, underway.cursor)
        except RefusedError as error:
            if not is_resumed or error.status != 400:
                raise
            # The saved cursor has expired.
            is_resumed, underway.cursor = False, {}
            continue
        visited.add(digest_of(underway.cursor))
        records = keep(page.records.filter(_DAY.is_between(span.first, span.last)))
        if records.height:
            _write(records, pages / f"{time.time_ns()}-{path.stem}.parquet")
        for missing in page.shortfalls:
            hole = Hole(reason=missing.reason, is_final=missing.is_final)
            underway.holes |= dict.fromkeys(
                Span(missing.span.first, min(missing.span.last, span.last)).days(), hole
            )
        if page.next is None:
            break
        if digest_of(page.next) in visited:
            ledger.underway = None
            ledger.save(path)
            raise TransientError(f"{source}: the service's pages go round in a circle.")
        underway.cursor = page.next
        ledger.save(path)
    for day in span.days():
        ledger.record(day, underway.holes.get(day))
    ledger.underway = None
    ledger.save(path)
    return span.days()


def _file_pages(home: Path, pages: Path, days: Iterable[date], refetch_from: date, keep: Keep) -> None:
    """Merge the saved pages into the day files. A quiet day gets an empty one."""
    by_day: dict[date, list[Path]] = {day: [] for day in days if not _day_file(home, day).exists()}
    for path in sorted(pages.glob("[0-9]*.parquet")):
        for day in _scan([path]).select(_DAY.unique()).collect().to_series():
            by_day.setdefault(day, []).append(path)
    for day, paths in by_day.items():
        path = _day_file(home, day)
        old = _scan([path] if path.exists() else []).collect()
        new = _scan(paths).filter(_DAY.eq(day)).collect()
        # A settled day only gains posts: new like counts would refit every interval after it.
        both = pl.concat([old, new] if day >= refetch_from else [new, old])
        both = both.sort(pl.col("other_ids").list.len(), maintain_order=True)  # the latest edit wins
        merged = keep(both.unique(["post_id", "is_embedded"], keep="last"))
        merged = merged.sort("created_at", "post_id", "is_embedded")
        if not path.exists() or not merged.equals(old):
            _write(merged, path)
    remove(pages)


def _forget_lost_days(home: Path, ledgers: Path) -> None:
    """A day whose file is gone or unreadable is fetched again."""
    sound = set()
    for path in home.glob("[0-9]*.parquet"):
        try:
            _scan([path]).collect_schema()
            sound.add(path)
        except pl.exceptions.PolarsError:
            remove(path)
    for path in ledgers.glob("[!.]*.json"):
        ledger = Ledger.load(path)
        kept = {day: hole for day, hole in ledger.days.items() if _day_file(home, day) in sound}
        if len(kept) < len(ledger.days):
            ledger.model_copy(update={"days": kept}).save(path)


def _day_file(home: Path, day: date) -> Path:
    return home / f"{day}.parquet"


def _scan(paths: list[Path]) -> pl.LazyFrame:
    return pl.scan_parquet(paths, glob=False) if paths else RECORDS.empty().lazy()


def _write(records: pl.DataFrame, path: Path) -> None:
    replace_file(path, parquet_bytes(RECORDS.conform(records)))


def _runs(days: list[date]) -> Iterator[Span]:
    """Sorted days as unbroken spans."""
    for _, pairs in groupby(enumerate(days), lambda pair: pair[1].toordinal() - pair[0]):
        run = [day for _, day in pairs]
        yield Span(run[0], run[-1])


def _gaps(source: str, holes: dict[date, Hole]) -> list[Gap]:
    return [
        Gap(source=source, first=span.first, last=span.last, reason=reason)
        for reason in dict.fromkeys(hole.reason for hole in holes.values())
        for span in _runs([day for day, hole in holes.items() if hole.reason == reason])
    ]
