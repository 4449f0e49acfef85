"""One pass through the stages, which ends in a publication or in a recorded failure."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import partial

from data_contracts.errors import InfluenceError, InputError
from data_contracts.results import Results
from data_contracts.state import ASKED, Failure, State
from data_contracts.store import Store
from flows import STAGES, progress
from flows.engine.anchor import anchor_topics
from flows.engine.build import build_step, first_missing, recall_step
from flows.engine.catalogue import INTAKE, STEPS, steps_needed
from flows.engine.freshness import assess, due_intake
from flows.engine.jobs import with_retries
from flows.engine.request import Request
from flows.engine.runner import Runner
from flows.engine.status import missing_message
from flows.stages.snapshot import follows, merge
from flows.stages.snapshot.layout import lay_out
from flows.stages.snapshot.sources import missing_sources


def is_up_to_date(store: Store, state: State, request: Request) -> bool:
    """Whether carrying out `state`, as planned for the request, would change nothing."""
    base, results = store.published(), Results(store.outputs, state)
    if request.force or not base or store.pending() or not store.report.exists() or missing_sources(state):
        return False
    return (
        all(getattr(state, name) == getattr(base, name) for name in (*ASKED, "anchor", "archive"))
        and not due_intake(results)
        and all(set(step.values()) == {"fresh"} for step in assess(results).values())
    )


def tell_changes(state: State) -> None:
    progress.say(
        "Posts: {added:,} added, {changed:,} changed, {removed:,} removed.".format(**state.intake.changes)
    )


def discard_intake(store: Store) -> None:
    """Readings are copies of the sources as they are, forgotten people included."""
    for step in INTAKE:
        if step is not follows.STEP:
            shutil.rmtree(store.outputs / step.name, ignore_errors=True)


def advance(store: Store, state: State, request: Request, runner: Runner) -> None:
    """Carry out `state`, as planned for the request, under the writer's lock."""
    base, published = store.remembered(), store.published()
    wanted = [step for step in STEPS if request.stage in (None, step.stage)]
    needed = steps_needed(STEPS if request.stage == STAGES[-1] else wanted, state.settings)
    state.outputs, is_taken_in = {}, False
    results = Results(store.outputs, state)

    def build_stage(stage: str) -> int:
        nonlocal is_taken_in
        if not is_taken_in:
            _take_in(store, results, request, runner)
            is_taken_in = True
        count = 0
        for step in needed:
            if step.stage == stage:
                anchor_topics(step, results, published)
                count += build_step(step, results, runner, force=request.force and step in wanted)
        return count

    try:
        for stage in STAGES:
            if any(step.stage == stage for step in needed):
                _run_stage(stage, partial(build_stage, stage), runner)
                store.save_pending(state)
    except Exception as error:
        if is_taken_in:
            step, interval = first_missing(needed, results) or (needed[-1], None)
            _record_failure(store, state, step.name, interval, error)
        else:  # what was asked for may be the fault, so it is not remembered
            _record_failure(store, base, STAGES[0], None, error)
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


def _run_stage(stage: str, build: Callable[[], int], runner: Runner) -> None:
    started = time.perf_counter()
    count = runner.run_stage(stage, build)
    outcome = f"{count} computed" if count else "cached"
    progress.say(f"{stage}: {outcome} ({time.perf_counter() - started:.1f} s)")


def _take_in(store: Store, results: Results, request: Request, runner: Runner) -> None:
    """Bring the archive up to date, and lay out the intervals.

    One source's fault fails the run only after the others are archived: by tomorrow they may be overwritten.
    """
    state, faults = results.state, list[Exception]()

    def defer(fault: Exception) -> None:
        faults.append(fault)
        state.intake.has_faults = True

    if missing := missing_sources(state):
        if request.command == "nightly":
            faults.append(InputError(missing_message(missing)))
        elif state.intake.reads_sources:
            progress.warn(missing_message(missing))
    may_defer = not state.intake.has_inputs and not state.intake.is_restart
    try:
        for step in INTAKE:
            build_step(
                step, results, runner, on_fault=defer if may_defer and step is not merge.STEP else None
            )
    finally:
        discard_intake(store)
    tell_changes(state)
    if faults:
        raise faults[0]
    lay_out(state)
    store.save_pending(state)
    state.archive = state.archive.model_copy(
        update={"asked": state.model_dump(mode="json", include={*ASKED, "follows", "crawl_since"})}
    )
    store.archive.commit(state.archive)


def _write_report(store: Store, results: Results) -> None:
    from flows.report import write_report

    progress.detail("writing the report")
    with_retries(partial(write_report, results, store.report), results.settings.run, "the report")


def _record_failure(store: Store, state: State, step: str, interval: date | None, error: Exception) -> None:
    message = str(error) if isinstance(error, InfluenceError) else f"{type(error).__name__}: {error}"
    failure = Failure(step=step, interval=interval, message=message, at=datetime.now(UTC))
    with suppress(OSError):  # a full disk must not hide the error that it caused
        store.save_pending(state.model_copy(update={"failure": failure}))
