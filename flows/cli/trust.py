"""The commands about who is doubted and who is the same person, and the filters of `top` and `predict`."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from flows.cli.common import date_option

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
