"""The second step of the topics stage: the LDA model, and every post, user and edge split by topic."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

import polars as pl

from data_contracts.settings import Settings
from data_contracts.settings.topics import TopicSettings
from data_contracts.tables.adjacency import INTERACTIONS
from data_contracts.tables.snapshot import POSTS
from data_contracts.tables.topics import (
    ACTIVITY,
    AFFINITY,
    EMERGING,
    POST_TOPICS,
    TOKENS,
    TOPIC_EDGES,
    TOPIC_WORDS,
    TOPICS,
    TYPICAL_POSTS,
    VOLUMES,
    WORDS,
)
from flows.engine.jobs import Planner
from flows.engine.step import Files, Reads, Step, Unit, Work, each_fit
from flows.store.outputs import Draft, Output, file_name
from flows.store.results import Results
from flows.store.state import State

# An act on a post older than this many intervals takes the acting post's topics.
ANSWER_LOOKBACK = 366
# A weak start is fitted again on at most this many earlier intervals.
REFIT_LOOKBACK = 60
# Files that stand for the topics of a replaced chain, whose ids and names the rebuilt one keeps.
ANCHOR = "anchor"


class TopicsStepSettings(NamedTuple):
    topics: TopicSettings
    seed_order: list[str]  # it gives the topics their ids
    seed: int


def _units(results: Results) -> Iterator[Unit]:
    anchor, tables = results.state.anchor, (TOPICS, TOPIC_WORDS)
    for place, unit in enumerate(each_fit(results)):
        if anchor and place == 0:
            files: Files = {(t.name, ANCHOR): anchor.file(results.root, file_name(t)) for t in tables}
            unit = unit._replace(files=files)
        yield unit


def _reads(settings: Settings) -> Iterator[Reads]:
    yield from (Reads(table, REFIT_LOOKBACK) for table in (WORDS, TOKENS))
    yield from (Reads(table, 1) for table in (TOPICS, TOPIC_WORDS, TYPICAL_POSTS))
    yield from (Reads(INTERACTIONS), Reads(POST_TOPICS, ANSWER_LOOKBACK))
    if settings.topics.source != "words":
        yield Reads(POSTS)


def _settings(settings: Settings) -> TopicsStepSettings:
    """Without those that only change how the topics are shown."""
    fitted = settings.topics.model_copy(update={"names": {}, "merge": (), "hide": ()})
    return TopicsStepSettings(fitted, list(fitted.seeds), settings.seed)


def _run(work: Work[TopicsStepSettings]) -> None:
    from flows.stages.topics.split import run

    run(work)


STEP = Step(
    name="topics",
    stage="topics",
    version=6,
    function=_run,
    reads=_reads,
    settings=_settings,
    units=_units,
    models=(TOPIC_WORDS, TYPICAL_POSTS),
    # A rebuilt chain is anchored to the first.
    kept_whole=(0, -1),
    writes=(
        TOPICS,
        TOPIC_WORDS,
        POST_TOPICS,
        ACTIVITY,
        AFFINITY,
        TOPIC_EDGES,
        VOLUMES,
        EMERGING,
        TYPICAL_POSTS,
    ),
)


def write_anchor(published: Results, rebuilt: Results) -> Output:
    """The published first fit's topics, in the words that the rebuilt one will meet.

    No other word helps to match them, and none of a forgotten person's may linger.
    """
    first_fit = published.state.blocks[0][-1]
    words = rebuilt.scan(WORDS, rebuilt.state.blocks[0]).select("word").collect()
    counts = published.read(TOPIC_WORDS, first_fit).join(words, on="word", how="semi", maintain_order="left")
    parts = words["word"].unique().str.split("_").explode().implode()
    is_met = pl.col("name").str.extract_all("[^, ]+").list.eval(pl.element().is_in(parts)).list.all()
    topics = published.read(TOPICS, first_fit).with_columns(
        pl.col("words", "first_words", "former_names").list.head(0),
        name=pl.when(is_met).then("name").otherwise(pl.lit("")),
    )
    with Draft(published.root, ANCHOR) as draft:
        draft.write(TOPICS, topics)
        draft.write(TOPIC_WORDS, counts)
        return draft.commit()


def anchor_topics(results: Results, published: State | None) -> None:
    """If a chain's first topics are about to be fitted anew, tie them to the published ones."""
    state = results.state
    if state.joint_until == date.max or published is None:
        return
    if state.anchor and not state.anchor.is_intact(results.root):
        state.anchor = None
    current = published.outputs[STEP.name][published.blocks[0][-1]]
    job = Planner(STEP, results).plan(next(iter(STEP.units(results))))
    if job and job.key != current.key and current.is_intact(results.root):
        state.anchor = write_anchor(Results(results.root, published), results)
