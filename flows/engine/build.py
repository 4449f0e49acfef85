"""Fills a state with outputs: from the cache where their keys are found, otherwise by running jobs."""

from collections.abc import Callable, Iterable
from datetime import date

from data_contracts.errors import InfluenceError
from flows.engine.jobs import Job, Planner
from flows.engine.retention import Retention
from flows.engine.runner import Runner
from flows.engine.step import Step
from flows.store.outputs import Output
from flows.store.results import Results


def build_step(
    step: Step,
    results: Results,
    runner: Runner,
    *,
    force: bool = False,
    on_fault: Callable[[Exception], None] | None = None,
    retention: Retention | None = None,
) -> int:
    """Returns how many jobs had to run. With `on_fault`, a job that fails does not stop the others."""
    if step.models:
        return _build_chain(step, results, runner, force, retention)
    planner, due, computed = Planner(step, results), list[Job](), 0
    for unit in step.units(results):
        job = planner.require(unit)
        output = None if force else job.cached()
        computed += output is None
        if output:
            runner.reuse(job, output)
        elif step.is_independent:
            due.append(job)
            continue
        try:
            step.record(results, unit, output or runner.run(job))
        except (InfluenceError, OSError) as fault:
            if on_fault is None:
                raise
            on_fault(fault)
    for job, output in zip(due, runner.run_independent(due), strict=True):
        step.record(results, job.unit, output)
    return computed


def _build_chain(
    step: Step, results: Results, runner: Runner, force: bool, retention: Retention | None
) -> int:
    """A job needs the models of the one before. Without them, the chain resumes where it last has some."""
    units, planner = list(step.units(results)), Planner(step, results)
    kept = retention.kept(step, results) if retention else set()
    whole: tuple[int, Output] | None = None
    place = computed = must_be_whole_until = 0
    while place < len(units):
        job = planner.require(units[place])
        output = None if force else job.cached()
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
            whole = place, output
        place += 1
    return computed


def recall_step(step: Step, results: Results) -> None:
    """Take what the cache has for the step, and run nothing."""
    planner = Planner(step, results)
    for unit in step.units(results):
        job = planner.plan(unit)
        if output := job and job.cached():
            step.record(results, unit, output)


def first_missing(steps: Iterable[Step], results: Results) -> tuple[Step, date] | None:
    for step in steps:
        for unit in step.units(results):
            if unit.intervals[-1] not in results.state.outputs.get(step.name, {}):
                return step, unit.intervals[-1]
    return None
