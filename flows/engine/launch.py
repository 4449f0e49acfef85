"""Starts a request: checks its inputs, takes the store's lock, and picks who runs the stages."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
import xxhash

from data_contracts.errors import InputError
from data_contracts.outputs import parquet_bytes, replace_file
from data_contracts.settings import RunSettings
from data_contracts.store import Store
from flows import progress
from flows.engine.pipeline import advance, is_up_to_date
from flows.engine.request import Request, plan_state, with_settings
from flows.engine.runner import Runner
from flows.engine.status import warnings_of
from flows.sources.files import find_files
from flows.stages.snapshot.forgotten import scrub_records


def launch(store: Store, request: Request, inputs: Sequence[Any]) -> None:
    paths = [str(source) for source in inputs if isinstance(source, str | os.PathLike)]
    frames = [source for source in inputs if not isinstance(source, str | os.PathLike)]
    request.inputs = [_absolute(path) for path in paths]
    request.follows = request.follows and _absolute(request.follows)
    # Faults in the request are found before the store is touched.
    if paths:
        find_files(paths)
    if request.follows and not Path(request.follows).is_file():
        raise InputError(f"{request.follows}: no such file.")
    if not frames:
        plan_state(store.remembered(), request)

    with store.writing():
        request.inputs += [_save_frame(store, request, frame) for frame in frames]
        if is_up_to_date(store, request):
            progress.say("Nothing has changed: every stage is cached.")
        else:
            carry_out(store, request)


def carry_out(store: Store, request: Request) -> None:
    """Run the stages. The caller holds the store's lock."""
    run = with_settings(store.remembered(), request.config, request.flags).settings.run
    if _is_orchestrated(run):
        from flows.orchestration.flow import advance_in_flow

        advance_in_flow(store, request, run)
    else:
        advance(store, request, Runner())
    for warning in warnings_of(store.remembered()):
        progress.warn(warning)


def _is_orchestrated(run: RunSettings) -> bool:
    """With no server, Prefect would start a temporary one: that takes ten seconds, and nobody sees it."""
    from flows.orchestration import has_server

    # The server gets the log. Here, Prefect's lines and tracebacks would bury our progress and errors.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    return run.orchestrator == "prefect" or run.dask is not None or has_server()


def _absolute(path: str) -> str:
    return os.path.abspath(Path(path).expanduser())  # noqa: PTH100  (a link may be repointed between nights)


def _save_frame(store: Store, request: Request, frame: Any) -> str:
    """Keep a frame's records in the store, where later runs find them as they would a file."""
    from flows.sources.read import read_frame

    settings = with_settings(store.remembered(), request.config, request.flags).settings
    records = scrub_records(pl.concat(read_frame(frame, settings.input)), store.forgotten())
    store.inbox.mkdir(exist_ok=True)
    content = parquet_bytes(records)
    path = store.inbox / f"frame-{xxhash.xxh3_128_hexdigest(content)}.parquet"
    replace_file(path, content)
    return str(path)
