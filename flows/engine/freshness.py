"""Tells, without running anything, which of a state's outputs are still what a run would make."""

from datetime import date
from typing import Literal

from data_contracts.results import Results
from flows.engine.catalogue import INTAKE, STEPS
from flows.engine.jobs import plan_job

Freshness = Literal["fresh", "stale", "missing"]


def due_intake(results: Results) -> list[str]:
    """What a run would first fetch, read or change in the archive."""
    return [unit.name for step in INTAKE for unit in step.units(results)]


def assess(results: Results) -> dict[str, dict[date, Freshness]]:
    """For each step and interval. An output is stale as soon as anything that it was made from is."""
    state = results.state
    fresh = Results(results.root, state.model_copy(update={"outputs": {}}))
    found: dict[str, dict[date, Freshness]] = {}
    for step in STEPS:
        for unit in step.units(fresh):
            held, job = state.outputs.get(step.name, {}).get(unit.intervals[-1]), plan_job(step, unit, fresh)
            freshness: Freshness = "stale" if held else "missing"
            if held and job and held.key == job.key and held.is_intact(results.root):
                step.record(fresh, unit, held)
                freshness = "fresh"
            found.setdefault(step.name, {}).update(dict.fromkeys(unit.intervals, freshness))
    return found
