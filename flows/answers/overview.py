"""The topics at a glance, and how far the results can be trusted to be current."""

from datetime import UTC, datetime

import polars as pl

from data_contracts.intervals import next_interval
from data_contracts.tables.topics import EMERGING, TOPICS, VOLUMES
from flows.answers.lookup import with_names
from flows.answers.notices import silence
from flows.answers.top import stored
from flows.store.results import Results
from flows.store.store import Store

LEADERS_SHOWN = 3


def describe_topics(results: Results) -> pl.DataFrame:
    posts = pl.col("posts")
    volumes = results.scan(VOLUMES).group_by("topic").agg(posts.cast(pl.Float64).sum()).collect()
    first = stored(results, "range", results.intervals[-1]).filter(pl.col("rank") <= LEADERS_SHOWN).collect()
    leaders = with_names(results, first).group_by("topic").agg(leaders=pl.col("name").head(LEADERS_SHOWN))
    return (
        results.read(TOPICS)
        .join(volumes, on="topic")
        .join(leaders, on="topic", how="left")
        .sort("topic")
        .select(
            "topic",
            "name",
            posts.round().cast(pl.Int64),
            (posts / posts.sum()).fill_nan(0).round(4).alias("share"),
            "words",
            pl.col("leaders").fill_null([]),
            "is_seeded",
        )
    )


def emerging_subjects(results: Results) -> pl.DataFrame:
    subjects = results.scan(EMERGING).select("interval", "words", "posts", "topic")
    return subjects.sort("interval", "posts", descending=True, maintain_order=True).collect()


def staleness(store: Store, results: Results) -> str | None:
    state, interval = results.state, results.settings.interval
    if state.finished_at is None:
        return None
    now, pending = datetime.now(UTC), store.pending()
    hours = (now - state.finished_at).total_seconds() / 3600
    age = (
        f"{hours / 24:.0f} days"
        if hours >= 48
        else f"{hours:.0f} hours"
        if hours >= 2
        else f"{hours * 60:.0f} min"
    )
    dated = (
        f"finished {age} ago ({state.finished_at:%Y-%m-%d %H:%M} UTC) and covers posts to {state.last_day}"
    )
    if pending:
        fate = f"failed in {pending.failure.step}" if pending.failure else "has not finished"
        return (
            f"A later run {fate} (see `influence status`). Answering from the last good run, which {dated}."
        )
    if quiet := silence(state):
        return f"{quiet} Answering from a run that {dated}."
    # By then a whole interval has closed that the run cannot have seen.
    if now.date() >= next_interval(next_interval(state.finished_at.date(), interval), interval):
        return f"Answering from a run that {dated}."
    return None
