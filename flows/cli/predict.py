"""The commands that take a subject in words."""

import os
from pathlib import Path
from typing import Any

import click

from flows.cli import deferred
from flows.cli.answers import open_answers
from flows.cli.common import command, format_option, tell
from flows.cli.trust import filter_options


@command()
@click.argument("text")
@click.option(
    "-k", type=click.IntRange(1, 10**9), default=10, show_default=True, metavar="N", help="People to list."
)
@click.option("--distinct", is_flag=True, help="Choose each next person for the audience that they add.")
@click.option("--output", type=Path, metavar="FILE", help="Also write the shortlist, as .html or .xlsx.")
@format_option()
@filter_options
def predict(
    text: str,
    k: int,
    distinct: bool,
    output: Path | None,
    output_format: str,
    store: Path,
    filters: dict[str, Any],
) -> None:
    """Rank who would be influential on a new topic, with the posts that show it.

    TEXT describes the topic, in a few words or a whole post.
    """
    # Its products are tiny, and idle BLAS threads would spin on the cores that read the tables.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with deferred.uncollected():
        answers = open_answers(store)
        if output:
            tell(f"Wrote {answers.shortlist(text, output, k, distinct=distinct, **filters)}")
        people = answers.predict(text, k, distinct=distinct, **filters)
        deferred.quoting.show_quoted(people, output_format, text)
    for remark in answers.remarks(text):
        tell(remark)
