"""The topics and SICTR's measures at a glance, and how far the results can be trusted to be current."""

from collections.abc import Iterable
from datetime import UTC, date, datetime

import polars as pl

from data_contracts.errors import InputError
from data_contracts.intervals import next_interval
from data_contracts.tables.sictr import FINE_TOPICS, MEASURES
from data_contracts.tables.snapshot import POSTS
from data_contracts.tables.topics import EMERGING, TYPICAL_POSTS, VOLUMES
from flows.answers.lookup import with_names
from flows.answers.notices import silence
from flows.answers.top import stored
from flows.stages.curation import Curation, curated_scan, curation_of
from flows.store.results import Results
from flows.store.store import Store

LEADERS_SHOWN = TYPICAL_SHOWN = 3
EXCERPT_LENGTH = 200
TOPIC_MEASURES = ("activity", "engagement", "centrality", "influence")


def describe_topics(results: Results) -> pl.DataFrame:
    posts, curation = pl.col("posts"), curation_of(results)
    sizes = curated_scan(results)(VOLUMES, results.intervals)
    volumes = sizes.group_by("topic").agg(posts.cast(pl.Float64).sum()).collect()
    first = stored(results, "range", results.intervals[-1]).filter(pl.col("rank") <= LEADERS_SHOWN).collect()
    leaders = with_names(results, first).group_by("topic").agg(leaders=pl.col("name").head(LEADERS_SHOWN))
    return (
        topic_details(results, curation)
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
            "stability",
            "born",
            "retired",
            "former_names",
            "typical_posts",
        )
    )


def topic_details(results: Results, curation: Curation) -> pl.DataFrame:
    """What the latest fit knows of each listed topic."""
    topics = curation.listed.join(_typical_posts(results, curation), "topic", "left", maintain_order="left")
    return topics.select(
        *("topic", "name", "words", "is_seeded", "born", "retired", "former_names"),
        pl.col("stability").cast(pl.Float64).round(2),
        pl.col("typical_posts").fill_null([]),
    )


def _typical_posts(results: Results, curation: Curation) -> pl.DataFrame:
    typical = results.read(TYPICAL_POSTS) if results.find(TYPICAL_POSTS) else TYPICAL_POSTS.empty()
    first = typical.sort("typicality", "post_id", descending=[True, False])
    first = first.with_columns(pl.col("topic").replace(curation.merges))
    first = first.filter(pl.int_range(pl.len()).over("topic") < TYPICAL_SHOWN)
    posts = results.scan(POSTS, first["interval"].unique()).select("post_id", "text")
    texts = posts.filter(pl.col("post_id").is_in(first["post_id"].implode())).collect()
    text = pl.col("text").str.replace_all(r"\s+", " ").str.strip_chars()
    cut = pl.when(text.str.len_chars() > EXCERPT_LENGTH).then(text.str.head(EXCERPT_LENGTH - 1) + "…")
    quoted = first.join(texts, on="post_id", maintain_order="left")
    return quoted.group_by("topic").agg(typical_posts=cut.otherwise(text))


def emerging_subjects(results: Results, starts: Iterable[date] | None = None) -> pl.DataFrame:
    curation, subjects = curation_of(results), results.scan(EMERGING, starts)
    subjects = subjects.with_columns(pl.col("topic").replace(curation.merges))
    subjects = subjects.select("interval", "words", "posts", pl.when(curation.is_listed).then("topic"))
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


def describe_fine_topics(results: Results) -> pl.DataFrame:
    """Each fine topic's number, commonest words and posts."""
    return results.scan_fit(FINE_TOPICS).select("fine_topic", "words", "posts").collect()


def fine_topic_labels(results: Results) -> pl.Series:
    return describe_fine_topics(results)["words"].list.head(4).list.join(" ")


def user_measures(results: Results, user: str | None, fine_topic: int | None, k: int | None) -> pl.DataFrame:
    """The four measures and F (`influence`) by user and fine topic, the `k` highest F first.

    A measure that the data lacks is null. An unknown user has no rows.
    """
    people, labels = results.scan_fit(MEASURES), fine_topic_labels(results)
    if user is not None:
        people = people.filter(pl.col("user") == user)
    elif fine_topic is None:
        # People are stored by their highest F.
        people = people.slice(0, k)
    rows = by_fine_topic(people)
    if fine_topic is not None:
        if not 0 <= fine_topic < len(labels):
            raise InputError(f"There is no fine topic {fine_topic}; they run from 0 to {len(labels) - 1}.")
        rows = rows.filter(pl.col("fine_topic") == fine_topic)
    rows = rows.sort("influence", "user", "fine_topic", descending=[True, False, False]).slice(0, k)
    label = pl.lit(labels).gather(pl.col("fine_topic"))
    return rows.collect().select("user", "fine_topic", label.alias("topic"), "followers", *TOPIC_MEASURES)


def by_fine_topic(people: pl.LazyFrame) -> pl.LazyFrame:
    # A measure that the data lacks is a null list, which must become a null for each topic.
    nulls = pl.col("influence").list.eval(pl.when(pl.element() < 0).then(pl.element()))
    people = people.with_columns(pl.coalesce(name, nulls) for name in TOPIC_MEASURES[:-1])
    return people.explode("fine_topics", *TOPIC_MEASURES).rename({"fine_topics": "fine_topic"})
