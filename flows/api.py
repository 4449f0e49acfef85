"""The Python interface, which the command line also uses.

    from flows import api
    answers = api.run("posts.csv", interval="day")
    answers.top(topic=0)

Inputs are paths, globs or Polars or pandas frames. Results are Polars frames.
"""

import tomllib
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, Unpack

import polars as pl
from pydantic import ValidationError

from data_contracts.errors import InputError
from data_contracts.intervals import Interval
from data_contracts.store import Store
from flows import DEFAULT_CONFIG, DEFAULT_STORE

if TYPE_CHECKING:
    from flows.answers.answers import Answers
    from flows.engine.status import Status

Location = str | Path
# A path, or a Polars or pandas frame.
Source = Any


class Options(TypedDict, total=False):
    """`settings` is shaped like the settings file and wins over it; `interval` and `topics` win over both."""

    store: Location
    config: Location | None
    settings: Mapping[str, Any]
    interval: Interval | None
    topics: int | None
    follows: Location | None
    replace: bool


class Evaluation(NamedTuple):
    table: pl.DataFrame
    verdicts: list[str]


def open_store(store: Location = DEFAULT_STORE) -> "Answers":
    """The last good run's results."""
    from flows.answers.answers import Answers

    return Answers(Store(store))


def run(
    *inputs: Source,
    since: date | str | None = None,
    until: date | str | None = None,
    **options: Unpack[Options],
) -> "Answers":
    """One fit over the range. Inputs replace the remembered sources; without any, those are read again.

    Dropping posts that only the store still has needs `replace=True`.
    """
    return open_store(_carry_out(inputs, options, command="run", since=since, until=until))


def nightly(*inputs: Source, as_of: date | str | None = None, **options: Unpack[Options]) -> "Answers":
    """Advance the online chain through every interval that closed before `as_of` (default: today, in UTC).

    Inputs are added to the remembered sources.
    """
    return open_store(_carry_out(inputs, options, command="nightly", as_of=as_of))


def backfill(*inputs: Source, since: date | str, until: date | str, **options: Unpack[Options]) -> "Answers":
    """Extend the online chain over a range of days. Inputs are added to the remembered sources."""
    return open_store(_carry_out(inputs, options, command="backfill", since=since, until=until))


def stage(name: str, *, force: bool = False, **options: Unpack[Options]) -> None:
    """Run one stage, and whatever it needs that is not cached. Publishes if no later stage is left due."""
    _carry_out((), options, command="stage", stage=name, force=force)


def status(*, store: Location = DEFAULT_STORE, config: Location | None = None) -> "Status":
    from flows.engine.status import read_status

    return read_status(Store(store), read_config(config))


def inspect(
    *inputs: Location, store: Location = DEFAULT_STORE, config: Location | None = None
) -> dict[str, Any]:
    """What the inputs hold, and what would be skipped. Nothing is stored."""
    from flows.archive.inspection import inspect_inputs
    from flows.engine.request import with_settings

    settings = with_settings(Store(store).remembered(), read_config(config), {}).settings
    return inspect_inputs(list(map(str, inputs)), settings)


def evaluate(
    *, store: Location = DEFAULT_STORE, labels: Source = None, outcomes: Source = None, sweeps: bool = False
) -> Evaluation:
    """Both models beside all their baselines. `sweeps` adds the papers' searches over settings."""
    from flows.evaluation.full import evaluate_store

    return Evaluation(*evaluate_store(Store(store), labels, outcomes, sweeps=sweeps))


def forget(user: str, *, store: Location = DEFAULT_STORE) -> int:
    """Remove a person's posts and all that was derived from them, for good. Returns the number of posts."""
    from flows.engine.forgetting import forget_user

    return forget_user(Store(store), user)


def prune(*, store: Location = DEFAULT_STORE) -> int:
    """Delete superseded outputs, but nothing archived or published. Returns the bytes freed."""
    from flows.engine.pruning import prune_store

    return prune_store(Store(store))


def read_config(path: Location | None) -> dict[str, Any] | None:
    if path is None and not Path(DEFAULT_CONFIG).exists():
        return None
    file = Path(path or DEFAULT_CONFIG)
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {file}: {error}") from None


def _carry_out(inputs: tuple[Source, ...], options: Options, **asked: Any) -> Path:
    from flows.engine.launch import launch
    from flows.engine.request import Request

    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    flags = dict(options.get("settings", {}))
    if (interval := options.get("interval")) is not None:
        flags["interval"] = interval
    if (topics := options.get("topics")) is not None:
        flags["topics"] = {**flags.get("topics", {}), "count": topics}
    store, follows = Store(options.get("store", DEFAULT_STORE)), options.get("follows")
    try:
        request = Request(
            config=read_config(options.get("config")),
            flags=flags,
            follows=follows and str(follows),
            replace=options.get("replace", False),
            **asked,
        )
    except ValidationError as error:
        raise InputError(
            "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        ) from None
    launch(store, request, inputs)
    return store.path
