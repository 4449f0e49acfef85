"""Tells, without running anything, which of a state's outputs are still what a run would make."""

from collections.abc import Iterator
from typing import NamedTuple

from flows.engine.jobs import Job, plan_job
from flows.engine.step import Step, Unit
from flows.stages.catalogue import INTAKE, STEPS
from flows.store.outputs import Output
from flows.store.results import Results


class Checked(NamedTuple):
    step: Step
    unit: Unit
    is_held: bool
    fresh: tuple[Job, Output] | None


def due_intake(results: Results) -> list[str]:
    """What a run would first fetch, read or change in the archive."""
    return [unit.name for step in INTAKE for unit in step.units(results)]


def assess(results: Results) -> Iterator[Checked]:
    """An output is stale as soon as anything that it was made from is."""
    state = results.state
    fresh = Results(results.root, state.model_copy(update={"outputs": {}}))
    for step in STEPS:
        for unit in step.units(fresh):
            held, job = state.outputs.get(step.name, {}).get(unit.intervals[-1]), plan_job(step, unit, fresh)
            if held and job and held.key == job.key and held.is_intact(results.root):
                step.record(fresh, unit, held)
                yield Checked(step, unit, True, (job, held))
            else:
                yield Checked(step, unit, held is not None, None)
