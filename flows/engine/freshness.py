"""Tells, without running anything, which of a state's outputs are still what a run would make."""

from datetime import date
from typing import Literal

from data_contracts.results import Results
from data_contracts.state import State
from data_contracts.store import Store
from flows.engine.catalogue import STEPS
from flows.engine.jobs import blocks_of, plan_job
from flows.stages.snapshot import ingest, partitions

Freshness = Literal["fresh", "stale", "missing"]


def changed_sources(store: Store, state: State) -> list[str]:
    changed = [
        str(path) for path in ingest.source_files(store, state) if not ingest.is_current(store, state, path)
    ]
    follows = state.follows
    if not follows or follows.key != ingest.follows_key(store, state) or not follows.is_intact(store.outputs):
        changed.append(state.follows_file or "follows")
    return changed


def assess(store: Store, state: State) -> dict[str, dict[date, Freshness]]:
    """For each step and interval. An output is stale as soon as anything that it was made from is."""
    if not state.intervals:
        return {}
    fresh = Results(store.outputs, state.model_copy(update={"outputs": {}}))
    keys = partitions.partition_keys(store.outputs, state)
    stale = set(partitions.stale_partitions(store.outputs, state, keys))
    for start, output in state.outputs.get(partitions.STEP, {}).items():
        if start in keys and start not in stale:
            fresh.add(start, output)
    for step in STEPS:
        for block in blocks_of(step, state):
            held, job = state.outputs.get(step.name, {}).get(block[-1]), plan_job(step, block, fresh)
            if held and job and held.key == job.key and held.is_intact(store.outputs):
                fresh.add(block[-1], held)

    def judge(step: str, last: date) -> Freshness:
        if last in fresh.state.outputs.get(step, {}):
            return "fresh"
        return "stale" if last in state.outputs.get(step, {}) else "missing"

    return {partitions.STEP: {start: judge(partitions.STEP, start) for start in state.intervals}} | {
        step.name: {start: judge(step.name, block[-1]) for block in blocks_of(step, state) for start in block}
        for step in STEPS
    }
