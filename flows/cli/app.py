"""The commands that bring the results to people: the web app and the digest."""

from datetime import date
from pathlib import Path

import click

from flows import DEFAULT_PORT
from flows.cli import deferred
from flows.cli.common import command, date_option, tell


@command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    show_default=True,
    metavar="N",
    help="0 takes any that is free.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="Any but loopback needs INFLUENCE_APP_TOKEN.",
)
@click.option(
    "--allow-host",
    "names",
    multiple=True,
    metavar="NAME",
    help="A name by which others reach it. Needs the token too.",
)
def serve(port: int, host: str, names: tuple[str, ...], store: Path) -> None:
    """Explore the store in a browser. It follows each new run."""
    deferred.api.serve(
        store=store,
        host=host,
        port=port,
        allow_hosts=names,
        on_start=lambda url: tell(f"Open {url} (Ctrl+C stops it)."),
    )


@command(reads_config=True)
@date_option(
    "--at",
    help="The interval that it ends with.  [default: the latest whole one]",
)
@click.option("--send", is_flag=True, help="Also send it now, to where the setting notify.to says.")
def digest(at: date | None, send: bool, store: Path, config: Path | None) -> None:
    """Say what changed in a week or month, as Markdown."""
    click.echo(deferred.api.digest(at, store=store, config=config, send=send), nl=False)
    if send:
        tell("Sent.")
