"""The sictr stage: fine topics, the four measures, F, and the factors that predict a new topic."""

from collections.abc import Iterator, Mapping
from datetime import date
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
from flows.engine.step import Reads, Step, Unit, Work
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
    search.TIES,
)
_DAILY = (WORDS, TOKENS, INTERACTIONS, POST_TRUST, EDGE_TRUST)
# A chain validates, and learns its word vectors again, once this part of the latest MOST_POSTS is new.
RENEWAL_SHARE = 1 / 2
MOST_INTERVALS = 1000
# A chain's links are fitted in batches. One is closed at that part of the posts so far, or at these.
BATCH_POSTS, BATCH_INTERVALS = 30_000, 14


class SictrStepSettings(NamedTuple):
    sictr: SictrSettings
    seed: int
    interval: Interval


class Due(NamedTuple):
    """Whether a fit validates, and the posts of each interval."""

    validates: bool
    sizes: Mapping[date, int]


def _reads(settings: Settings) -> Iterator[Reads]:
    yield from (Reads(table, settings.sictr.window - 1) for table in _DAILY)
    yield Reads(WORDS, 1)  # its date tells how far the fit before has faded
    yield from (Reads(PEOPLE), Reads(FOLLOWS))
    yield from (Reads(table, 1) for table in _CARRIED)


def batches_of(results: Results) -> Iterator[tuple[Unit, bool]]:
    """Each batch, and whether it is closed. Only the last can be open, and each night fits that one anew.

    What closes a batch depends on nothing later, so a backfill gives what its nights would.
    """
    counts, blocks = results.state.post_counts, results.state.blocks
    batch, posts, total = tuple[date, ...](), 0, 0
    for block in blocks:
        added = sum(counts[start] for start in block)
        batch, posts, total = batch + block, posts + added, total + added
        is_closed = posts >= min(RENEWAL_SHARE * total, BATCH_POSTS) or len(batch) >= BATCH_INTERVALS
        if is_closed or block is blocks[-1]:
            yield Unit(f"{batch[0]} to {batch[-1]}" if len(batch) > 1 else str(batch[0]), batch), is_closed
            batch, posts = (), 0


def _units(results: Results) -> Iterator[Unit]:
    """A fit that is due to validate is given the intervals behind it, however far its window reaches."""
    counts, starts, seen, total, fresh = results.state.post_counts, results.intervals, 0, 0, 0
    for unit, is_closed in batches_of(results):
        posts, first = sum(counts[start] for start in unit.intervals), seen
        total, fresh = total + posts, fresh + posts
        if is_due := is_closed and fresh >= RENEWAL_SHARE * min(total, MOST_POSTS):
            while posts < MOST_POSTS and first > max(seen - MOST_INTERVALS, 0):
                first -= 1
                posts += counts[starts[first]]
            fresh, unit = 0, unit._replace(reads=tuple(Reads(table, seen - first) for table in _DAILY))
        seen += len(unit.intervals)
        yield unit._replace(facts=is_due, given=Due(is_due, counts))


def _run(work: Work[SictrStepSettings]) -> None:
    from flows.stages.sictr.fit import run

    run(work)


STEP = Step(
    name="sictr",
    stage="sictr",
    version=15,
    function=_run,
    reads=_reads,
    settings=lambda settings: SictrStepSettings(settings.sictr, settings.seed, settings.interval),
    writes=(*_CARRIED, tables.USER_FACTORS, search.ENTRIES, search.POSTINGS),
    units=_units,
    models=(*_CARRIED, tables.USER_FACTORS),
    # The next night starts from the batch before the open one.
    kept_whole=(-2, -1),
)
