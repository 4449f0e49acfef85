"""The sictr stage: fine topics, the four measures, F, and the factors that predict a new topic."""

from collections.abc import Iterator

from data_contracts.settings import Settings
from data_contracts.tables import sictr as tables
from data_contracts.tables.adjacency import INTERACTIONS
from data_contracts.tables.snapshot import FOLLOWS, PEOPLE
from data_contracts.tables.topics import TOKENS, WORDS
from flows.engine.step import Reads, Step

_CARRIED = (
    tables.VOCABULARY,
    tables.FINE_TOPIC_WORDS,
    tables.FINE_TOPICS,
    tables.FACTORS,
    tables.MEASURES,
    tables.WORD_EVIDENCE,
    tables.TRIALS,
)


def _reads(settings: Settings) -> Iterator[Reads]:
    yield from (Reads(table, settings.sictr.window - 1) for table in (WORDS, TOKENS, INTERACTIONS))
    yield from (Reads(PEOPLE), Reads(FOLLOWS))
    yield from (Reads(table, 1) for table in _CARRIED)


STEP = Step(
    name="sictr",
    stage="sictr",
    version=6,
    function=f"{__name__}.fit:run",
    reads=_reads,
    settings=lambda settings: (settings.sictr.model_dump(), settings.seed, settings.interval),
    writes=(*_CARRIED, tables.USER_FACTORS),
)
