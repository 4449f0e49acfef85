"""Starts a request: checks its inputs, takes the store's lock, and picks who runs the stages."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from data_contracts.errors import InputError
from data_contracts.results import Results
from data_contracts.settings import RunSettings
from data_contracts.state import State
from data_contracts.store import Store
from flows import progress
from flows.engine.pipeline import advance, discard_intake, is_up_to_date, tell_changes
from flows.engine.request import Request, plan_state
from flows.engine.runner import Runner
from flows.engine.status import warnings_of
from flows.engine.upgrade import upgrade
from flows.sources.files import find_files
from flows.stages.snapshot.read import read_frame_into


def launch(store: Store, request: Request, inputs: Sequence[Any]) -> None:
    paths = [str(source) for source in inputs if isinstance(source, str | os.PathLike)]
    frames = [source for source in inputs if not isinstance(source, str | os.PathLike)]
    request.inputs, request.has_frames = [_absolute(path) for path in paths], bool(frames)
    request.follows = request.follows and _absolute(request.follows)
    # Faults in the request are found before the store is touched. A night's folder may have yet to fill.
    find_files([path for path in paths if request.command != "nightly" or not Path(path).is_dir()])
    if request.follows and not Path(request.follows).is_file():
        raise InputError(f"{request.follows}: no such file.")
    if not store.needs_upgrade():
        plan_state(store.remembered(), request)

    with store.writing():
        upgrade(store, accepts_loss=request.replace)
        base = store.remembered()
        state = plan_state(base, request)
        if request.command != "run":
            for source in set(base.sources) - set(state.sources):
                progress.warn(f"{source} is gone, and is no longer a source. Its posts stay.")
        try:
            for frame in frames:
                read_frame_into(Results(store.outputs, state), frame)
            if is_up_to_date(store, state, request):
                tell_changes(state)
                progress.say("Nothing has changed: every stage is cached.")
            else:
                carry_out(store, state, request)
        finally:
            discard_intake(store)
        for warning in warnings_of(state):
            progress.warn(warning)


def carry_out(store: Store, state: State, request: Request) -> None:
    """Run the stages. The caller holds the store's lock."""
    if _is_orchestrated(state.settings.run):
        from flows.orchestration.flow import advance_in_flow

        advance_in_flow(store, state, request)
    else:
        advance(store, state, request, Runner())


def _is_orchestrated(run: RunSettings) -> bool:
    """With no server, Prefect would start a temporary one: that takes ten seconds, and nobody sees it."""
    from flows.orchestration import has_server

    # The server gets the log. Here, Prefect's lines and tracebacks would bury our progress and errors.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    return run.orchestrator == "prefect" or run.dask is not None or has_server()


def _absolute(path: str) -> str:
    return os.path.abspath(Path(path).expanduser())  # noqa: PTH100  (a link may be repointed between nights)
