"""The sictr stage: fine topics, the four measures, F, and the factors that predict a new topic."""

from collections.abc import Iterator
from typing import NamedTuple

from data_contracts.settings import Settings
from data_contracts.settings.sictr import SictrSettings
from data_contracts.tables import sictr as tables
from data_contracts.tables.adjacency import INTERACTIONS
from data_contracts.tables.snapshot import FOLLOWS, PEOPLE
from data_contracts.tables.topics import TOKENS, WORDS
from flows.engine.step import Reads, Step, Work

_CARRIED = (
    tables.VOCABULARY,
    tables.FINE_TOPIC_WORDS,
    tables.FINE_TOPICS,
    tables.FACTORS,
    tables.MEASURES,
    tables.WORD_EVIDENCE,
    tables.TRIALS,
)


class SictrStepSettings(NamedTuple):
    sictr: SictrSettings
    seed: int


def _reads(settings: Settings) -> Iterator[Reads]:
    yield from (Reads(table, settings.sictr.window - 1) for table in (WORDS, TOKENS, INTERACTIONS))
    yield Reads(WORDS, 1)  # its date tells how far the fit before has faded
    yield from (Reads(PEOPLE), Reads(FOLLOWS))
    yield from (Reads(table, 1) for table in _CARRIED)


def _run(work: Work[SictrStepSettings]) -> None:
    from flows.stages.sictr.fit import run

    run(work)


STEP = Step(
    name="sictr",
    stage="sictr",
    version=6,
    function=_run,
    reads=_reads,
    settings=lambda settings: SictrStepSettings(settings.sictr, settings.seed),
    writes=(*_CARRIED, tables.USER_FACTORS),
)
