"""Answers as a person reads them in a terminal. CSV and JSON carry the full frames instead."""

import json
from datetime import date

import click
import polars as pl

from data_contracts.intervals import next_interval
from data_contracts.tables.rankings import ALL_TOPICS
from data_contracts.tables.topics import TOPICS
from flows.answers.explain import Explanation
from flows.answers.lookup import find_interval, find_topic
from flows.answers.top import is_in_sample
from flows.cli.output import show, show_json
from flows.printable import printable
from flows.stages.rankings.lists import MOVEMENTS
from flows.store.results import Results

_EXCERPT_LENGTH = 160
_PEAKS = 3
_WORDS = 8


def _percent(name: str) -> pl.Expr:
    return pl.format("{}%", (100 * pl.col(name)).round().cast(pl.Int32)).alias(name)


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """Without the columns that say nothing: empty ones, absent likes and readers, names that repeat ids."""
    idle = [column.name for column in frame if frame.height and column.null_count() == frame.height]
    idle += [name for name in ("likes", "from_readers") if name in frame and not frame[name].sum()]
    if "user" in frame and frame["name"].equals(frame["user"]):
        idle.append("name")
    if "is_thin" in frame:
        frame = frame.with_columns(evidence=pl.when("is_thin").then(pl.lit("thin")))
        idle += ["is_thin"] if frame["is_thin"].any() else ["is_thin", "evidence"]
    return frame.drop(set(idle))


def topics_table(topics: pl.DataFrame) -> pl.DataFrame:
    seeded = ["is_seeded"] if topics["is_seeded"].any() else []
    words = pl.col("words").list.head(_WORDS)
    return topics.select("topic", "name", "posts", _percent("share"), words, "leaders", *seeded)


def ranking_table(people: pl.DataFrame) -> pl.DataFrame:
    change = pl.col("change")
    moved = (
        pl.when(change > 0)
        .then(pl.format("+{}", change))
        .when(change == 0)
        .then(pl.lit("="))
        .when(change.is_null() & pl.col("rank").is_not_null() & change.is_not_null().any())
        .then(pl.lit("new"))
        .otherwise(change.cast(pl.String))
    )
    people = people.with_columns(change=moved).drop("interval", "forecast_for", "is_in_sample", strict=False)
    return trimmed(people.with_columns(_percent("focus")) if "focus" in people else people)


def prediction_table(people: pl.DataFrame) -> pl.DataFrame:
    nearest = pl.col("topics").list.first().alias("nearest known topic")
    return trimmed(people.select("rank", "user", "name", "score", "lift", "words", nearest))


def _topic_label(results: Results, typed: str | None) -> str:
    topic = find_topic(results, typed)
    return (
        "all topics"
        if topic == ALL_TOPICS
        else f"topic {topic} ({results.read(TOPICS).filter(topic=topic)['name'][0]})"
    )


def _interval_label(results: Results, start: date) -> str:
    interval = results.settings.interval
    label = {"day": f"{start}", "week": f"the week of {start}", "month": f"{start:%B %Y}"}[interval]
    return f"{label} (partial)" if start in results.state.partial else label


def scope(results: Results, topic: str | None, at: date | None) -> str:
    whole = f"{results.intervals[0]} to {results.state.last_day}"
    when = _interval_label(results, find_interval(results, at)) if at else whole
    return f"{_topic_label(results, topic)}, {when}"


def ranking_title(results: Results, topic: str | None, at: date | None, forecast: bool, listing: str) -> str:
    made = find_interval(results, at or results.intervals[-1])
    if not forecast:
        return f"{listing.capitalize()} on {scope(results, topic, made if listing in MOVEMENTS else at)}"
    target, source = (
        _interval_label(results, start) for start in (next_interval(made, results.settings.interval), made)
    )
    title = f"Forecast {listing} on {_topic_label(results, topic)} for {target}, from {source}"
    return f"{title}; in-sample: the fit had seen what it forecast" if is_in_sample(results, made) else title


def show_explanation(explanation: Explanation, covered: str, output_format: str) -> None:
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
        _tell_story(explanation, covered)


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
    }.items():
        if part.height:
            click.echo()
            show(trimmed(part), "table", title)
