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

from data_contracts.errors import ContractError, TransientError
from data_contracts.outputs import Draft, Output, digest_of, file_name, find_output
from data_contracts.results import Results
from data_contracts.settings import RunSettings, Settings
from data_contracts.state import State
from data_contracts.tables.snapshot import FOLLOWS
from data_contracts.tables.topics import TOPIC_WORDS, TOPICS
from flows import progress
from flows.engine.step import ANCHOR, CURRENT, PREVIOUS, Files, Step, Work

T = TypeVar("T")
Block = tuple[date, ...]


@dataclass(frozen=True)
class Job:
    """Holds paths and no data, so that it can travel to another process."""

    step: str
    function: str
    key: str
    root: Path
    settings: Settings
    intervals: Block
    partial: Block
    files: Files
    expected: frozenset[str]

    @property
    def label(self) -> str:
        first, last = self.intervals[0], self.intervals[-1]
        return f"{self.step} {first}" if first == last else f"{self.step} {first} to {last}"

    def cached(self) -> Output | None:
        return find_output(self.root, self.step, self.key)


def blocks_of(step: Step, state: State) -> list[Block]:
    return [(start,) for start in state.intervals] if step.is_independent else state.blocks


def plan_job(step: Step, block: Block, results: Results) -> Job | None:
    """The job, or None while one of its inputs is missing."""
    state, settings = results.state, results.settings
    position = state.intervals.index(block[0])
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
    key = digest_of([step.name, step.version, step.settings(settings), block, partial, inputs])
    expected = frozenset(
        file_name(table, start)
        for table in step.writes
        for start in (block if table.per_interval else [None])
    )
    return Job(step.name, step.function, key, results.root, settings, block, partial, files, expected)


def run_job(job: Job) -> Output:
    # JAX reads these on import. Compiled programs are kept, so that only the first night compiles.
    # Each environment has its own, since JAX compresses with whichever library it finds.
    cache = user_cache_path("influence") / f"jax-{digest_of(sys.prefix)[:8]}"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")

    def attempt() -> Output:
        progress.detail(job.label)
        with Draft(job.root, job.step) as draft:
            resolve_name(job.function)(Work(job.settings, job.intervals, job.partial, job.files, draft))
            if unmatched := job.expected ^ draft.digests.keys():
                raise ContractError(f"{job.label} did not write what it declares: {sorted(unmatched)}")
            return draft.commit(job.key)

    return with_retries(attempt, job.settings.run, job.label)


def _is_transient(error: BaseException) -> bool:
    lasting = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)
    return isinstance(error, TransientError | OSError) and not isinstance(error, lasting)


def with_retries(attempt: Callable[[], T], run: RunSettings, label: str) -> T:
    """Retry faults of the machine or the network. Bad input and a diverged model would only fail again."""
    from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential

    def report(call: RetryCallState) -> None:
        error = call.outcome and call.outcome.exception()
        progress.warn(f"{label} failed ({error}); trying again in {call.upcoming_sleep:.0f} s")

    return Retrying(
        retry=retry_if_exception(_is_transient),
        stop=stop_after_attempt(run.retries + 1),
        wait=wait_exponential(multiplier=run.retry_seconds),
        before_sleep=report,
        reraise=True,
    )(attempt)
