"""The pipeline as a Prefect flow."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prefect import flow, get_client, get_run_logger
from prefect.context import FlowRunContext
from prefect.settings import PREFECT_SERVER_ANALYTICS_ENABLED, temporary_settings

from data_contracts.errors import TransientError
from data_contracts.settings import RunSettings
from flows import progress
from flows.engine.runner import Runner
from flows.orchestration.artifacts import attach_results
from flows.orchestration.tasks import PrefectRunner
from flows.store.store import Store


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


def run_as_flow(store: Store, name: str, settings: RunSettings, pipeline: Callable[[Runner], None]) -> None:
    """Run the jobs as tasks of the flow that is under way, such as a scheduled one, or of a new one."""
    runner = PrefectRunner(settings)

    def influence() -> None:
        with _logging_to_prefect():
            pipeline(runner)
        if not store.pending():
            attach_results(store.results())

    if FlowRunContext.get():
        influence()
        return
    # A caller who imported Prefect first has settings that our variables did not reach.
    with temporary_settings({PREFECT_SERVER_ANALYTICS_ENABLED: False}):
        runner.with_retries(require_server, "Prefect")
        flow(flow_run_name=name, persist_result=False)(influence)()
