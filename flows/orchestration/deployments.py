"""The flows that a Prefect server schedules, and their registration."""

from contextlib import suppress
from datetime import UTC, date
from pathlib import Path
from typing import Any

import anyio
from prefect import flow, get_client
from prefect.client.schemas.actions import WorkPoolCreate, WorkPoolUpdate
from prefect.client.schemas.filters import FlowRunFilter, WorkPoolFilter
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectAlreadyExists
from prefect.runtime import flow_run
from prefect.schedules import Cron
from prefect.states import Crashed, Scheduled
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from data_contracts.errors import BusyError, InputError
from flows.orchestration import NO_TELEMETRY, orchestrate
from flows.orchestration.flow import require_server
from flows.pipeline.launch import launch
from flows.pipeline.request import Request, read_config
from flows.store.addresses import is_address
from flows.store.store import Store

# A night and a backfill take turns at the store's lock. Prefect's own limits would outlast a killed run.
_WAIT_SECONDS = 24 * 3600
# A run that keeps killing its worker must not be started for ever.
_MOST_STARTS = 3


def _launch(store: str, config: str | None, inputs: list[str], **asked: Any) -> None:
    request = Request(config=read_config(config), wait_seconds=_WAIT_SECONDS, **asked)
    launch(Store(store), request, inputs, orchestrate)


def _scheduled_day() -> date:
    """A run that starts late still does the night that it was meant for."""
    return flow_run.scheduled_start_time.astimezone(UTC).date()


def _nightly_name() -> str:
    return f"nightly-{flow_run.parameters.get('as_of') or _scheduled_day()}"


@flow(name="influence-nightly", flow_run_name=_nightly_name, persist_result=False)
def nightly(store: str, config: str | None = None, as_of: date | None = None) -> None:
    """Take in new posts, through the last interval that closed before `as_of`."""
    _launch(store, config, [], command="nightly", as_of=as_of or _scheduled_day())


@flow(name="influence-backfill", flow_run_name="backfill-{since}-to-{until}", persist_result=False)
def backfill(
    store: str, since: date, until: date, inputs: list[str] | None = None, config: str | None = None
) -> None:
    """Extend the online chain over a range of days, both ends included."""
    _launch(store, config, inputs or [], command="backfill", since=since, until=until)


def register(store: str, config: Path | None, *, cron: str, pool: str, name: str) -> list[str]:
    """Create or update both deployments, and their process work pool. Returns the deployments' names."""
    try:
        schedule = Cron(cron, timezone="UTC")
    except ValueError:
        raise InputError(f"{cron!r} is not a cron expression, such as '0 3 * * *'.") from None
    parameters = {"store": store, "config": config and str(config.absolute())}
    require_server()
    _create_pool(pool)
    for entry in (nightly, backfill):
        RunnerDeployment.from_flow(
            entry,
            name,
            schedule=schedule if entry is nightly else None,
            parameters=parameters,
            work_pool_name=pool,
            job_variables={"env": NO_TELEMETRY},
            entrypoint_type=EntrypointType.MODULE_PATH,
        ).apply()
    return [f"{entry.name}/{name}" for entry in (nightly, backfill)]


def _create_pool(pool: str) -> None:
    template = ProcessWorker.get_default_base_job_template()
    with get_client(sync_client=True) as client:
        try:
            client.create_work_pool(WorkPoolCreate(name=pool, type="process", base_job_template=template))
        except ObjectAlreadyExists:
            if client.read_work_pool(pool).concurrency_limit == 1:  # as release 0.1.0 made it
                client.update_work_pool(pool, WorkPoolUpdate(concurrency_limit=None))


def work(pool: str) -> None:
    """Carry out the pool's runs one at a time, until stopped."""
    _resume_interrupted(pool)
    anyio.run(ProcessWorker(pool, limit=1).start)


def _resume_interrupted(pool: str) -> None:
    """A run that seems under way, though nothing holds its store's lock, died with its worker."""
    under_way = FlowRunFilter.model_validate({"state": {"type": {"any_": ["PENDING", "RUNNING"]}}})
    in_pool = WorkPoolFilter.model_validate({"name": {"any_": [pool]}})
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=under_way, work_pool_filter=in_pool):
            store = run.parameters.get("store", "")
            is_ours = client.read_flow(run.flow_id).name in (nightly.name, backfill.name)
            if is_ours and (is_address(store) or Path(store).exists()):
                with suppress(BusyError), Store(store).writing():
                    client.set_flow_run_state(run.id, Crashed(message="Its worker was stopped."), force=True)
                    if run.run_count < _MOST_STARTS:
                        client.set_flow_run_state(run.id, Scheduled(name="AwaitingRetry"), force=True)
