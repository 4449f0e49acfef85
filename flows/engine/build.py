"""Fills a state with outputs: from the cache where their keys are found, otherwise by running jobs."""

from collections.abc import Iterable
from datetime import date

from data_contracts.results import Results
from flows.engine.jobs import Job, blocks_of, plan_job, run_job
from flows.engine.runner import Runner
from flows.engine.step import Step


def build_step(step: Step, results: Results, runner: Runner, *, force: bool = False) -> int:
    """Returns how many jobs had to run."""
    due: list[Job] = []
    computed = 0
    for block in blocks_of(step, results.state):
        job = plan_job(step, block, results)
        assert job is not None, f"{step.name} ran before its inputs"
        output = None if force else job.cached()
        computed += output is None
        if output is None and step.is_independent:
            due.append(job)
        else:
            results.add(block[-1], output or run_job(job))
    for job, output in zip(due, runner.run_independent(due), strict=True):
        results.add(job.intervals[-1], output)
    return computed


def recall_step(step: Step, results: Results) -> None:
    """Take what the cache has for the step, and run nothing."""
    for block in blocks_of(step, results.state):
        job = plan_job(step, block, results)
        if output := job and job.cached():
            results.add(block[-1], output)


def first_missing(steps: Iterable[Step], results: Results) -> tuple[Step, date] | None:
    for step in steps:
        for block in blocks_of(step, results.state):
            if block[-1] not in results.state.outputs.get(step.name, {}):
                return step, block[-1]
    return None
