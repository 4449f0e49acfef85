"""Registers a store's nights with a Prefect server, and carries them out."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from data_contracts.errors import InputError
from flows import progress
from flows.orchestration import has_server, without_telemetry
from flows.orchestration.server import local_server


def schedule(
    store: str,
    config: Path | None,
    *,
    cron: str,
    pool: str,
    name: str,
    stays: bool,
    show: Callable[[str], None],
) -> None:
    """`show` is given each deployment's name. With `stays`, this is the worker until it is stopped."""
    with without_telemetry(), ExitStack() as stack:
        from prefect.settings import PREFECT_API_URL, temporary_settings

        from flows.orchestration import deployments

        if not has_server():
            if not stays:
                raise InputError(
                    "Add --worker to start a Prefect server here, or set PREFECT_API_URL to one."
                )
            url = stack.enter_context(local_server(store))
            stack.enter_context(temporary_settings({PREFECT_API_URL: url}))
            progress.warn(f"Started a Prefect server at {url.removesuffix('/api')}")
        for deployment in deployments.register(store, config, cron=cron, pool=pool, name=name):
            show(deployment)
        if stays:
            deployments.work(pool)
