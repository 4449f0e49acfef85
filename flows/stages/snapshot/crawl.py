"""Fetches each `[[crawl]]`'s days into the inbox, where they are read like any file."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import NamedTuple

from data_contracts.errors import InfluenceError, InputError, OutageError
from data_contracts.settings import CrawlSettings, RunSettings
from flows.archive.erasure import without_forgotten
from flows.engine.step import Step, Unit, Work
from flows.stages.snapshot.sources import store_of
from flows.store.forgotten import Forgotten
from flows.store.outputs import Output
from flows.store.results import Results
from flows.store.state import Gap, Intake


class _Crawl(NamedTuple):
    spec: CrawlSettings
    inbox: Path
    first: date
    last: date
    refetch_from: date
    forgotten: Forgotten


def _units(results: Results) -> Iterator[Unit]:
    state, store = results.state, store_of(results)
    if state.crawl_since and state.intake.crawl_until:
        days = state.crawl_since, state.intake.crawl_until, state.intake.refetch_from
        for spec in state.settings.crawl:
            yield Unit(spec.service, given=_Crawl(spec, store.inbox, *days, store.forgotten()))


def run(work: Work[RunSettings]) -> None:
    from flows.sources.crawlers.crawling import crawl

    spec, inbox, first, last, refetch_from, forgotten = work.given
    keep = partial(without_forgotten, forgotten=forgotten)
    found = crawl(spec, inbox, first, last, refetch_from=refetch_from, run=work.settings, keep=keep)
    work.note(gaps=[gap.model_dump() for gap in found.gaps], refusals=found.refusals, outages=found.outages)


def _record(results: Results, _: Unit, output: Output) -> None:
    results.state.gaps += [Gap(**gap) for gap in output.notes["gaps"]]
    results.state.intake.refusals += output.notes["refusals"]
    results.state.intake.outages += output.notes["outages"]


def fault_of(intake: Intake) -> InfluenceError | None:
    """One error for all the targets that stopped early."""
    message = "\n".join([*intake.refusals, *intake.outages])
    return (InputError if intake.refusals else OutageError)(message) if message else None


STEP = Step(
    name="crawl",
    stage="snapshot",
    version=1,
    function=run,
    settings=lambda settings: settings.run,
    units=_units,
    record=_record,
    is_cached=False,
)
