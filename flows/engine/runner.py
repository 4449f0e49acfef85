"""How jobs are carried out when no orchestrator watches."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from data_contracts.errors import is_transient
from data_contracts.settings import RunSettings
from flows import progress
from flows.engine.cluster import on_cluster
from flows.engine.jobs import Job, run_job
from flows.engine.step import Spread
from flows.store.files import replica_of
from flows.store.outputs import Output

T = TypeVar("T")
# Polars spreads a large job by itself; a few at once only keep the cores busy through small ones.
_MOST_JOBS_AT_ONCE = 4


class Runner:
    def __init__(self, settings: RunSettings) -> None:
        self.settings = settings
        self.spread: Spread = map
        self._is_stopped = False

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Within this, the parts of jobs go to the cluster that the settings name, if they name one."""
        with ExitStack() as stack:
            if address := self.settings.dask:
                self.spread = self.with_retries(lambda: stack.enter_context(on_cluster(address)), "Dask")
            yield

    def stop(self) -> None:
        """Jobs that are under way end as usual, and no other starts."""
        self._is_stopped = True

    def run(self, job: Job) -> Output:
        if self._is_stopped:
            raise CancelledError
        return self._carry_out(job)

    def _carry_out(self, job: Job) -> Output:
        return self.with_retries(partial(self._attempt, job), job.label)

    def _attempt(self, job: Job) -> Output:
        """A job over intervals reads only the store, so it can go to the cluster whole."""
        run = partial(run_job, spread=self.spread)
        (output,) = (self.spread if job.unit.intervals and not replica_of(job.root) else map)(run, [job])
        return output

    def run_independent(self, jobs: list[Job]) -> Iterator[Output]:
        """The jobs' outputs, in order."""
        contexts = [copy_context() for _ in jobs]
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_JOBS_AT_ONCE)) as pool:
            yield from pool.map(lambda context, job: context.run(self.run, job), contexts, jobs)

    def reuse(self, job: Job, output: Output) -> None:
        """Hears of each job whose output the store already has."""

    def with_retries(self, attempt: Callable[[], T], label: str) -> T:
        def report(call: RetryCallState) -> None:
            error = call.outcome and call.outcome.exception()
            progress.warn(f"{label} failed ({error}); trying again in {call.upcoming_sleep:.0f} s")

        return Retrying(
            retry=retry_if_exception(is_transient),
            stop=stop_after_attempt(self.settings.retries + 1),
            wait=wait_exponential(multiplier=self.settings.retry_seconds),
            before_sleep=report,
            reraise=True,
        )(attempt)
