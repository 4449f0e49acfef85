"""Fills a state with outputs: from the cache where their keys are found, otherwise by running jobs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import date

from data_contracts.errors import InfluenceError
from flows.engine.jobs import Job, Planner
from flows.engine.retention import Retention
from flows.engine.runner import Runner
from flows.engine.step import Step
from flows.store.outputs import Output
from flows.store.results import Results

# Hears of the intervals whose outputs will not change any more.
OnFinal = Callable[[Iterable[date]], object]


def build_step(
    step: Step,
    results: Results,
    runner: Runner,
    *,
    force: bool = False,
    on_fault: Callable[[Exception], None] | None = None,
    retention: Retention | None = None,
    on_final: OnFinal = lambda _: None,
) -> int:
    """Returns how many jobs had to run. With `on_fault`, a job that fails does not stop the others."""
    if step.models:
        return _build_chain(step, results, runner, force, retention, on_final)
    planner, due, computed = Planner(step, results), deque[Job](), 0

    def record(job: Job, output: Output) -> None:
        step.record(results, job.unit, output)
        on_final(job.unit.intervals)

    @contextmanager
    def deferring_faults() -> Iterator[None]:
        try:
            yield
        except (InfluenceError, OSError) as fault:
            if on_fault is None:
                raise
            on_fault(fault)

    def jobs_due() -> Iterator[Job]:
        for job in map(planner.require, step.units(results)):
            if output := None if force else planner.cached(job):
                runner.reuse(job, output)
                with deferring_faults():
                    record(job, output)
            else:
                due.append(job)
                yield job

    if step.is_independent:
        for output in runner.run_independent(jobs_due()):
            record(due.popleft(), output)
            computed += 1
        return computed
    for job in jobs_due():
        with deferring_faults():
            record(job, runner.run(job))
    return len(due)


def _build_chain(
    step: Step, results: Results, runner: Runner, force: bool, retention: Retention | None, on_final: OnFinal
) -> int:
    """A job needs the models of the one before. Without them, the chain resumes where it last has some."""
    units, planner = list(step.units(results)), Planner(step, results)
    kept = retention.kept(step, results) if retention else set()
    whole: tuple[int, Output] | None = None
    place = computed = must_be_whole_until = 0
    while place < len(units):
        job = planner.require(units[place])
        output = None if force else planner.cached(job)
        resume = whole[0] + 1 if whole else 0
        is_needed_whole = place < must_be_whole_until or place == len(units) - 1
        if output and (output.is_whole or not is_needed_whole):
            runner.reuse(job, output)
        elif resume < place:
            place, must_be_whole_until, planner = resume, place, Planner(step, results)
            continue
        else:
            output, computed = runner.run(job), computed + 1
        step.record(results, job.unit, output)
        if output.is_whole:
            if retention and whole and (last := units[whole[0]].intervals[-1]) not in kept:
                retention.thin(step, results, last, whole[1])
            on_final(start for unit in units[resume : place + 1] for start in unit.intervals)
            whole = place, output
        place += 1
    return computed


def recall_step(step: Step, results: Results) -> None:
    """Take what the cache has for the step, and run nothing."""
    planner = Planner(step, results)
    for unit in step.units(results):
        job = planner.plan(unit)
        if output := job and planner.cached(job):
            step.record(results, unit, output)


def first_missing(steps: Iterable[Step], results: Results) -> tuple[Step, date] | None:
    for step in steps:
        for unit in step.units(results):
            if unit.intervals[-1] not in results.state.outputs.get(step.name, {}):
                return step, unit.intervals[-1]
    return None
