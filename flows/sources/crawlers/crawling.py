"""Crawls one `[[crawl]]`: every target in turn, whatever becomes of the others."""

from contextlib import closing
from datetime import date
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from data_contracts.errors import InfluenceError, InputError
from data_contracts.intervals import DAY
from data_contracts.settings import CrawlSettings, RunSettings
from flows import progress
from flows.sources.crawlers import clock
from flows.sources.crawlers.bluesky import Bluesky
from flows.sources.crawlers.client import Client
from flows.sources.crawlers.discourse import Discourse
from flows.sources.crawlers.gaps import gaps_of
from flows.sources.crawlers.github import GitHub
from flows.sources.crawlers.inbox import Inbox, Keep, home_of
from flows.sources.crawlers.mastodon import Mastodon
from flows.sources.crawlers.service import Service
from flows.sources.crawlers.span import Span
from flows.sources.crawlers.target import TargetCrawl
from flows.sources.crawlers.usage import CapReachedError, Meter
from flows.sources.crawlers.x import X
from flows.store.state import Gap

_SERVICES: dict[str, type[Service]] = {
    "mastodon": Mastodon,
    "bluesky": Bluesky,
    "x": X,
    "discourse": Discourse,
    "github": GitHub,
}


class Crawled(NamedTuple):
    # Every gap in the range, old ones too.
    gaps: list[Gap]
    # A message for each target that the service has refused, or has failed to serve.
    refusals: list[str]
    outages: list[str]


def crawl(
    spec: CrawlSettings,
    folder: Path,
    first: date,
    last: date,
    *,
    refetch_from: date,
    run: RunSettings,
    keep: Keep = lambda records: records,
) -> Crawled:
    """Fetch the days from `first` to `last` that `folder` lacks, and those from `refetch_from` on.

    `keep` sees all records before they are written.
    """
    home, asked, today = home_of(spec, folder), Span(first, last), clock.today()
    over = [day for day in asked.days() if day < today]
    stops: dict[TargetCrawl, str | None] = {}
    crawled = Crawled([], [], [])
    with closing(Client(spec.server, run, Meter(home, spec.nightly_cap))) as client:
        service = _SERVICES[spec.service](spec, client)
        inbox = Inbox(home, keep, service.renames)
        if spec.reread_days is not None or service.is_billed:
            refetch_from = today - (spec.reread_days or 0) * DAY
        for name, target in service.targets().items():
            source = f"{spec.service} {urlsplit(spec.server).hostname} {name}"
            job = TargetCrawl(source, name, target, service, inbox, today)
            stops[job] = None
            try:
                job.run(over, refetch_from)
            except CapReachedError as cap:
                stops[job] = str(cap)
                progress.warn(f"{source}: {cap}. The next night goes on.")
            except InfluenceError as fault:
                stops[job] = str(fault)
                faults = crawled.refusals if isinstance(fault, InputError) else crawled.outages
                faults.append(f"{source}: {fault}")
    inbox.file(over, refetch_from)
    for job, stop in stops.items():
        crawled.gaps.extend(gaps_of(job.source, job.ledger, asked, today, stop, inbox.size))
    return crawled
