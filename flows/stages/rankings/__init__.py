"""The second step of the ttim stage: rankings with their evidence, ready for questions and the report."""

from collections.abc import Iterator

from data_contracts.tables.adjacency import INTERACTIONS, LIKES
from data_contracts.tables.rankings import LEADERS, LEADING_POSTS, NAMES, TOTALS
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.topics import ACTIVITY, POST_TOPICS, TOPIC_EDGES, TOPICS
from data_contracts.tables.trust import SUSPECTS
from data_contracts.tables.ttim import RECENT_WEIGHTS, SCORES
from flows.engine.step import Reads, Step, Unit, Work, each_fit
from flows.stages.curation import curation_of
from flows.stages.rankings.lists import SPANS
from flows.store.results import Results


def _units(results: Results) -> Iterator[Unit]:
    """Each is given the merges, which the settings state in the latest names."""
    is_merged = results.settings.topics.merge and results.find(TOPICS)
    merges = curation_of(results).merges if is_merged else {}
    return (unit._replace(facts=sorted(merges.items()), given=merges) for unit in each_fit(results))


def _run(work: Work[None]) -> None:
    from flows.stages.rankings.stage import run

    run(work)


STEP = Step(
    name="rankings",
    stage="ttim",
    version=8,
    function=_run,
    reads=lambda _: [
        *map(Reads, (TOPIC_EDGES, ACTIVITY, LIKES, INTERACTIONS, PEOPLE, TOPICS, RECENT_WEIGHTS, SUSPECTS)),
        Reads(SCORES, 2 * max(SPANS) - 1),
        *(Reads(table, 1) for table in (POSTS, POST_TOPICS, TOTALS, NAMES)),
    ],
    settings=lambda _: None,
    units=_units,
    writes=(TOTALS, NAMES, LEADERS, LEADING_POSTS),
    models=(TOTALS, NAMES),
)
