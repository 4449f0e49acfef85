"""One pass through the stages, which ends in a publication or in a recorded failure."""

import time
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import partial
from itertools import groupby

import polars as pl

from data_contracts.errors import BusyError, InfluenceError, InputError
from data_contracts.intervals import DURATIONS
from data_contracts.tables.topics import TOKENS
from flows import STAGES, progress
from flows.engine.build import OnFinal, build_step, first_missing, recall_step
from flows.engine.jobs import Job
from flows.engine.packing import pack_outputs
from flows.engine.retention import Retention
from flows.engine.runner import Runner
from flows.engine.scheduling import building, start_processes
from flows.engine.step import Step
from flows.pipeline.request import Request
from flows.pipeline.status import assess, due_intake, missing_message
from flows.stages import topics, ttim
from flows.stages.catalogue import INTAKE, STEPS, steps_needed
from flows.stages.snapshot import crawl, follows, merge
from flows.stages.snapshot.layout import lay_out, recount
from flows.stages.snapshot.sources import missing_sources
from flows.store.outputs import Output
from flows.store.results import Results
from flows.store.state import Asked, Failure, State
from flows.store.store import Store


def advance(store: Store, state: State, request: Request, runner: Runner) -> None:
    """Carry out `state`, as planned for the request, under the writer's lock."""
    with runner.connected():
        _advance(store, state, request, runner)


def _advance(store: Store, state: State, request: Request, runner: Runner) -> None:
    base, published = store.remembered(), store.published()
    if state.joint_until == date.max or request.command == "backfill":
        state.intake.recount_from = (request.command == "backfill" and request.since) or date.min
    recount(state)
    if (reusable := _all_outputs(store, state, published, request)) is not None:
        for job, output in reusable:
            runner.reuse(job, output)
        _tell_changes(state)
        progress.info("Nothing has changed: every stage is cached.")
        return
    wanted = [step for step in STEPS if request.stage in (None, step.stage)]
    needed = steps_needed(STEPS if request.stage == STAGES[-1] else wanted, state.settings)
    state.outputs, state.versions = {}, {step.name: step.version for step in STEPS}
    results, started = Results(store.outputs, state), time.perf_counter()
    if request.since and state.until and request.command == "backfill":
        asked = pl.date_range(request.since, state.until, DURATIONS[state.settings.interval], eager=True)
        start_processes(runner, results.root, len(asked) - len(published.intervals if published else ()))
    try:
        _take_in(store, results, request, runner)
    except Exception as error:  # what was asked for may be the fault, so it is not remembered
        _record_failure(store, base, STAGES[0], None, error)
        raise
    if published:
        _tell_of_upgrade(published, state, needed)
    # Readers elsewhere may be using the published run, until the one after this.
    in_use = [
        *filter(None, [published]),
        *(view.state for view in Results.held if view.root == store.outputs),
    ]
    retention = Retention(in_use)

    def build(step: Step, view: Results, on_final: OnFinal) -> int:
        if step is topics.STEP:
            topics.anchor_topics(view, published)
        force = request.force and step in wanted
        return build_step(step, view, runner, force=force, retention=retention, on_final=on_final)

    is_fit_due = not published or state.intervals != published.intervals or any(state.intake.changes.values())
    ahead = _load_jax if is_fit_due and ttim.STEP in needed and not state.settings.run.dask else None
    new_fits = len(set(state.blocks).difference(published.blocks if published else ()))
    try:
        with building(needed, results, runner, build, ahead, new_fits) as built:
            for stage, steps in groupby(needed, lambda step: step.stage):
                count = sum(map(built, steps))
                store.save_pending(state)
                outcome = f"{count} computed" if count else "cached"
                progress.info(f"{stage}: {outcome} ({time.perf_counter() - started:.1f} s)")
                started = time.perf_counter()
    except Exception as error:
        step, interval = first_missing(needed, results) or (needed[-1], None)
        _record_failure(store, state, step.name, interval, error)
        raise
    for step in STEPS:
        if step not in needed:
            recall_step(step, results)
    if missing := first_missing(STEPS, results):
        store.save_pending(state)
        progress.info(
            f"Not published yet: {missing[0].stage} is due. `influence stage evaluation` finishes the run."
        )
    else:
        runner.with_retries(partial(pack_outputs, STEPS, results), "packing")
        state.finished_at = datetime.now(UTC)
        store.publish(state)
        runner.with_retries(partial(_write_report, store, results), "the report")
        store.clear_pending()
        with suppress(BusyError), store.guarding_outputs(seconds=0):  # else an evaluation is at work
            store.delete_unreferenced(*in_use)
    if fault := crawl.fault_of(state.intake):
        raise fault


def discard_intake(store: Store) -> None:
    """Readings are copies of the sources as they are, forgotten people included."""
    store.discard(*(f"outputs/{step.name}" for step in INTAKE if step is not follows.STEP))


def _all_outputs(
    store: Store, state: State, published: State | None, request: Request
) -> list[tuple[Job, Output]] | None:
    """Every job with its published output, if the request would change nothing."""
    if request.force or not published or store.pending() or not store.has_report() or missing_sources(state):
        return None
    results = Results(store.outputs, state)
    compared = (*Asked.model_fields, "anchor", "archive", "counted")
    if any(getattr(state, name) != getattr(published, name) for name in compared) or due_intake(results):
        return None
    found = [fresh for _, _, fresh in assess(results)]
    return list(filter(None, found)) if all(found) else None


def _tell_changes(state: State) -> None:
    added, changed, removed = (state.intake.changes[kind] for kind in ("added", "changed", "removed"))
    progress.info(f"Posts: {added:,} added, {changed:,} changed, {removed:,} removed.")


def _tell_of_upgrade(published: State, state: State, steps: list[Step]) -> None:
    changed = [step.name for step in steps if published.versions.get(step.name, step.version) != step.version]
    if 0 in published.post_counts.values() and 0 not in state.post_counts.values():
        changed.insert(0, "the intervals (those without posts are left out)")
    if changed:
        progress.warn(
            f"This release has changed {' and '.join(changed)}. That and what depends on it are computed "
            "again, so earlier results may move."
        )


def _take_in(store: Store, results: Results, request: Request, runner: Runner) -> None:
    """Bring the archive up to date, and lay out the intervals.

    One source's fault fails the run only after the others are archived: by tomorrow they may be overwritten.
    A crawl's fault is a gap, and does not hold up the fit.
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
    may_defer = not state.intake.has_inputs
    try:
        for step in INTAKE:
            build_step(
                step, results, runner, on_fault=defer if may_defer and step is not merge.STEP else None
            )
    finally:
        discard_intake(store)
    _tell_changes(state)
    try:
        if faults:
            raise faults[0]
        lay_out(state)
    except InputError as error:  # a crawl's fault may be why there are no posts
        if fault := crawl.fault_of(state.intake):
            raise (InputError if faults else type(fault))(f"{fault}\n{error}") from error
        raise
    store.save_pending(state)
    state.archive = state.archive.model_copy(update={"asked": state.asked()})
    store.archive.commit(state.archive)


def _load_jax(results: Results) -> None:
    """A quarter of a small night. It goes on beside the earlier steps, once they have their libraries."""
    results.locate(TOKENS)
    import jax  # noqa: F401


def _write_report(store: Store, results: Results) -> None:
    from flows.report import write_report

    progress.detail("writing the report")
    write_report(results, store.report)


def _record_failure(store: Store, state: State, step: str, interval: date | None, error: Exception) -> None:
    message = str(error) if isinstance(error, InfluenceError) else f"{type(error).__name__}: {error}"
    failure = Failure(step=step, interval=interval, message=message, at=datetime.now(UTC))
    with suppress(OSError):  # a full disk must not hide the error that it caused
        store.save_pending(state.model_copy(update={"failure": failure}))
