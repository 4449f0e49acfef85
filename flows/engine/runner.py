"""How jobs are carried out when no orchestrator watches."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from operator import call
from typing import Protocol, TypeVar, runtime_checkable

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from data_contracts.errors import is_transient
from data_contracts.settings import RunSettings
from data_contracts.threads import in_threads
from flows import progress
from flows.engine.cluster import on_cluster
from flows.engine.jobs import Job, run_job
from flows.engine.processes import Processes
from flows.engine.step import Spread
from flows.store.delivery import Delivery, accept, deliver, drop_copies
from flows.store.files import replica_of, uploader_of
from flows.store.outputs import Output
from flows.store.results import keep_output

T = TypeVar("T")
# Polars spreads a large job by itself; a few at once only keep the cores busy through small ones.
_MOST_JOBS_AT_ONCE = 4


@runtime_checkable
class Portable(Protocol):
    """What a job is given, if that job reads more than the store and may yet run on a worker."""

    @property
    def parts_carry_inputs(self) -> bool:
        """Whether its parts can go to workers even if it cannot."""

    def is_within_reach(self) -> bool:
        """Whether the machine that is asked sees the same inputs as the one that planned the job."""


class Runner:
    def __init__(self, settings: RunSettings) -> None:
        self.settings = settings
        self.spread: Spread = map
        # Held while a job runs, so that it can limit how many do.
        self.turn: AbstractContextManager[object] = nullcontext()
        # While `is_sharing`, they run the jobs of every step that may leave this process.
        self.processes, self.is_sharing = Processes(), False
        self._is_stopped = False

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Within this, the parts of jobs go to the cluster that the settings name, if they name one."""
        with ExitStack() as stack:
            stack.callback(self.processes.close)
            if address := self.settings.dask:
                self.spread = self.with_retries(lambda: stack.enter_context(on_cluster(address)), "Dask")
            yield

    def stop(self) -> None:
        """Jobs that are under way end as usual, and no other starts."""
        self._is_stopped = True

    def run(self, job: Job) -> Output:
        with nullcontext() if self.is_sharing and job.step.uses_jax else self.turn:
            if self._is_stopped:
                raise CancelledError
            return self._carry_out(job)

    def _carry_out(self, job: Job) -> Output:
        return self.with_retries(partial(self._attempt, job), job.label)

    def _attempt(self, job: Job) -> Output:
        """A job over intervals reads only the store, so it can go to the cluster whole."""
        if self.is_sharing and not job.step.uses_jax:
            progress.detail(job.label)
            return self.processes.run(job)
        uploader, given = uploader_of(job.root), job.unit.given
        # Jobs without intervals run while no other does, so their parts have the cores to themselves.
        here: Spread = map if job.unit.intervals else partial(in_threads, at_once=_MOST_JOBS_AT_ONCE)
        may_travel = job.unit.intervals or isinstance(given, Portable)
        # Without the lease, what this process has made for a store on S3 is in its own copy alone.
        if self.spread is map or not may_travel or (replica_of(job.root) and not uploader):
            return run_job(job, here)
        term = uploader.delegate() if uploader else None
        (made,) = self.spread(partial(_run_on_worker, self.spread, term), [job])
        if made:
            return accept(job.root, made) if isinstance(made, Delivery) else made
        output = run_job(job, self.spread if given.parts_carry_inputs else here)
        keep_output(job.root, output)  # so that the next job can travel
        return output

    def run_independent(self, jobs: Iterable[Job]) -> Iterator[Output]:
        """The jobs' outputs, in order."""
        calls = (partial(copy_context().run, self.run, job) for job in jobs)
        return in_threads(call, calls, _MOST_JOBS_AT_ONCE)

    def reuse(self, job: Job, output: Output) -> None:
        """Hears of each job whose output the store already has."""

    def with_retries(self, attempt: Callable[[], T], label: str) -> T:
        def report(state: RetryCallState) -> None:
            error = state.outcome and state.outcome.exception()
            progress.warn(f"{label} failed ({error}); trying again in {state.upcoming_sleep:.0f} s")

        return Retrying(
            retry=retry_if_exception(is_transient),
            stop=stop_after_attempt(self.settings.retries + 1),
            wait=wait_exponential(multiplier=self.settings.retry_seconds),
            before_sleep=report,
            reraise=True,
        )(attempt)


def _run_on_worker(spread: Spread, term: int | None, job: Job) -> Output | Delivery | None:
    """None if its inputs are out of this machine's reach. `term` is that of the writer of a store on S3."""
    if isinstance(given := job.unit.given, Portable) and not given.is_within_reach():
        return None
    if term is None:
        return run_job(job, spread)
    # What is on its way into the archive may hold a forgotten person, and must not linger here.
    is_intake = not job.unit.intervals
    try:
        return deliver(
            job.root, term, lambda root: run_job(replace(job, root=root), spread), keeps_copy=not is_intake
        )
    finally:
        drop_copies(
            file.path for file in job.files.values() if is_intake and file.path.is_relative_to(job.root)
        )
