"""The sictr stage: fine topics, the four measures, F, and the factors that predict a new topic."""

from collections.abc import Iterator
from typing import NamedTuple

from data_contracts.intervals import Interval
from data_contracts.settings import Settings
from data_contracts.settings.sictr import SictrSettings
from data_contracts.tables import search
from data_contracts.tables import sictr as tables
from data_contracts.tables.adjacency import INTERACTIONS
from data_contracts.tables.search import MOST_POSTS
from data_contracts.tables.snapshot import FOLLOWS, PEOPLE
from data_contracts.tables.topics import TOKENS, WORDS
from data_contracts.tables.trust import EDGE_TRUST, POST_TRUST
from flows.engine.step import Files, Reads, Step, Unit, Work, each_fit
from flows.store.results import Results

_CARRIED = (
    tables.VOCABULARY,
    tables.FINE_TOPIC_WORDS,
    tables.FINE_TOPICS,
    tables.FACTORS,
    tables.MEASURES,
    tables.WORD_EVIDENCE,
    tables.TRIALS,
    search.LATER_TRIALS,
    search.BLEND,
    search.TERMS,
    search.WORD_VECTORS,
    search.POPULARITY,
)
_DAILY = (WORDS, TOKENS, INTERACTIONS, POST_TRUST, EDGE_TRUST)
# A chain validates, and learns its word vectors again, once this part of the latest MOST_POSTS is new.
RENEWAL_SHARE = 1 / 3
MOST_INTERVALS = 1000


class SictrStepSettings(NamedTuple):
    sictr: SictrSettings
    seed: int
    interval: Interval


def _reads(settings: Settings) -> Iterator[Reads]:
    yield from (Reads(table, settings.sictr.window - 1) for table in _DAILY)
    yield Reads(WORDS, 1)  # its date tells how far the fit before has faded
    yield from (Reads(PEOPLE), Reads(FOLLOWS))
    yield from (Reads(table, 1) for table in _CARRIED)


def _units(results: Results) -> Iterator[Unit]:
    """A fit that is due to validate is given the intervals behind it, however far its window reaches."""
    counts, starts, seen, total, fresh = results.state.post_counts, results.intervals, 0, 0, 0
    for unit in each_fit(results):
        posts, first = sum(counts[start] for start in unit.intervals), seen
        total, fresh = total + posts, fresh + posts
        is_due, files = fresh >= RENEWAL_SHARE * min(total, MOST_POSTS), Files()
        if is_due:
            while posts < MOST_POSTS and first > max(seen - MOST_INTERVALS, 0):
                first -= 1
                posts += counts[starts[first]]
            found = {(t.name, at): results.find(t, at) for t in _DAILY for at in starts[first:seen]}
            fresh, files = 0, {name: file for name, file in found.items() if file}
        seen += len(unit.intervals)
        yield unit._replace(facts=is_due, given=is_due, files=files)


def _run(work: Work[SictrStepSettings]) -> None:
    from flows.stages.sictr.fit import run

    run(work)


STEP = Step(
    name="sictr",
    stage="sictr",
    version=9,
    function=_run,
    reads=_reads,
    settings=lambda settings: SictrStepSettings(settings.sictr, settings.seed, settings.interval),
    writes=(*_CARRIED, tables.USER_FACTORS, search.ENTRIES, search.POSTINGS),
    units=_units,
)
