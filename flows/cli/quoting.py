"""Prints rankings whose rows quote posts."""

import sys
import textwrap
from datetime import date

import click
import polars as pl
from rich.console import Console

from flows.answers.quotations import excerpt
from flows.cli.common import tell
from flows.cli.output import scope, show, trimmed
from flows.printable import printable
from flows.store.results import Results

_SHOWN = "^(rank|user|name|score|lift|matches|responses|added_audience|last_seen|words|is_thin)$"
_LENGTH = 200


def show_leaders(
    results: Results,
    people: pl.DataFrame,
    output_format: str,
    about: str,
    at: date | None,
    since: date | None = None,
    until: date | None = None,
) -> None:
    covered = scope(results, None, at, since, until, about)
    show_quoted(people, output_format, about, f"Leaders on {covered}")


def show_quoted(people: pl.DataFrame, output_format: str, subject: str, title: str | None = None) -> None:
    """JSON has each post in full. CSV has passages in one cell, and a table has them below it."""
    if output_format == "json":
        show(people, output_format)
        return
    quotes = [_quotes(row, subject) for row in people.iter_rows(named=True)]
    if output_format == "csv":
        cells = [" | ".join(" ".join(filter(None, quote)) for quote in posts) for posts in quotes]
        show(people.with_columns(posts=pl.Series(cells, dtype=pl.String)), output_format)
        return
    show(trimmed(people.select(pl.col(_SHOWN))), output_format, title)
    for row, posts in zip(people.iter_rows(named=True), quotes, strict=True):
        if posts:
            whose = "(in other people's posts)" if row["is_quoted_by_others"] else ""
            part = "" if row["matches"] else "(on only part of the subject)"
            click.echo()
            _line(
                " ".join(filter(None, (f"{row['rank']}.", row["name"], row["profile_url"], whose, part))), ""
            )
        for day, text, url in posts:
            _line(f"{day} {text} {url or ''}", "   ")
    if people["last_seen"].null_count() > people.height / 2:
        tell("Most of these never post here: others name or repost them. --authors-only leaves them out.")
    if people.is_empty():
        tell("Nobody is on this list.")
    elif people["is_thin"].any():
        tell(
            "thin: too little on this subject to rely on. `influence explain USER --about TEXT` shows it all."
        )


def _quotes(row: dict, subject: str) -> list[tuple[str, str, str | None]]:
    words = row.get("words") or [word for word in subject.split()[:30] if len(word) > 3]
    return [
        (str(post["created_at"].date()), excerpt(post["text"], words, _LENGTH), post["url"])
        for post in row["posts"]
    ]


def _line(text: str, indent: str) -> None:
    """A pipe gets one line, which suits grep."""
    text = printable(" ".join(text.split()))
    if sys.stdout.isatty():
        width = Console().width
        text = f"\n{indent}  ".join(
            textwrap.wrap(text, max(width - 6, 20), break_long_words=False, break_on_hyphens=False)
        )
    click.echo(indent + text)
