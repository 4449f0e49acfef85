"""What a command asks for, and how that changes what the store remembers."""

import tomllib
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from data_contracts.errors import InputError
from data_contracts.intervals import DAY, interval_start
from flows import DEFAULT_CONFIG, STAGES
from flows.pipeline.aliasing import parse_with_aliases
from flows.sources.objects import is_missing
from flows.store.state import Intake, State


class Request(BaseModel):
    """`config` is the settings file's content, if there is one; `flags` are settings given directly."""

    command: Literal["run", "nightly", "backfill", "stage"]
    inputs: list[str] = []
    has_frames: bool = False
    follows: str | None = None
    config: dict[str, Any] | None = None
    flags: dict[str, Any] = {}
    since: date | None = None
    until: date | None = None
    as_of: date | None = None
    stage: str | None = None
    force: bool = False
    replace: bool = False
    # How long to wait for another writer.
    wait_seconds: float = 0

    @property
    def today(self) -> date:
        return self.as_of or datetime.now(UTC).date()

    @property
    def name(self) -> str:
        detail = {"nightly": self.today, "backfill": f"{self.since}-to-{self.until}", "stage": self.stage}
        return f"{self.command}-{detail.get(self.command, self.today)}"


def read_config(path: str | Path | None) -> dict[str, Any] | None:
    if path is None and not Path(DEFAULT_CONFIG).exists():
        return None
    file = Path(path or DEFAULT_CONFIG)
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {file}: {error}") from None


def _merged(base: dict[str, Any], over: dict[str, Any], depth: int = 1) -> dict[str, Any]:
    """Sections merge; a single setting, even a table of seeds, is replaced whole."""
    merged = base | over
    for name in base.keys() & over.keys():
        if depth and isinstance(base[name], dict) and isinstance(over[name], dict):
            merged[name] = _merged(base[name], over[name], depth - 1)
    return merged


def _still_standing(flags: dict[str, Any], old: Any, new: Any, depth: int = 1) -> dict[str, Any]:
    """A remembered flag yields once the settings file changes the same setting."""
    standing = {}
    for name, value in flags.items():
        before, after = (config.get(name) if isinstance(config, dict) else None for config in (old, new))
        if depth and isinstance(value, dict):
            standing[name] = _still_standing(value, before, after, depth - 1)
        elif after is None or after == before:
            standing[name] = value
    return standing


def with_settings(base: State, config: dict[str, Any] | None, flags: dict[str, Any]) -> State:
    """A copy of `base` under these settings, whose collections can be changed freely."""
    config = base.config if config is None else config
    flags = _merged(_still_standing(base.flags, base.config, config), flags)
    changes = {
        "config": config,
        "flags": flags,
        "settings": parse_with_aliases(_merged(config, flags), base),
        "intake": Intake(),
        "outputs": {step: dict(outputs) for step, outputs in base.outputs.items()},
        "failure": None,
    }
    return base.model_copy(update=changes)


def plan_state(base: State, request: Request) -> State:
    if request.since and request.until and request.since > request.until:
        raise InputError(f"--from {request.since} is after --to {request.until}.")
    if request.command == "stage" and request.stage not in STAGES:
        raise InputError(f"There is no stage {request.stage!r}. The stages are {', '.join(STAGES)}.")
    state = with_settings(base, request.config, request.flags)
    interval = state.settings.interval
    if interval != base.settings.interval:
        state.post_counts = {}
    last_closed = interval_start(request.today, interval) - DAY
    intake = state.intake
    intake.has_inputs, intake.accepts_loss = bool(request.inputs) or request.has_frames, request.replace
    if request.command == "run":
        was_run = base.joint_until == date.max
        if intake.has_inputs or request.since or request.until or not was_run:
            state.since, state.until, state.wanted_until = request.since, request.until, request.until
        if intake.has_inputs:
            state.sources, state.follows_file = request.inputs, None
        intake.is_restart = intake.has_inputs
        state.joint_until, state.anchor = date.max, None
    elif request.command != "stage":
        _plan_chain(base, state, request, last_closed)
    state.follows_file = request.follows or state.follows_file
    if not (state.sources or state.settings.crawl or request.has_frames or state.archive.parts):
        raise InputError("The store has no sources yet. Name an INPUT, or add a [[crawl]] to the settings.")
    if state.settings.crawl:
        wanted = request.since or state.crawl_since or interval_start(last_closed, interval)
        state.crawl_since = min(wanted, state.crawl_since or wanted)
    if state.settings.crawl and request.command != "stage":
        # Up to yesterday, closed interval or not: some services soon forget.
        last = max(request.until, state.last_day or request.until) if request.until else date.max
        intake.crawl_until, state.gaps = min(request.today - DAY, last), []
        intake.refetch_from = request.today - state.settings.run.reread_days * DAY
    return state


def _plan_chain(base: State, state: State, request: Request, last_closed: date) -> None:
    """The range only grows. A joint fit stays the chain's first link, up to a backfill's start."""
    # Naming an input is how a source that has moved is let go.
    kept = [source for source in base.sources if not (request.inputs and is_missing(source))]
    state.sources = list(dict.fromkeys([*kept, *request.inputs]))
    until = min(request.until, request.today - DAY) if request.until else last_closed
    state.until = max(until, base.last_day or until)
    if request.until:
        state.wanted_until = max(until, base.wanted_until or until)
    if base.joint_until and base.intervals and base.settings.interval == state.settings.interval:
        state.joint_until = min(base.joint_until, base.intervals[-1])
    else:
        state.joint_until = None
    if request.since:
        first = base.since or (base.intervals[0] if base.intervals else request.since)
        state.since = min(request.since, first)
        if state.joint_until:
            state.joint_until = min(
                state.joint_until, interval_start(request.since, state.settings.interval) - DAY
            )
