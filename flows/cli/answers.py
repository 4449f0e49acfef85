"""The commands that put questions to the last published results, or write them to files."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

import click

from flows.cli import deferred
from flows.cli.common import command, date_option, format_option, tell
from flows.cli.trust import filter_options

topic_option = click.option("--topic", metavar="ID|NAME", help="One topic; a word of its name will do.")
_at_option = date_option("--at", help="The interval that holds this day.  [default: the whole range]")
_about_option = click.option("--about", metavar="TEXT", help="Any subject, in words, in place of --topic.")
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


def _count_option(default: int, help: str) -> Callable:
    return click.option(
        "-k", type=click.IntRange(1, 10**9), default=default, show_default=True, metavar="N", help=help
    )


def open_answers(store: Path) -> "deferred.api.Answers":
    answers = deferred.api.open_store(store)
    if remark := answers.staleness():
        tell(remark)
    return answers


@command()
@click.option("--emerging", is_flag=True, help="List new subjects instead: words that burst together.")
@click.option("--fine", is_flag=True, help="List the fine topics that `predict` and `measures` use instead.")
@format_option()
def topics(emerging: bool, fine: bool, output_format: str, store: Path) -> None:
    """List the topics, with their words, leaders and typical posts."""
    if emerging and fine:
        raise click.UsageError("Choose one of --emerging and --fine.")
    answers = open_answers(store)
    if emerging or fine:
        deferred.output.show(answers.emerging() if emerging else answers.fine_topics(), output_format)
    else:
        listed = answers.topics()
        deferred.output.show(listed, output_format, for_reading=deferred.output.topics_table)
        if output_format == "table" and (typical := deferred.output.typical_table(listed)).height:
            click.echo()
            deferred.output.show(typical, output_format, "Typical posts")


@command()
@topic_option
@_about_option
@_at_option
@date_option("--from", "since", help="Rank the intervals from this day on together.")
@date_option("--to", "until", help="Rank the intervals up to this day together.")
@click.option("--forecast", is_flag=True, help="Rank the interval after --at, or after the latest.")
@_count_option(10, "People to list.")
@click.option("--risers", is_flag=True, help="Those who have gained most, beyond chance.")
@click.option("--fallers", is_flag=True, help="Those who have lost most, beyond chance.")
@click.option("--newcomers", is_flag=True, help="Those who had no score before.")
@click.option("--specialists", is_flag=True, help="Those with half or more of their score on --topic.")
@format_option()
@filter_options
def top(
    topic: str | None,
    about: str | None,
    at: date | None,
    since: date | None,
    until: date | None,
    forecast: bool,
    k: int,
    output_format: str,
    store: Path,
    filters: dict[str, Any],
    **lists: bool,
) -> None:
    """Rank the most influential people.

    The list is for all topics without --topic, and for the whole range without a date.
    """
    chosen: list[Any] = [name for name, is_asked in lists.items() if is_asked] or ["leaders"]
    if len(chosen) > 1:
        raise click.UsageError("Choose one of --risers, --fallers, --newcomers and --specialists.")
    answers = open_answers(store)
    people = answers.top(topic, at, forecast, k, chosen[0], about=about, since=since, until=until, **filters)
    if about is not None:
        deferred.quoting.show_leaders(answers.results, people, output_format, about, at, since, until)
        return
    title = deferred.output.ranking_title(answers.results, topic, at, forecast, chosen[0], since, until)
    deferred.output.show(people, output_format, title, deferred.output.ranking_table)
    if forecast and output_format != "table":
        tell(title)
    if people.is_empty():
        is_change = chosen[0] in ("risers", "fallers") and not forecast
        tell("Nobody is on this list" + (": no change is beyond chance." if is_change else "."))
    elif output_format == "table" and people["is_thin"].any():
        tell("thin: too few responses or likes to rely on. `influence explain USER` shows the evidence.")


@command()
@click.argument("user", required=False)
@click.option("--fine-topic", type=int, metavar="ID", help="One of `influence topics --fine`.")
@_count_option(10, "Rows to list.")
@format_option()
def measures(user: str | None, fine_topic: int | None, k: int, output_format: str, store: Path) -> None:
    """Show the four measures that predictions learn from."""
    rows = open_answers(store).measures(user, fine_topic, k)
    deferred.output.show(rows, output_format, for_reading=deferred.output.trimmed)


@command()
@click.argument("user")
@topic_option
@_about_option
@_at_option
@_count_option(5, "People and posts to list.")
@format_option()
def explain(
    user: str, topic: str | None, about: str | None, at: date | None, k: int, output_format: str, store: Path
) -> None:
    """Show the posts, people and interactions behind a score.

    USER is an id or a name.
    """
    answers = open_answers(store)
    explanation = answers.explain(user, topic, at, k, about=about)
    deferred.output.show_explanation(explanation, output_format, answers.results, topic, at, about)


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
    kinds = "Only this kind of edge: reply, repost, quote, mention, hashtag or follow. May be repeated."
    types_option = click.option("--type", "types", multiple=True, metavar="TYPE", help=kinds)
    return command(what)(types_option(write) if what == "graph" else write)


export = click.Group(
    "export", list(map(_export_command, _EXPORTS)), help="Write scores, posts' topics or the graph to a file."
)
