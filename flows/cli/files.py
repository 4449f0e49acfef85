"""The commands that write files to take away."""

from pathlib import Path
from typing import Any

import click

from flows.cli.answers import open_answers, topic_option
from flows.cli.common import command, date_option, tell

_pseudonymise_option = click.option(
    "--pseudonymise",
    "--pseudonymize",
    is_flag=True,
    help="Replace people with keyed pseudonyms; drop text and links.",
)

_EXPORTS: dict[Any, str] = {
    "scores": "Write user, interval, topic, score and forecast.\n\nFILE ends in .parquet, .csv or .xlsx.",
    "post-topics": "Write post_id, topic and share.\n\nFILE ends in .parquet, .csv or .xlsx.",
    "graph": "Write who acted on whom, and when.\n\nFILE ends in .gexf (for Gephi), .parquet, .csv or .xlsx.",
}


@command()
@click.option("--output", type=Path, metavar="FILE", help="[default: report.html in the store]")
@_pseudonymise_option
def report(output: Path | None, pseudonymise: bool, store: Path) -> None:
    """Write the report, one HTML file that works offline."""
    tell(f"Wrote {open_answers(store).report(output, pseudonymise)}")


def _export_command(what: Any) -> click.Command:
    @click.argument("file", type=Path)
    @topic_option
    @date_option("--from", "since", help="The first day.")
    @date_option("--to", "until", help="The last day.")
    @_pseudonymise_option
    def write(file: Path, store: Path, **options: Any) -> None:
        tell(f"Wrote {open_answers(store).export(what, file, **options):,} rows to {file}")

    write.__doc__ = _EXPORTS[what]
    return command(what)(write)


export = click.Group(
    "export", list(map(_export_command, _EXPORTS)), help="Write scores, posts' topics or the graph to a file."
)
