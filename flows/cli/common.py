"""What every command shares: its two options, its progress display, and how it reports an error."""

import atexit
import gc
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click

from data_contracts.errors import InfluenceError
from flows import DEFAULT_CONFIG, DEFAULT_STORE, progress
from flows.printable import printable
from flows.store.addresses import is_address


def location(text: str) -> Path | str:
    """A path would lose one of an address's slashes."""
    return text if is_address(text) else Path(text)


def report_of(store: Path | str) -> Path | str:
    return store / "report.html" if isinstance(store, Path) else f"{store.rstrip('/')}/report.html"


def tell(text: str) -> None:
    """A remark for the person at the terminal, kept apart from the results."""
    click.echo(printable(text), err=True)


def format_option(default: str = "table") -> Callable:
    formats = click.Choice(["table", "csv", "json"])
    return click.option("--format", "output_format", type=formats, default=default, show_default=True)


def date_option(*names: str, help: str, required: bool = False) -> Callable:
    return click.option(
        *names,
        type=click.DateTime(["%Y-%m-%d"]),
        metavar="DATE",
        callback=lambda _context, _option, moment: moment and moment.date(),
        help=help,
        required=required,
    )


def command(name: str | None = None, *, store: str = DEFAULT_STORE, reads_config: bool = False) -> Callable:
    """A command that accepts --store and --config, and turns an expected failure into one message."""

    def decorate(function: Callable) -> click.Command:
        @wraps(function)
        def guarded(**arguments: Any) -> None:
            try:
                function(**arguments)
            except BrokenPipeError:
                raise  # click ends quietly
            except (InfluenceError, OSError) as error:
                tell(f"Error: {error}")
                sys.exit(getattr(error, "exit_code", 1))

        built = click.command(name)(guarded)
        built.params += [
            click.Option(
                ["--store"],
                type=location,
                metavar="DIR",
                default=store,
                show_default=True,
                help="The store: a folder, or s3://BUCKET/PREFIX.",
            ),
            click.Option(
                ["--config"],
                type=click.Path(exists=True, dir_okay=False, path_type=Path),
                help=f"The settings file.  [default: {DEFAULT_CONFIG}, if present]",
                expose_value=reads_config,
            ),
        ]
        return built

    return decorate


@contextmanager
def showing_progress() -> Iterator[None]:
    """Lines on stderr, under a spinner with the latest detail. A log file gets a detail now and then."""
    from rich.console import Console
    from rich.text import Text

    atexit.register(gc.freeze)  # or the last collections walk every object of JAX and Numba, for 0.4 s
    console = Console(stderr=True, soft_wrap=True)

    class Display(logging.Handler):
        last_line = logging.makeLogRecord({}).created

        def emit(self, record: logging.LogRecord) -> None:
            text = Text(
                printable(record.getMessage()), style="yellow" if record.levelno > logging.INFO else ""
            )
            if record.levelno < logging.INFO and (
                console.is_terminal or record.created < self.last_line + 10
            ):
                spinner.update(text)
            else:
                console.print(text)
                self.last_line = record.created

    handler = Display()
    progress.logger.addHandler(handler)
    progress.logger.setLevel(logging.DEBUG)
    progress.logger.propagate = False
    try:
        with console.status("starting") as spinner:
            yield
    finally:
        progress.logger.removeHandler(handler)
        progress.logger.propagate = True
