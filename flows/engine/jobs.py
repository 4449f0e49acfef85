"""A job is one step over one unit, with its inputs found and its key worked out."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from data_contracts.errors import ContractError
from flows import progress
from flows.engine.step import CURRENT, PREVIOUS, Files, Spread, Step, Unit, Work
from flows.store.files import digest_of
from flows.store.outputs import Draft, Output, file_name, find_output
from flows.store.results import Results


@dataclass(frozen=True)
class Job:
    """Holds paths and no tables, so that it can travel to another process."""

    step: Step
    key: str | None
    root: Path
    settings: Any
    unit: Unit
    partial: tuple[date, ...]
    files: Files
    # How many of the state's intervals come after its own.
    age: int
    sizes: dict[date, int]

    @property
    def label(self) -> str:
        return f"{self.step.name} {self.unit.name}"

    def cached(self) -> Output | None:
        return find_output(self.root, self.step.name, self.key) if self.key else None


def plan_job(step: Step, unit: Unit, results: Results) -> Job | None:
    """The job, or None while one of its inputs is missing."""
    state, block = results.state, unit.intervals
    position = state.intervals.index(block[0]) if block else len(state.intervals)
    files: Files = {}
    for reads in step.reads(state.settings):
        table, earlier = reads.table, state.intervals[max(0, position - reads.lookback) : position]
        own = () if table in step.writes else block
        wanted: dict[date | str, date] = {}
        if table.per_interval:
            wanted = {start: start for start in (*earlier, *own)}
        else:
            wanted |= {CURRENT: own[-1]} if own else {}
            wanted |= {PREVIOUS: earlier[-1]} if earlier else {}
        for at, start in wanted.items():
            if (file := results.find(table, start)) is None:
                return None
            files[table.name, at] = file
    files |= unit.files or {}
    partial = tuple(start for start in state.partial if step.needs_partial and start <= block[-1])
    inputs = [f"{name} {at} {file.digest}" for (name, at), file in files.items()]
    inputs += [] if unit.facts is None else [unit.facts]
    settings = step.settings(state.settings)
    key = digest_of([step.name, step.version, settings, block, partial, inputs]) if step.is_cached else None
    age = len(state.intervals) - position - len(block)
    sizes = {start: state.post_counts[start] for start in block}
    return Job(step, key, results.root, settings, unit, partial, files, age, sizes)


def run_job(job: Job, spread: Spread = map) -> Output:
    progress.detail(job.label)
    step, starts = job.step, job.unit.intervals
    expected = {file_name(t, start) for t in step.writes for start in (starts if t.per_interval else [None])}
    with Draft(job.root, step.name) as draft:
        step.function(
            Work(job.settings, starts, job.partial, job.files, draft, job.unit.given, spread, job.sizes)
        )
        if expected and (unmatched := expected ^ draft.digests.keys()):
            raise ContractError(f"{job.label} did not write what it declares: {sorted(unmatched)}")
        return draft.commit(job.key)
