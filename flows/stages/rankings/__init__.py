"""The second step of the ttim stage: rankings with their evidence, ready for questions and the report."""

from data_contracts.tables.adjacency import INTERACTIONS, LIKES
from data_contracts.tables.rankings import LEADERS, LEADING_POSTS, NAMES, TOTALS
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.topics import ACTIVITY, POST_TOPICS, TOPIC_EDGES
from data_contracts.tables.ttim import SCORES
from flows.engine.step import Reads, Step, Work


def _run(work: Work[int]) -> None:
    from flows.stages.rankings.stage import run

    run(work)


STEP = Step(
    name="rankings",
    stage="ttim",
    version=3,
    function=_run,
    reads=lambda _: [
        *map(Reads, (TOPIC_EDGES, ACTIVITY, LIKES, INTERACTIONS, PEOPLE)),
        *(Reads(table, 1) for table in (SCORES, POSTS, POST_TOPICS, TOTALS, NAMES)),
    ],
    settings=lambda settings: settings.topics.count,
    writes=(TOTALS, NAMES, LEADERS, LEADING_POSTS),
)
