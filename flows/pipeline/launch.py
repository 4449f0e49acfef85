"""Starts a request: checks its inputs, takes the store's lock, and hands the stages to an orchestrator."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from data_contracts.errors import InputError
from data_contracts.settings import RunSettings
from data_contracts.tables.topics import TOPICS
from flows import progress
from flows.answers.notices import warnings_of
from flows.engine.interpreter import tuned_for_a_run
from flows.engine.runner import Runner
from flows.pipeline.notifying import notifying
from flows.pipeline.passes import advance, discard_intake
from flows.pipeline.request import Request, plan_state
from flows.pipeline.upgrade import upgrade
from flows.sources.objects import find_inputs, listing_once, may_be_empty, named
from flows.stages.curation import curation_of
from flows.stages.snapshot.read import read_frame_into
from flows.store.addresses import address_of, is_address
from flows.store.results import Results
from flows.store.store import Store

# Given a run's name and settings, calls the pipeline with whoever is to carry out its jobs.
Orchestrator = Callable[[Store, str, RunSettings, Callable[[Runner], None]], None]


def launch(store: Store, request: Request, inputs: Sequence[Any], orchestrate: Orchestrator) -> None:
    with tuned_for_a_run(), notifying(store, request), listing_once():
        _launch(store, request, inputs, orchestrate)


def _launch(store: Store, request: Request, inputs: Sequence[Any], orchestrate: Orchestrator) -> None:
    paths = [str(source) for source in inputs if isinstance(source, str | os.PathLike)]
    frames = [source for source in inputs if not isinstance(source, str | os.PathLike)]
    request.inputs, request.has_frames = [_absolute(path) for path in paths], bool(frames)
    request.follows = request.follows and _absolute(request.follows)
    # Faults in the request are found before the store is touched. A night's folder may have yet to fill.
    find_inputs([path for path in paths if request.command != "nightly" or not _is_folder(path)])
    if request.follows and not named(request.follows):
        raise InputError(f"{request.follows}: no such file.")
    if not store.needs_upgrade():
        plan_state(store.remembered(), request)

    with store.writing(request.wait_seconds):
        upgrade(store, accepts_loss=request.replace)
        base = store.remembered()
        state = plan_state(base, request)
        if request.command != "run":
            for source in set(base.sources) - set(state.sources):
                progress.warn(f"{source} is gone, and is no longer a source. Its posts stay.")
        try:
            for frame in frames:
                read_frame_into(Results(store.outputs, state), frame)
            orchestrate(store, request.name, state.settings.run, partial(advance, store, state, request))
        finally:
            discard_intake(store)
        results = Results(store.outputs, state)
        faults = curation_of(results).faults if state.intervals and results.find(TOPICS) else []
        for warning in (*warnings_of(state), *faults):
            progress.warn(warning)


def _is_folder(path: str) -> bool:
    return may_be_empty(path) if is_address(path) else Path(path).is_dir()


def _absolute(path: str) -> str:
    if is_address(path):
        return str(address_of(path))
    return os.path.abspath(Path(path).expanduser())  # noqa: PTH100  (a link may be repointed between nights)
