"""Prints a frame to stdout as a table, CSV or JSON."""

import re
import sys
from typing import TYPE_CHECKING, Any

import click

from flows.printable import UNPRINTABLE, printable

if TYPE_CHECKING:
    import polars as pl

# A pipe has no width, and a row per line suits grep.
_PIPE_WIDTH = 1000


def show(frame: "pl.DataFrame", output_format: str, title: str | None = None) -> None:
    """Only a table carries the title. JSON is a list of objects."""
    from flows.answers.cells import flattened, for_csv

    if output_format == "json":
        show_json(frame.write_json())
    elif output_format == "csv":
        click.echo(for_csv(frame).write_csv(), nl=False)
    else:
        _show_table(flattened(frame), title)


def show_json(document: str) -> None:
    click.echo(re.sub(UNPRINTABLE, lambda match: f"\\u{ord(match[0]):04x}", document))


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return " ".join(str(value).split())


def _show_table(frame: "pl.DataFrame", title: str | None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, dtype in frame.schema.items():
        side: Any = "right" if dtype.is_numeric() else "left"
        # An id is there to be copied.
        table.add_column(Text(name), justify=side, overflow="fold", no_wrap=name == "user")
    for row in frame.iter_rows():
        table.add_row(*(Text(_cell(value)) for value in row))
    if title:
        console.print(Text(printable(title), style="bold"))
    console.print(table)
