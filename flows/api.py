"""The Python interface, which the command line also uses.

    from flows import api
    answers = api.run("posts.csv", interval="day")
    answers.top(topic=0)

Inputs are paths, globs or Polars or pandas frames. Results are Polars frames.
The pipeline is imported where it is used, since a question is quicker without it.
"""

from collections.abc import Callable, Collection, Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, Unpack

import polars as pl
from pydantic import ValidationError

from data_contracts.errors import InputError
from data_contracts.intervals import Interval
from flows import DEFAULT_PORT, DEFAULT_STORE
from flows.environment import temporary_environment
from flows.pipeline.request import Request, read_config, with_settings
from flows.store.copying import copy_store
from flows.store.store import Store
from flows.view import Answers

if TYPE_CHECKING:
    from flows.pipeline.status import Status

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


def open_store(store: Location = DEFAULT_STORE) -> Answers:
    """The last good run's results."""
    return Answers(Store(store))


def run(
    *inputs: Source,
    since: date | str | None = None,
    until: date | str | None = None,
    **options: Unpack[Options],
) -> Answers:
    """One fit over the range. Inputs replace the remembered sources; without any, those are read again.

    Dropping posts that only the store still has needs `replace=True`.
    """
    return open_store(_carry_out(inputs, options, command="run", since=since, until=until))


def nightly(*inputs: Source, as_of: date | str | None = None, **options: Unpack[Options]) -> Answers:
    """Advance the online chain through every interval that closed before `as_of` (default: today, in UTC).

    Inputs are added to the remembered sources.
    """
    return open_store(_carry_out(inputs, options, command="nightly", as_of=as_of))


def backfill(*inputs: Source, since: date | str, until: date | str, **options: Unpack[Options]) -> Answers:
    """Extend the online chain over a range of days. Inputs are added to the remembered sources."""
    return open_store(_carry_out(inputs, options, command="backfill", since=since, until=until))


def stage(name: str, *, force: bool = False, **options: Unpack[Options]) -> None:
    """Run one stage, and whatever it needs that is not cached. Publishes if no later stage is left due."""
    _carry_out((), options, command="stage", stage=name, force=force)


def status(*, store: Location = DEFAULT_STORE, config: Location | None = None) -> "Status":
    from flows.pipeline.status import read_status

    return read_status(Store(store), read_config(config))


@temporary_environment()
def inspect(
    *inputs: Location, store: Location = DEFAULT_STORE, config: Location | None = None
) -> dict[str, Any]:
    """What the inputs hold, and what would be skipped. Nothing is stored."""
    from flows.archive.inspection import inspect_inputs

    settings = with_settings(Store(store).remembered(), read_config(config), {}).settings
    return inspect_inputs(list(map(str, inputs)), settings)


@temporary_environment()
def evaluate(
    *, store: Location = DEFAULT_STORE, labels: Source = None, outcomes: Source = None, sweeps: bool = False
) -> Evaluation:
    """Both models beside all their baselines. `sweeps` adds the papers' searches over settings."""
    from flows.evaluation.full import evaluate_store
    from flows.report import show_evaluation

    target = Store(store)
    results, found = target.results(), Evaluation(*evaluate_store(target, labels, outcomes, sweeps=sweeps))
    show_evaluation(target, results, *found)
    return found


def serve(
    *,
    store: Location = DEFAULT_STORE,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    allow_hosts: Collection[str] = (),
    on_start: Callable[[str], object] = print,
) -> None:
    """Serve the web app until interrupted. `on_start` is given its address."""
    from flows import app

    app.serve(Store(store), host, port, allow_hosts, on_start)


def digest(
    at: date | str | None = None,
    *,
    store: Location = DEFAULT_STORE,
    config: Location | None = None,
    send: bool = False,
) -> str:
    """`Answers.digest`, which `send` also delivers as the `[notify]` settings say."""
    answers = open_store(store)
    markdown = answers.digest(at)
    if send:
        from flows.digest.delivery import deliver

        deliver(with_settings(answers.store.remembered(), read_config(config), {}).settings.notify, markdown)
    return markdown


@temporary_environment()
def forget(user: str, *, store: Location = DEFAULT_STORE) -> int:
    """Remove a person's posts and all that was derived from them, for good. Returns the number of posts."""
    from flows.orchestration import orchestrate
    from flows.pipeline.forgetting import forget_user

    return forget_user(Store(store), user, orchestrate)


def prune(*, store: Location = DEFAULT_STORE) -> int:
    """Delete superseded outputs, but nothing archived or published. Returns the bytes freed."""
    from flows.pipeline.pruning import prune_store

    return prune_store(Store(store))


def copy(target: Location, *, store: Location = DEFAULT_STORE) -> int:
    """Copy the store to a new folder or address on S3, without the user's sources. Returns its bytes."""
    return copy_store(Store(store), Store(target))


@temporary_environment()
def _carry_out(inputs: tuple[Source, ...], options: Options, **asked: Any) -> Path:
    from flows.orchestration import orchestrate
    from flows.pipeline.launch import launch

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
    launch(store, request, inputs, orchestrate)
    return store.path
