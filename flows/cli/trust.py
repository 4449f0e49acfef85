"""The commands about who is doubted and who is the same person, and the filters of `top` and `predict`."""

from collections.abc import Callable
from datetime import date
from functools import wraps
from pathlib import Path
from typing import Any

import click

from flows.cli import deferred
from flows.cli.common import command, date_option, format_option, tell

_COUNT = click.IntRange(0, 10**12)
_FILTERS = {
    "authors_only": click.option("--authors-only", is_flag=True, help="Only people who have posted here."),
    "active_since": date_option("--active-since", help="Only people who have posted since this day."),
    "among": click.option("--among", type=Path, metavar="FILE", help="Only the ids or names in this file."),
    "min_followers": click.option("--min-followers", type=_COUNT, metavar="N", help="At least N followers."),
    "max_followers": click.option("--max-followers", type=_COUNT, metavar="N", help="At most N followers."),
    "with_suspects": click.option(
        "--with-suspects", is_flag=True, help="Bring back those whom `influence suspects` lists."
    ),
}


def filter_options(function: Callable) -> Callable:
    """Adds the six options, and hands them to the command as one dict `filters`, with `Filters`' fields."""

    @wraps(function)
    def gathered(**arguments: Any) -> Any:
        filters = {name: arguments.pop(name) for name in _FILTERS}
        return function(filters=filters, **arguments)

    for option in reversed(_FILTERS.values()):
        gathered = option(gathered)
    return gathered


@command()
@date_option("--at", help="As of the night that holds this day, in a chain.  [default: the latest]")
@format_option()
def suspects(at: date | None, output_format: str, store: Path) -> None:
    """List the accounts that rankings leave out, and why.

    These are patterns in the posts, not verdicts on the people.
    """
    answers = deferred.api.open_store(store)
    listed = answers.suspects(at)
    columns = "group", "user", "name", "reason"
    deferred.output.show(
        listed, output_format, None, lambda rows: deferred.output.trimmed(rows.select(columns))
    )
    if "trust" not in answers.results.state.outputs:
        tell("These results are from a release that looked for no suspects. Repeat the last run.")
    elif not answers.results.settings.trust.enabled:
        tell("Nobody is doubted, since the setting trust.enabled is false.")
    elif listed.is_empty():
        tell("No account shows a doubtful pattern.")
    else:
        tell(
            "These are patterns, not verdicts: read their posts with `influence explain USER`. "
            "--with-suspects brings them back to a list, and the setting trust.clear clears one for good."
        )


@command()
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["toml", "table", "csv", "json"]),
    default="toml",
    show_default=True,
)
def aliases(output_format: str, store: Path) -> None:
    """Suggest ids that may be one person, as a settings table.

    Delete the lines that are wrong, add the rest to the settings file, and run again.
    """
    from flows.answers.aliases import as_toml

    suggestions = deferred.api.open_store(store).aliases()
    if output_format == "toml":
        click.echo(as_toml(suggestions))
    else:
        deferred.output.show(suggestions, output_format)
    if suggestions.is_empty():
        tell("No ids look like one person's.")
