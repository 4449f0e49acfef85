"""A job is one step over one unit, with its inputs found and its key worked out."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from data_contracts.errors import ContractError
from data_contracts.table import Table
from flows import progress
from flows.engine.interpreter import return_memory
from flows.engine.step import CURRENT, PREVIOUS, Files, Reads, Spread, Step, Unit, Work
from flows.store.files import digest_of
from flows.store.outputs import Draft, Output, StoredFile, file_name, find_output, stood_for
from flows.store.results import Results

_Input = tuple[tuple[str, date | str], StoredFile]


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


class Planner:
    """Finds the inputs and keys of a step's jobs, which must be asked for in order.

    It remembers the files that it has found, since in a long chain each is an input of hundreds of jobs.
    """

    def __init__(self, step: Step, results: Results) -> None:
        self.step, self.results = step, results
        self._settings = step.settings(results.settings)
        self._reads = list(step.reads(results.settings))
        self._names = list(map(str, results.intervals))
        self._places = {start: place for place, start in enumerate(results.intervals)}
        self._lines = defaultdict[Table, list[_Input | None]](list)

    def plan(self, unit: Unit) -> Job | None:
        """The job, or None while one of its inputs is missing."""
        step, state, block = self.step, self.results.state, unit.intervals
        position = self._places[block[0]] if block else len(state.intervals)
        every = [*self._reads, *unit.reads]
        found = [each for reads in every for each in self._inputs(reads, position, block)]
        if None in found:
            return None
        files: Files = dict(found) | (unit.files or {})  # type: ignore[arg-type]
        partial = tuple(start for start in state.partial if step.needs_partial and start <= block[-1])
        lookback = max((reads.lookback for reads in every if reads.table.per_interval), default=0)
        earlier = self._names[max(0, position - lookback) : position]
        inputs = [earlier, list(unit.files or ()), [file.digest for file in files.values()]]
        key = digest_of([step.name, step.version, self._settings, block, partial, inputs, unit.facts])
        age = len(state.intervals) - position - len(block)
        sizes = {start: state.post_counts[start] for start in block}
        return Job(
            step,
            key if step.is_cached else None,
            self.results.root,
            self._settings,
            unit,
            partial,
            files,
            age,
            sizes,
        )

    def require(self, unit: Unit) -> Job:
        job = self.plan(unit)
        assert job is not None, f"{self.step.name} ran before its inputs"
        return job

    def cached(self, job: Job) -> Output | None:
        return (
            (self._packed.get(job.key) or find_output(job.root, job.step.name, job.key)) if job.key else None
        )

    @cached_property
    def _packed(self) -> dict[str, Output]:
        packs = (pack for pack in self.results.state.packs.values() if pack.output.step == self.step.name)
        intact = (pack for pack in packs if pack.output.is_intact(self.results.root))
        return {member.key: member for pack in intact for member in pack.members.values()}

    def _inputs(self, reads: Reads, position: int, block: tuple[date, ...]) -> list[_Input | None]:
        table, starts = reads.table, self.results.intervals
        own = () if table in self.step.writes else block
        if not table.per_interval:
            current = [self._input(table, CURRENT, own[-1])] if own else []
            return current + (
                [self._input(table, PREVIOUS, starts[position - 1])] if position and reads.lookback else []
            )
        line, stop = self._lines[table], position + len(own)
        line.extend(self._input(table, start, start) for start in starts[len(line) : stop])
        return line[max(0, position - reads.lookback) : stop]

    def _input(self, table: Table, at: date | str, start: date) -> _Input | None:
        file = self.results.locate(table, start)
        return ((table.name, at), file) if file else None


def run_job(job: Job, spread: Spread = map) -> Output:
    progress.detail(job.label)
    step, starts = job.step, job.unit.intervals
    expected = {file_name(t, start) for t in step.writes for start in (starts if t.per_interval else [None])}
    with Draft(job.root, step.name) as draft:
        step.function(
            Work(job.settings, starts, job.partial, job.files, draft, job.unit.given, spread, job.sizes)
        )
        written = {each for name in draft.digests for each in stood_for(name, starts)}
        if expected and (unmatched := expected ^ written):
            raise ContractError(f"{job.label} did not write what it declares: {sorted(unmatched)}")
        output = draft.commit(job.key)
    return_memory(sum(job.sizes.values()))
    return output
