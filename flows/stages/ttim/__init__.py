"""The ttim stage: scores and forecasts from the graphs, by a standard fit or night by night."""

from typing import NamedTuple

from data_contracts.settings import Settings
from data_contracts.settings.ttim import TtimSettings
from data_contracts.tables.adjacency import LIKES
from data_contracts.tables.topics import ACTIVITY, AFFINITY, POST_TOPICS, TOKENS, TOPIC_EDGES, TOPICS
from data_contracts.tables.trust import EDGE_TRUST, POST_TRUST
from data_contracts.tables.ttim import (
    INTERACTION_WEIGHTS,
    LIST_WEIGHTS,
    RECENT_WEIGHTS,
    SCORES,
    TRAINING_CURVE,
    TTIM_RECORDS,
    TTIM_STATE,
    TTIM_WEIGHTS,
    WORTH,
)
from flows.engine.step import Reads, Step, Work

_CARRIED = (LIST_WEIGHTS, TTIM_WEIGHTS, TTIM_STATE, TTIM_RECORDS)


class TtimStepSettings(NamedTuple):
    ttim: TtimSettings
    top_words: int
    seed: int


def _reads(settings: Settings) -> list[Reads]:
    graph = (TOPIC_EDGES, ACTIVITY, AFFINITY, TOKENS, POST_TOPICS, POST_TRUST, EDGE_TRUST, LIKES)
    window = [Reads(table, settings.ttim.window - 1) for table in graph]
    return [*window, Reads(TOPICS), *(Reads(table, 1) for table in _CARRIED)]


def _run(work: Work[TtimStepSettings]) -> None:
    from flows.stages.ttim.stage import fit_and_score

    fit_and_score(work)


STEP = Step(
    name="ttim",
    stage="ttim",
    version=22,
    function=_run,
    reads=_reads,
    settings=lambda settings: TtimStepSettings(
        settings.ttim,
        settings.topics.top_words,
        settings.seed,
    ),
    writes=(SCORES, RECENT_WEIGHTS, INTERACTION_WEIGHTS, WORTH, TRAINING_CURVE, *_CARRIED),
    uses_jax=True,
    models=(WORTH, TRAINING_CURVE, *_CARRIED),
)
