"""The second step of the adjacency stage: how far each post and act can be trusted, and who is doubted."""

from collections.abc import Iterator
from typing import NamedTuple

from data_contracts.settings.trust import TrustSettings
from data_contracts.tables.adjacency import INTERACTIONS
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.trust import EDGE_TRUST, POST_TRUST, PROFILES, SUSPECTS
from flows.engine.step import Reads, Step, Unit, Work, each_fit
from flows.store.results import Results

# A night is judged together with earlier intervals: as many as it takes to hold this many posts, within
# these bounds.
CONTEXT_POSTS = 60_000
LEAST_CONTEXT, MOST_CONTEXT = 6, 120
# No more than about this many posts are judged together, so that memory does not grow with the range.
SPAN_POSTS = 4_000_000


class TrustStepSettings(NamedTuple):
    trust: TrustSettings
    exclude: tuple[str, ...]


def _units(results: Results) -> Iterator[Unit]:
    """Each is given the intervals' numbers of posts, which its key covers already."""
    return (unit._replace(given=results.state.post_counts) for unit in each_fit(results))


def _run(work: Work[TrustStepSettings]) -> None:
    from flows.stages.trust.stage import run

    run(work)


STEP = Step(
    name="trust",
    stage="adjacency",
    version=8,
    function=_run,
    reads=lambda _: [
        *(Reads(table, MOST_CONTEXT) for table in (POSTS, PEOPLE, INTERACTIONS)),
        *(Reads(table, 1) for table in (PROFILES, SUSPECTS)),
    ],
    settings=lambda settings: TrustStepSettings(settings.trust, settings.exclude),
    units=_units,
    writes=(POST_TRUST, EDGE_TRUST, SUSPECTS, PROFILES),
    models=(PROFILES,),
)
