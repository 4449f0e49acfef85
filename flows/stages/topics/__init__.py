"""The second step of the topics stage: the LDA model, and every post, user and edge split by topic."""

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
from flows.engine.step import Reads, Step

# An act on a post older than this many intervals takes the acting post's topics.
ANSWER_LOOKBACK = 366

STEP = Step(
    name="topics",
    stage="topics",
    version=3,
    function=f"{__name__}.split:run",
    reads=lambda _: (
        Reads(WORDS),
        Reads(TOKENS),
        Reads(INTERACTIONS),
        Reads(TOPICS, 1),
        Reads(TOPIC_WORDS, 1),
        Reads(POST_TOPICS, ANSWER_LOOKBACK),
    ),
    # As a list, because the seeds' order gives the topics their ids.
    settings=lambda settings: (settings.topics.model_dump(), list(settings.topics.seeds), settings.seed),
    writes=(TOPICS, TOPIC_WORDS, POST_TOPICS, ACTIVITY, AFFINITY, TOPIC_EDGES, VOLUMES, EMERGING),
)
