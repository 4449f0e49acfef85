"""Fills a state with outputs: from the cache where their keys are found, otherwise by running jobs."""

from collections.abc import Callable, Iterable
from datetime import date

from data_contracts.errors import InfluenceError
from flows.engine.jobs import Job, plan_job
from flows.engine.runner import Runner
from flows.engine.step import Step
from flows.store.results import Results


def build_step(
    step: Step,
    results: Results,
    runner: Runner,
    *,
    force: bool = False,
    on_fault: Callable[[Exception], None] | None = None,
) -> int:
    """Returns how many jobs had to run. With `on_fault`, a job that fails does not stop the others."""
    due: list[Job] = []
    computed = 0
    for unit in step.units(results):
        job = plan_job(step, unit, results)
        assert job is not None, f"{step.name} ran before its inputs"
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


def recall_step(step: Step, results: Results) -> None:
    """Take what the cache has for the step, and run nothing."""
    for unit in step.units(results):
        job = plan_job(step, unit, results)
        if output := job and job.cached():
            step.record(results, unit, output)


def first_missing(steps: Iterable[Step], results: Results) -> tuple[Step, date] | None:
    for step in steps:
        for unit in step.units(results):
            if unit.intervals[-1] not in results.state.outputs.get(step.name, {}):
                return step, unit.intervals[-1]
    return None
