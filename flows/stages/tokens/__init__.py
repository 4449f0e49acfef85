"""The first step of the topics stage: each interval's posts as word numbers."""

from typing import NamedTuple

import polars as pl

from data_contracts.intervals import Interval
from data_contracts.settings.topics import TopicSettings
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.topics import TOKENS, WORDS
from flows.engine.step import Reads, Step, Work


class TokensStepSettings(NamedTuple):
    stop_words: tuple[str, ...]
    phrases: list[str]
    exclude: tuple[str, ...]
    interval: Interval


def _phrases(settings: TopicSettings) -> list[str]:
    return sorted({seed for seeds in settings.seeds.values() for seed in seeds if " " in seed.strip()})


def tokenise_with(settings: TopicSettings, texts: pl.Series) -> pl.Series:
    """Tokenise `texts` as this store's posts were."""
    from flows.text.tokens import tokenise

    return tokenise(texts, stop_words=settings.stop_words, phrases=_phrases(settings))


def _run(work: Work[TokensStepSettings]) -> None:
    from flows.stages.tokens.stage import run

    run(work)


STEP = Step(
    name="tokens",
    stage="topics",
    version=7,
    function=_run,
    reads=lambda _: (Reads(POSTS), Reads(PEOPLE)),
    settings=lambda settings: TokensStepSettings(
        settings.topics.stop_words,
        _phrases(settings.topics),
        settings.exclude,
        settings.interval,
    ),
    writes=(WORDS, TOKENS),
    is_independent=True,
)
