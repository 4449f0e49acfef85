"""The ttim stage: scores and forecasts from the graphs, by a standard fit or night by night."""

from data_contracts.settings import Settings
from data_contracts.tables.adjacency import LIKES
from data_contracts.tables.topics import ACTIVITY, AFFINITY, POST_TOPICS, TOKENS, TOPIC_EDGES
from data_contracts.tables.ttim import INTERACTION_WEIGHTS, SCORES, TRAINING_CURVE, TTIM_STATE, TTIM_WEIGHTS
from flows.engine.step import Reads, Step


def _reads(settings: Settings) -> list[Reads]:
    graph = (TOPIC_EDGES, ACTIVITY, AFFINITY, TOKENS, POST_TOPICS)
    window = [Reads(table, settings.ttim.window - 1) for table in graph]
    return [*window, Reads(LIKES), Reads(TTIM_WEIGHTS, 1), Reads(TTIM_STATE, 1)]


STEP = Step(
    name="ttim",
    stage="ttim",
    version=11,
    function="flows.stages.ttim.stage:fit_and_score",
    reads=_reads,
    settings=lambda settings: (
        settings.ttim.model_dump(),
        settings.topics.count,
        settings.topics.top_words,
        settings.seed,
    ),
    writes=(SCORES, INTERACTION_WEIGHTS, TRAINING_CURVE, TTIM_WEIGHTS, TTIM_STATE),
)
