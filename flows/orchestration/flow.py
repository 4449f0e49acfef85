"""The pipeline as a Prefect flow, with a task for each stage and for each independent partition.

Prefect's cache is off: it cannot key on content, nor notice a deleted file. The store does both.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prefect import flow, get_client, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext

from data_contracts.errors import InputError, TransientError
from data_contracts.outputs import Output
from data_contracts.settings import RunSettings
from data_contracts.state import State
from data_contracts.store import Store
from flows import progress
from flows.engine.jobs import Job, run_job, with_retries
from flows.engine.pipeline import advance
from flows.engine.request import Request
from flows.engine.runner import Runner
from flows.orchestration.artifacts import attach_results


@task(name="partition", task_run_name="{job.label}", cache_policy=NO_CACHE, persist_result=False)
def partition_task(job: Job) -> Output:
    # A worker that died may have finished the job first.
    return job.cached() or run_job(job)


class PrefectRunner(Runner):
    def __init__(self, run: RunSettings) -> None:
        self._run = run

    def run_stage(self, name: str, build: Callable[[], int]) -> int:
        @task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
        def stage() -> int:
            return build()

        return stage()

    def run_independent(self, jobs: list[Job]) -> Iterator[Output]:
        if self._run.dask is None or not jobs:
            return super().run_independent(jobs)
        return iter(with_retries(lambda: _run_on_dask(jobs, str(self._run.dask)), self._run, "Dask"))


def _run_on_dask(jobs: list[Job], address: str) -> list[Output]:
    try:
        from distributed import KilledWorker
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError("run.dask needs the dask extra: pip install '.[dask]'") from None
    try:
        with DaskTaskRunner(address=address) as runner:
            futures = [runner.submit(partition_task, {"job": job}) for job in jobs]
            return [future.result() for future in futures]
    except KilledWorker as error:
        raise TransientError(str(error)) from error


@contextmanager
def _logging_to_prefect() -> Iterator[None]:
    run_logger = get_run_logger()

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            run_logger.log(record.levelno, "%s", record.getMessage())

    handler, level = Forward(logging.INFO), progress.logger.level
    progress.logger.addHandler(handler)
    progress.logger.setLevel(min(progress.logger.getEffectiveLevel(), logging.INFO))
    try:
        yield
    finally:
        progress.logger.removeHandler(handler)
        progress.logger.setLevel(level)


def require_server() -> None:
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            # Only the kind of error: its text may hold the address, and that a password.
            raise TransientError(f"The configured Prefect server does not answer ({type(error).__name__}).")


def advance_in_flow(store: Store, state: State, request: Request) -> None:
    """Run the stages as tasks of the flow that is under way, such as a scheduled one, or of a new one."""

    def pipeline() -> None:
        with _logging_to_prefect():
            advance(store, state, request, PrefectRunner(state.settings.run))
        if not store.pending():
            attach_results(store)

    if FlowRunContext.get():
        pipeline()
    else:
        with_retries(require_server, state.settings.run, "Prefect")
        flow(name="influence", flow_run_name=request.name, persist_result=False)(pipeline)()
