"""The crawl of one target: its walks over the days that are wanted, and then its visits that are due."""

from collections.abc import Iterable
from datetime import date

import polars as pl

from data_contracts.errors import InfluenceError, TransientError
from data_contracts.tables.snapshot import IS_POST
from flows import progress
from flows.sources.crawlers.audience import Audience, Gathering, Sighting
from flows.sources.crawlers.bodies import batches
from flows.sources.crawlers.client import RefusedError
from flows.sources.crawlers.inbox import Inbox
from flows.sources.crawlers.ledger import Counts, Hole, Ledger, Underway, Watch
from flows.sources.crawlers.service import Service, Target
from flows.sources.crawlers.span import POST_DAY, Span, spans_of
from flows.store.files import digest_of

# A ledger is written whole, so a large one is saved after one more step for each so many watches.
_WATCHES_A_STEP = 2000
# One post that the service chokes on must not block the rest. So many in a row are an outage.
_FAULTS_IN_A_ROW = 3


class TargetCrawl:
    def __init__(
        self, source: str, name: str, target: Target, service: Service, inbox: Inbox, today: date
    ) -> None:
        self.source, self._target, self._service, self._inbox = source, target, service, inbox
        self._today, self._meter = today, service.client.meter
        self._path = inbox.ledger_path(name)
        self._unsaved_steps = 0
        self.ledger = Ledger.load(self._path)
        if target.audience:
            self.ledger.take_up_audience()

    def run(self, days: Iterable[date], refetch_from: date) -> None:
        ledger = self.ledger
        wanted = {day for day in days if day >= refetch_from or ledger.lacks(day)}
        try:
            self._service.take_secrets()
            while ledger.underway or wanted:
                if not ledger.underway:
                    first, last = next(spans_of(wanted))
                    # Day by day, what the cap leaves undone is a gap of those days alone.
                    ledger.underway = Underway(first=first, last=first if self._service.is_billed else last)
                wanted -= set(self._finish_walk(ledger.underway))
            if self._target.audience:
                self._visit_all(self._target.audience)
        finally:
            self._save()

    def _finish_walk(self, underway: Underway) -> list[date]:
        span = Span(underway.first, underway.last)
        may_restart = bool(underway.cursor) and not self._service.is_billed
        visited: set[str] = set()
        while True:
            progress.detail(f"crawling {self.source}, {span.first} to {span.last}: page {len(visited) + 1}")
            self._meter.room()
            try:
                page = self._target.walk(span, underway.cursor)
            except RefusedError as error:
                if not may_restart or error.status != 400:
                    raise
                may_restart, underway.cursor = False, {}  # the saved cursor has expired
                continue
            visited.add(digest_of(underway.cursor))
            records = page.records if self._target.is_lasting else span.cut(page.records)
            self._watch(page.seeds, self._inbox.add(records))
            for missing in page.shortfalls:
                hole = Hole(reason=missing.reason, is_final=missing.is_final)
                days = Span(missing.span.first, min(missing.span.last, span.last)).days()
                underway.holes |= dict.fromkeys(days, hole)
            if page.next is None:
                break
            if digest_of(page.next) in visited:
                self.ledger.underway = None
                raise TransientError("The service's pages go round in a circle.")
            underway.cursor = page.next
            self._step()
        for day in span.days():
            self.ledger.record(day, underway.holes.get(day))
        self.ledger.underway = None
        self._step()
        return span.days()

    def _watch(self, seeds: Iterable[Sighting], kept: pl.DataFrame) -> None:
        if not (audience := self._target.audience):
            return
        days = dict(kept.filter(IS_POST).select("post_id", POST_DAY).iter_rows())
        for seed in seeds:
            if day := days.get(seed.post_id):
                watch = self.ledger.watches.setdefault(seed.post_id, Watch(ref=seed.ref, day=day, due=day))
                if audience.is_drawn_by(seed):
                    watch.due = self._today
                else:
                    self._note_visit(seed.post_id, {}, None)

    def _visit_all(self, audience: Audience) -> None:
        watches = self.ledger.watches
        settled = {key: pair for watch in watches.values() for key, pair in watch.counts.items()}
        due = [key for key, watch in watches.items() if watch.due and watch.due <= self._today]
        # Oldest first, so that a thread comes before the replies in it. Those that keep failing go last.
        due.sort(key=lambda key: (watches[key].faults, watches[key].day, watches[key].ref))
        faults, in_a_row = list[InfluenceError](), 0
        for batch in batches(due, audience.source.batch_size):
            progress.detail(f"crawling {self.source}: the audience of {watches[batch[0]].day}")
            self._meter.room()
            seeds = {seed.ref: seed for seed in audience.source.look_up([watches[key].ref for key in batch])}
            gathering = Gathering(audience, settled)
            visits: dict[str, tuple[Counts, date | None]] = {}
            try:
                for key in batch:
                    seed = seeds.get(watches[key].ref)
                    if not seed or not seed.is_public:
                        watches[key].due = None
                        self._retire(key)
                        continue
                    if visits:  # a first one always goes ahead, or a small cap would be spent on look-ups
                        self._meter.room()
                    try:
                        visits[key], in_a_row = gathering.visit(seed), 0
                    except InfluenceError as fault:
                        faults.append(fault)
                        watches[key].faults += 1
                        if (in_a_row := in_a_row + 1) == _FAULTS_IN_A_ROW:
                            raise
            finally:
                self._inbox.add(audience.source.records(gathering.items))
                for key, (counts, latest_post) in visits.items():
                    settled |= counts
                    self._note_visit(key, counts, latest_post)
            self._step()
        if faults:
            raise faults[0]

    def _note_visit(self, key: str, counts: Counts, latest_post: date | None) -> None:
        watch = self.ledger.watches[key]
        watch.note_visit(self._today, counts, latest_post, self._service.spec.revisit_days)
        if watch.due is None and not self._target.is_lasting:
            self._retire(key)

    def _retire(self, key: str) -> None:
        """Only what is missing needs remembering."""
        watch = self.ledger.watches[key]
        watch.counts = watch.short_counts()
        if not watch.counts:
            del self.ledger.watches[key]

    def _step(self) -> None:
        self._unsaved_steps += 1
        if self._unsaved_steps > len(self.ledger.watches) // _WATCHES_A_STEP:
            self._save()

    def _save(self) -> None:
        self._meter.save()
        self._inbox.save()
        self.ledger.save(self._path)
        self._unsaved_steps = 0
