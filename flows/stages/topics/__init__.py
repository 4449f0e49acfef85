"""The second step of the topics stage: the LDA model, and every post, user and edge split by topic."""

from collections.abc import Iterator
from typing import NamedTuple

from data_contracts.settings.topics import TopicSettings
from data_contracts.tables.adjacency import INTERACTIONS
from data_contracts.tables.topics import (
    ACTIVITY,
    AFFINITY,
    EMERGING,
    POST_TOPICS,
    TOKENS,
    TOPIC_EDGES,
    TOPIC_WORDS,
    TOPICS,
    VOLUMES,
    WORDS,
)
from flows.engine.step import Reads, Step, Unit, Work, each_fit
from flows.store.outputs import file_name
from flows.store.results import Results

# An act on a post older than this many intervals takes the acting post's topics.
ANSWER_LOOKBACK = 366
# Files that stand for the topics of a replaced chain.
ANCHOR = "anchor"


class TopicsStepSettings(NamedTuple):
    topics: TopicSettings
    seed_order: list[str]  # it gives the topics their ids
    seed: int


def _units(results: Results) -> Iterator[Unit]:
    anchor, tables = results.state.anchor, (TOPICS, TOPIC_WORDS)
    for place, unit in enumerate(each_fit(results)):
        if anchor and place == 0:
            unit = unit._replace(
                files={(t.name, ANCHOR): anchor.file(results.root, file_name(t)) for t in tables}
            )
        yield unit


def _run(work: Work[TopicsStepSettings]) -> None:
    from flows.stages.topics.split import run

    run(work)


STEP = Step(
    name="topics",
    stage="topics",
    version=3,
    function=_run,
    reads=lambda _: (
        Reads(WORDS),
        Reads(TOKENS),
        Reads(INTERACTIONS),
        Reads(TOPICS, 1),
        Reads(TOPIC_WORDS, 1),
        Reads(POST_TOPICS, ANSWER_LOOKBACK),
    ),
    settings=lambda settings: TopicsStepSettings(settings.topics, list(settings.topics.seeds), settings.seed),
    units=_units,
    writes=(TOPICS, TOPIC_WORDS, POST_TOPICS, ACTIVITY, AFFINITY, TOPIC_EDGES, VOLUMES, EMERGING),
)
