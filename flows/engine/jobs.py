"""A job is one step over one group of intervals, with its inputs found and its key worked out."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from pkgutil import resolve_name
from typing import TypeVar

from platformdirs import user_cache_path

from data_contracts.errors import ContractError, is_transient
from data_contracts.outputs import Draft, Output, digest_of, file_name, find_output
from data_contracts.results import Results
from data_contracts.settings import RunSettings, Settings
from data_contracts.tables.snapshot import FOLLOWS
from data_contracts.tables.topics import TOPIC_WORDS, TOPICS
from flows import progress
from flows.engine.step import ANCHOR, CURRENT, PREVIOUS, Files, Step, Unit, Work

T = TypeVar("T")
Block = tuple[date, ...]


@dataclass(frozen=True)
class Job:
    """Holds paths and no data, so that it can travel to another process."""

    step: str
    function: str
    key: str | None
    root: Path
    settings: Settings
    unit: Unit
    partial: Block
    files: Files
    expected: frozenset[str]

    @property
    def label(self) -> str:
        return f"{self.step} {self.unit.name}"

    def cached(self) -> Output | None:
        return find_output(self.root, self.step, self.key) if self.key else None


def plan_job(step: Step, unit: Unit, results: Results) -> Job | None:
    """The job, or None while one of its inputs is missing."""
    state, settings, block = results.state, results.settings, unit.intervals
    position = state.intervals.index(block[0]) if block else 0
    files: Files = {}
    for reads in step.reads(settings):
        table, earlier = reads.table, state.intervals[max(0, position - reads.lookback) : position]
        own = () if table in step.writes else block
        wanted: dict[date | str, date] = {}
        if table.per_interval:
            wanted = {start: start for start in (*earlier, *own)}
        else:
            wanted |= {CURRENT: own[-1]} if own else {}
            wanted |= {PREVIOUS: earlier[-1]} if earlier and table is not FOLLOWS else {}
        for at, start in wanted.items():
            if (file := results.find(table, start)) is None:
                return None
            files[table.name, at] = file
    if TOPICS in step.writes and position == 0 and state.anchor:
        files |= {
            (t.name, ANCHOR): state.anchor.file(results.root, file_name(t)) for t in (TOPICS, TOPIC_WORDS)
        }
    partial = tuple(start for start in state.partial if step.needs_partial and start <= block[-1])
    inputs = [f"{name} {at} {file.digest}" for (name, at), file in files.items()]
    inputs += [] if unit.facts is None else [unit.facts]
    key = digest_of([step.name, step.version, step.settings(settings), block, partial, inputs])
    expected = frozenset(
        file_name(table, start)
        for table in step.writes
        for start in (block if table.per_interval else [None])
    )
    cache_key = key if step.is_cached else None
    return Job(step.name, step.function, cache_key, results.root, settings, unit, partial, files, expected)


def run_job(job: Job) -> Output:
    # JAX reads these on import. Compiled programs are kept, so that only the first night compiles.
    # Each environment has its own, since JAX compresses with whichever library it finds.
    cache = user_cache_path("influence") / f"jax-{digest_of(sys.prefix)[:8]}"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")

    def attempt() -> Output:
        progress.detail(job.label)
        with Draft(job.root, job.step) as draft:
            work = Work(job.settings, job.unit.intervals, job.partial, job.files, draft, job.unit.given)
            resolve_name(job.function)(work)
            if job.expected and (unmatched := job.expected ^ draft.digests.keys()):
                raise ContractError(f"{job.label} did not write what it declares: {sorted(unmatched)}")
            return draft.commit(job.key)

    return with_retries(attempt, job.settings.run, job.label)


def with_retries(attempt: Callable[[], T], run: RunSettings, label: str) -> T:
    from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential

    def report(call: RetryCallState) -> None:
        error = call.outcome and call.outcome.exception()
        progress.warn(f"{label} failed ({error}); trying again in {call.upcoming_sleep:.0f} s")

    return Retrying(
        retry=retry_if_exception(is_transient),
        stop=stop_after_attempt(run.retries + 1),
        wait=wait_exponential(multiplier=run.retry_seconds),
        before_sleep=report,
        reraise=True,
    )(attempt)
