"""The flows that a Prefect server schedules, and their registration."""

from datetime import UTC, date
from pathlib import Path

from prefect import flow, get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.objects import ConcurrencyLimitConfig
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectAlreadyExists
from prefect.runtime import flow_run
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from data_contracts.errors import InputError
from flows import api
from flows.orchestration import has_server
from flows.orchestration.flow import require_server


def _scheduled_day() -> date:
    """A run that starts late still does the night that it was meant for."""
    return flow_run.scheduled_start_time.astimezone(UTC).date()


def _nightly_name() -> str:
    return f"nightly-{flow_run.parameters.get('as_of') or _scheduled_day()}"


@flow(name="influence-nightly", flow_run_name=_nightly_name, persist_result=False)
def nightly(store: str, config: str | None = None, as_of: date | None = None) -> None:
    """Take in new posts, through the last interval that closed before `as_of`."""
    api.nightly(store=store, config=config, as_of=as_of or _scheduled_day())


@flow(name="influence-backfill", flow_run_name="backfill-{since}-to-{until}", persist_result=False)
def backfill(
    store: str, since: date, until: date, inputs: list[str] | None = None, config: str | None = None
) -> None:
    """Extend the online chain over a range of days, both ends included."""
    api.backfill(*(inputs or ()), store=store, config=config, since=since, until=until)


def register(store: Path, config: Path | None, *, cron: str, pool: str, name: str) -> list[str]:
    """Create or update both deployments, and their process work pool. Returns the deployments' names."""
    if not has_server():
        raise InputError("Scheduling needs a Prefect server: start one, and set PREFECT_API_URL to it.")
    try:
        schedule = Cron(cron, timezone="UTC")
    except ValueError:
        raise InputError(f"{cron!r} is not a cron expression, such as '0 3 * * *'.") from None
    parameters = {"store": str(store), "config": config and str(config.absolute())}
    require_server()
    _create_pool(pool)
    for entry in (nightly, backfill):
        RunnerDeployment.from_flow(
            entry,
            name,
            schedule=schedule if entry is nightly else None,
            parameters=parameters,
            work_pool_name=pool,
            concurrency_limit=ConcurrencyLimitConfig(limit=1),
            entrypoint_type=EntrypointType.MODULE_PATH,
        ).apply()
    return [f"{entry.name}/{name}" for entry in (nightly, backfill)]


def _create_pool(pool: str) -> None:
    template = ProcessWorker.get_default_base_job_template()
    try:
        with get_client(sync_client=True) as client:
            # One run at a time, since a night and a backfill would meet at the store's lock.
            client.create_work_pool(
                WorkPoolCreate(name=pool, type="process", base_job_template=template, concurrency_limit=1)
            )
    except ObjectAlreadyExists:
        pass


def work(pool: str) -> None:
    """Carry out the pool's runs, until stopped."""
    import anyio

    anyio.run(ProcessWorker(pool).start)
