"""One pass through the stages, which ends in a publication or in a recorded failure."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from data_contracts.errors import InfluenceError
from data_contracts.intervals import DAY
from data_contracts.results import Results
from data_contracts.state import Failure, State
from data_contracts.store import Store
from flows import STAGES, progress
from flows.engine.anchor import anchor_topics
from flows.engine.build import build_step, first_missing, recall_step
from flows.engine.catalogue import STEPS, steps_needed
from flows.engine.freshness import assess, changed_sources
from flows.engine.jobs import with_retries
from flows.engine.request import Request, plan_state
from flows.engine.runner import Runner
from flows.stages.snapshot import ingest, partitions
from flows.stages.snapshot.forgotten import scrub_records


def is_up_to_date(store: Store, request: Request) -> bool:
    """Whether the request would change nothing."""
    base = store.remembered()
    state = plan_state(base, request)
    if request.force or state.settings.crawl or not base.intervals or store.pending():
        return False
    asked = ("sources", "follows_file", "config", "flags", "since", "until", "joint_until", "anchor")
    return (
        all(getattr(state, name) == getattr(base, name) for name in asked)
        and not (request.command == "run" and request.inputs and _holds_more_than_its_sources(store, base))
        and store.report.exists()
        and not changed_sources(store, base)
        and all(set(step.values()) == {"fresh"} for step in assess(store, base).values())
    )


def _holds_more_than_its_sources(store: Store, state: State) -> bool:
    files = set(map(str, ingest.source_files(store, state)))
    return any(name not in files or batch.notes["outlived"] for name, batch in state.batches.items())


def advance(store: Store, request: Request, runner: Runner) -> None:
    """Carry out the request, under the writer's lock."""
    base, published = store.remembered(), store.published()
    state = plan_state(base, request)
    wanted = [step for step in STEPS if request.stage in (None, step.stage)]
    needed = steps_needed(STEPS if request.stage == STAGES[-1] else wanted, state.settings)

    def run_stage(stage: str, build: Callable[[], int]) -> None:
        started = time.perf_counter()
        count = runner.run_stage(stage, build)
        store.save_pending(state)
        outcome = f"{count} computed" if count else "cached"
        progress.say(f"{stage}: {outcome} ({time.perf_counter() - started:.1f} s)")

    def build_stage(stage: str) -> int:
        count = 0
        for step in needed:
            if step.stage == stage:
                anchor_topics(step, results, published)
                count += build_step(step, results, runner, force=request.force and step in wanted)
        return count

    try:
        run_stage("snapshot", partial(_snapshot, store, state, request))
    except Exception as error:
        # What was asked for may be the fault, so it is not remembered.
        _record_failure(store, base, Failure(step="snapshot", interval=None, **_facts(error)))
        raise
    results = Results(store.outputs, state)
    try:
        for stage in STAGES:
            if any(step.stage == stage for step in needed):
                run_stage(stage, partial(build_stage, stage))
    except Exception as error:
        step, interval = first_missing(needed, results) or (needed[-1], None)
        _record_failure(store, state, Failure(step=step.name, interval=interval, **_facts(error)))
        raise
    for step in STEPS:
        if step not in needed:
            recall_step(step, results)
    if missing := first_missing(STEPS, results):
        store.save_pending(state)
        progress.say(
            f"Not published yet: {missing[0].stage} is due. `influence stage evaluation` finishes the run."
        )
    else:
        state.finished_at = datetime.now(UTC)
        store.publish(state)
        _write_report(store, results)
        store.clear_pending()


def _write_report(store: Store, results: Results) -> None:
    from flows.report import write_report

    progress.detail("writing the report")
    with_retries(partial(write_report, results, store.report), results.settings.run, "the report")


def _snapshot(store: Store, state: State, request: Request) -> int:
    if state.crawl_since and request.command != "stage":
        _crawl(store, state, request)

    def read() -> None:
        ingest.ingest(store, state)
        partitions.lay_out(store.outputs, state)

    with_retries(read, state.settings.run, "reading")
    force = request.force and request.stage == "snapshot"
    write = partial(partitions.write_partitions, store.outputs, state, force=force)
    return with_retries(write, state.settings.run, "snapshot")


def _crawl(store: Store, state: State, request: Request) -> None:
    """Fetch up to yesterday, closed interval or not: some services soon forget."""
    from flows.sources.crawlers import crawl

    assert state.crawl_since
    yesterday, run = request.today - DAY, state.settings.run
    last = min(yesterday, max(request.until, state.last_day or request.until) if request.until else yesterday)
    keep = partial(scrub_records, forgotten=store.forgotten())
    refetch_from = request.today - run.reread_days * DAY
    state.gaps = [
        gap
        for spec in state.settings.crawl
        for gap in crawl(
            spec, store.inbox, state.crawl_since, last, refetch_from=refetch_from, run=run, keep=keep
        )
    ]


def _facts(error: Exception) -> dict:
    message = str(error) if isinstance(error, InfluenceError) else f"{type(error).__name__}: {error}"
    return {"message": message, "at": datetime.now(UTC)}


def _record_failure(store: Store, state: State, failure: Failure) -> None:
    with suppress(OSError):  # a full disk must not hide the error that it caused
        store.save_pending(state.model_copy(update={"failure": failure}))
