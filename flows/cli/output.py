"""Prints answers to stdout: as tables for a person to read, or in full as CSV or JSON."""

import json
import re
import sys
from collections.abc import Callable
from datetime import date
from typing import Any

import click
import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from data_contracts.intervals import DAY, next_interval
from data_contracts.tables.rankings import ALL_TOPICS
from flows import STAGES
from flows.answers.explain import Explanation
from flows.answers.lookup import find_interval, find_intervals, find_topic
from flows.answers.top import is_in_sample
from flows.answers.writers import flattened, for_csv
from flows.printable import UNPRINTABLE, printable
from flows.stages.curation import curation_of
from flows.stages.rankings.lists import MOVEMENTS
from flows.store.results import Results

# A pipe has no width, and a row per line suits grep.
_PIPE_WIDTH = 1000
_EXCERPT_LENGTH = 160
_PEAKS = 3
_WORDS = 8


def show(
    frame: pl.DataFrame, output_format: str, title: str | None = None, for_reading: Callable = pl.DataFrame
) -> None:
    """Only a table carries the title, and is laid out `for_reading`. JSON is a list of objects."""
    if output_format == "json":
        show_json(frame.write_json())
    elif output_format == "csv":
        click.echo(for_csv(frame).write_csv(), nl=False)
    else:
        _show_table(flattened(for_reading(frame)), title)


def show_json(document: str) -> None:
    click.echo(re.sub(UNPRINTABLE, lambda match: f"\\u{ord(match[0]):04x}", document))


def show_tests(table: pl.DataFrame, verdicts: list[str], output_format: str, *, is_whole: bool) -> list[str]:
    """What `evaluate` found. Returns the sentences that go with it."""
    from flows.report.quality import summarised

    if output_format != "table":
        show(table, output_format)
    elif is_whole:
        for (test, metric), rows in table.group_by("test", "metric", maintain_order=True):
            rows = rows.sort("value", descending=True, nulls_last=True).drop("test", "metric", "is_model")
            show(rows, output_format, f"{test}: {metric}")
    else:
        summary, told = summarised(table, verdicts)
        show(summary, output_format)
        return [*told, "`--all` shows every method, and so does the report's Quality page."]
    return verdicts


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return " ".join(str(value).split())


def _show_table(frame: pl.DataFrame, title: str | None) -> None:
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


def _percent(name: str) -> pl.Expr:
    return pl.format("{}%", (100 * pl.col(name)).round().cast(pl.Int32)).alias(name)


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """Without the columns that say nothing: empty ones, absent likes and readers, names that repeat ids."""
    idle = [column.name for column in frame if frame.height and column.null_count() == frame.height]
    idle += [
        name for name in ("likes", "from_readers", "discounted") if name in frame and not frame[name].sum()
    ]
    if "user" in frame and frame["name"].equals(frame["user"]):
        idle.append("name")
    if "is_thin" in frame:
        frame = frame.with_columns(evidence=pl.when("is_thin").then(pl.lit("thin")))
        idle += ["is_thin"] if frame["is_thin"].any() else ["is_thin", "evidence"]
    return frame.drop(set(idle))


def topics_table(topics: pl.DataFrame) -> pl.DataFrame:
    seeded = ["is_seeded"] if topics["is_seeded"].any() else []
    words, figures = pl.col("words").list.head(_WORDS), map(_percent, ("share", "stability"))
    return trimmed(
        topics.select("topic", "name", "posts", *figures, words, "leaders", *seeded, "born", "retired")
    )


def typical_table(topics: pl.DataFrame) -> pl.DataFrame:
    return topics.select("topic", post=pl.col("typical_posts").list.first()).drop_nulls()


def ranking_table(people: pl.DataFrame) -> pl.DataFrame:
    change = pl.col("change")
    moved = (
        pl.when(change > 0)
        .then(pl.format("+{}", change))
        .when(change == 0)
        .then(pl.lit("="))
        .when(change.is_null() & pl.col("rank").is_not_null() & change.is_not_null().any())
        .then(pl.lit("in"))
        .otherwise(change.cast(pl.String))
    )
    low, high = pl.col("rank_low"), pl.col("rank_high")
    likely = pl.when(low == high).then(low.cast(pl.String)).otherwise(pl.format("{}-{}", low, high))
    people = people.select("rank", likely.alias("could be"), pl.exclude("rank", "rank_low", "rank_high"))
    people = people.with_columns(change=moved).drop("interval", "forecast_for", "is_in_sample", strict=False)
    return trimmed(people.with_columns(_percent("focus")) if "focus" in people else people)


def _topic_label(results: Results, typed: str | None) -> str:
    if (topic := find_topic(results, typed)) == ALL_TOPICS:
        return "all topics"
    return f"topic {topic} ({curation_of(results).topics.filter(topic=topic)['name'][0]})"


def _interval_label(results: Results, start: date) -> str:
    interval = results.settings.interval
    label = {"day": f"{start}", "week": f"the week of {start}", "month": f"{start:%B %Y}"}[interval]
    return f"{label} (partial)" if start in results.state.partial else label


def scope(
    results: Results,
    topic: str | None,
    at: date | None,
    since: date | None = None,
    until: date | None = None,
    about: str | None = None,
) -> str:
    starts = find_intervals(results, since, until)
    end = next_interval(starts[-1], results.settings.interval) - DAY
    whole = f"{starts[0]} to {min(end, results.state.last_day or end)}"
    when = _interval_label(results, find_interval(results, at)) if at else whole
    return f"{_topic_label(results, topic) if about is None else repr(about[:80])}, {when}"


def ranking_title(
    results: Results,
    topic: str | None,
    at: date | None,
    forecast: bool,
    listing: str,
    since: date | None,
    until: date | None,
) -> str:
    made = find_interval(results, at or results.intervals[-1])
    if not forecast:
        covered = scope(results, topic, made if listing in MOVEMENTS else at, since, until)
        return f"{listing.capitalize()} on {covered}"
    target, source = (
        _interval_label(results, start) for start in (next_interval(made, results.settings.interval), made)
    )
    title = f"Forecast {listing} on {_topic_label(results, topic)} for {target}, from {source}"
    return f"{title}; in-sample: the fit had seen what it forecast" if is_in_sample(results, made) else title


def show_explanation(
    explanation: Explanation,
    output_format: str,
    results: Results,
    topic: str | None,
    at: date | None,
    about: str | None = None,
) -> None:
    """JSON is one object with a list for each part. CSV is one table, with the part in its first column."""
    parts = {name: part for name, part in explanation._asdict().items() if isinstance(part, pl.DataFrame)}
    if output_format == "json":
        lists = {name: json.loads(part.write_json()) for name, part in parts.items()}
        show_json(
            json.dumps({"user": explanation.user, "name": explanation.name, **lists}, ensure_ascii=False)
        )
    elif output_format == "csv":
        labelled = [
            part.select(pl.lit(name).alias("section"), pl.all()).head(part.height)
            for name, part in parts.items()
        ]
        show(pl.concat(labelled, how="diagonal_relaxed"), output_format)
    else:
        _tell_story(explanation, scope(results, topic, at, about=about))


def _tell_story(explanation: Explanation, covered: str) -> None:
    user, name = explanation.user, explanation.name
    who = " ".join((user if name == user else f"{name} ({user})").split())
    click.echo(printable(f"{who} on {covered}"))
    if explanation.scores.is_empty():
        click.echo("They have no score here.")
    text = pl.col("text")
    posts = explanation.posts.select(
        pl.col("created_at").dt.date().alias("date"),
        pl.when(pl.col("author") != user).then("author").alias("written by"),
        pl.col("^(responses|likes|topic|share)$"),
        pl.when(text.str.len_chars() > _EXCERPT_LENGTH)
        .then(text.str.head(_EXCERPT_LENGTH) + "…")
        .otherwise(text),
        pl.coalesce("url", "post_id").alias("post"),
    )
    peaks = explanation.history.filter(pl.col("score") > 0).sort(
        "score", descending=True, maintain_order=True
    )
    for title, part in {
        "Scores": explanation.scores.rename({"ranked": "out of"}),
        "Best intervals": peaks.select("interval", "score").head(_PEAKS),
        "Interactions received, and what the model makes each weigh": explanation.types,
        "Who responded most": explanation.people.with_columns(_percent("part")),
        "Posts that did most": posts,
        "What was discounted, on all topics": explanation.discounts,
    }.items():
        if part.height:
            click.echo()
            show(trimmed(part), "table", title)


def status_table(states: pl.DataFrame) -> pl.DataFrame:
    """A column for each stage, and a row for each run of intervals that are alike."""
    grid = states.pivot("stage", index="interval", values="state")
    stages = [stage for stage in STAGES if stage in grid.columns]
    return (
        grid.group_by(run=pl.struct(stages).rle_id(), maintain_order=True)
        .agg(pl.first("interval").alias("from"), pl.last("interval").alias("to"), pl.first(*stages))
        .drop("run")
    )


def show_facts(facts: dict[str, Any], output_format: str) -> None:
    if output_format == "json":
        click.echo(json.dumps(facts, indent=2, default=str))
    else:
        values = [
            value if isinstance(value, str) else json.dumps(value, default=str) for value in facts.values()
        ]
        show(pl.DataFrame({"fact": list(facts), "value": values}), output_format)
