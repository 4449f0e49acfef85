"""The commands that run the pipeline."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from flows import DEFAULT_STORE, STAGES
from flows.cli import deferred
from flows.cli.common import command, date_option, format_option, report_of, showing_progress, tell

_inputs_argument = click.argument("inputs", metavar="[INPUT]...", nargs=-1)
_replace_option = click.option(
    "--replace", is_flag=True, help="Allow dropping posts that only the store still has."
)


def _fit_options(*, needs_range: bool) -> Callable[[Callable], Callable]:
    options = (
        _inputs_argument,
        date_option("--from", "since", help="The first day.", required=needs_range),
        date_option("--to", "until", help="The last day.", required=needs_range),
        click.option("--interval", type=click.Choice(["day", "week", "month"]), help="At first: week."),
        click.option("--topics", type=int, metavar="N", help="The number of topics. At first: 10."),
        click.option("--follows", type=Path, metavar="FILE", help="A table of follower, followed."),
        _replace_option,
    )

    def decorate(function: Callable) -> Callable:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _tell_next_steps(store: Path | str) -> None:
    option = "" if store == Path(DEFAULT_STORE) else f" --store {store}"
    tell(f"Ask with `influence topics{option}`, `top` and `predict`, or open {report_of(store)}")


@command(reads_config=True)
@_fit_options(needs_range=False)
def run(inputs: tuple[str, ...], **options: Any) -> None:
    """Fit the models over a range of posts.

    INPUT is a file, a folder or a glob. Without one, the store's sources are read again.
    """
    with showing_progress():
        deferred.api.run(*inputs, **options)
    _tell_next_steps(options["store"])


@command(reads_config=True)
@_fit_options(needs_range=True)
def backfill(inputs: tuple[str, ...], **options: Any) -> None:
    """Do for a range of days what nightly runs would have done.

    INPUT is added to the store's sources.
    """
    with showing_progress():
        deferred.api.backfill(*inputs, **options)
    _tell_next_steps(options["store"])


@command(reads_config=True)
@_inputs_argument
@date_option("--as-of", help="Act as if it were the start of this day.  [default: today, in UTC]")
@_replace_option
def nightly(inputs: tuple[str, ...], **options: Any) -> None:
    """Take in new posts, through the last closed interval.

    INPUT is added to the store's sources.
    """
    with showing_progress():
        deferred.api.nightly(*inputs, **options)


@command(reads_config=True)
@click.argument("name", type=click.Choice(STAGES), metavar="NAME")
@click.option("--force", is_flag=True, help="Compute it even if it is cached.")
def stage(name: str, **options: Any) -> None:
    """Run one stage, and whatever it needs.

    NAME is snapshot, adjacency, topics, ttim, sictr or evaluation.
    """
    with showing_progress():
        deferred.api.stage(name, **options)


@command()
@click.argument("file", type=Path)
@click.option("--users", type=int, default=2000, show_default=True, metavar="N")
@click.option("--posts", type=int, default=20_000, show_default=True, metavar="N")
@click.option("--intervals", type=int, default=10, show_default=True, metavar="N", help="Days.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="N")
def simulate(file: Path, store: Path, **size: int) -> None:
    """Write a made-up community, and print what was planted in it.

    FILE ends in .parquet, .csv or .jsonl. Run it with --interval day.
    """
    from flows import simulation

    with showing_progress():
        truth = simulation.simulate(file, **size)
    click.echo(json.dumps(asdict(truth), default=str))


@command()
@click.option(
    "--labels", type=Path, metavar="FILE", help="Known influencers: user, and maybe value and topic."
)
@click.option("--outcomes", type=Path, metavar="FILE", help="A value for each post_id, such as upvotes.")
@click.option("--sweeps", is_flag=True, help="Add the papers' searches over settings.")
@click.option("--all", "is_whole", is_flag=True, help="Show every method in every test, as JSON and CSV do.")
@format_option()
def evaluate(output_format: str, is_whole: bool, **options: Any) -> None:
    """Test both models against their baselines, on your data."""
    with showing_progress():
        table, verdicts = deferred.api.evaluate(**options)
    for verdict in deferred.output.show_tests(table, verdicts, output_format, is_whole=is_whole):
        tell(verdict)
