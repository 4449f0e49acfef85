"""A topic's leading words and who wrote them (X_t of TTIM §III-A), its name, and the topic it continues."""

import re

import numpy as np
import polars as pl
from jaxtyping import Float, Int
from scipy.optimize import linear_sum_assignment

from ttim_core.topics.corpus import Corpus
from ttim_core.topics.inference import word_probabilities

# Sievert and Shirley's relevance: 1 ranks by probability alone, 0 by lift alone.
_RELEVANCE = 0.5
_NAME_WORDS = 3
_STEM_LETTERS = 4
# They can mark a topic's tone, but never say what it is about, and names end up before clients.
_EXPLETIVE = re.compile(r"fuck|^(bull)?shit|^(damn|ass|asshole|bitch|crap|cunt|piss|pissed)$")


def leading_words(counts: Float[np.ndarray, "word topic"], limit: int) -> Int[np.ndarray, "topic rank"]:
    """Each topic's most telling words: frequent in it, and not merely frequent everywhere."""
    lift = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    relevance = counts**_RELEVANCE * lift ** (1 - _RELEVANCE)
    return np.argsort(-relevance, axis=0, kind="stable")[:limit].T


def presentable(words: list[str]) -> list[str]:
    return [word for word in words if not _EXPLETIVE.search(word)]


def name_topic(words: list[str]) -> str:
    """The first few words that are not forms of one another."""
    distinct: list[str] = []
    for word in words:
        if not any(
            word[:_STEM_LETTERS] == other[:_STEM_LETTERS] or other + "s" == word for other in distinct
        ):
            distinct.append(word)
    return ", ".join(distinct[:_NAME_WORDS]).replace("_", " ")


def match_topics(
    earlier: Float[np.ndarray, "word topic"], later: Float[np.ndarray, "word topic"]
) -> tuple[Int[np.ndarray, " topic"], Float[np.ndarray, " topic"]]:
    """For each earlier topic, a later one of its own, and their Bhattacharyya overlap (0 to 1)."""
    overlap = np.sqrt(word_probabilities(earlier)).T @ np.sqrt(word_probabilities(later))
    rows, columns = linear_sum_assignment(overlap, maximize=True)
    return columns, overlap[rows, columns]


def term_frequencies(corpus: Corpus, leading: Int[np.ndarray, "topic rank"]) -> pl.DataFrame:
    """The entries of X_t that are not zero: document, topic, rank, count."""
    topic, rank = np.indices(leading.shape)
    places = pl.DataFrame(
        {"word": leading.ravel().astype(np.int32), "topic": topic.ravel(), "rank": rank.ravel()}
    )
    is_leading = np.isin(corpus.texts.words, leading, kind="table" if leading.size else None)
    documents = np.repeat(corpus.documents, corpus.texts.lengths)[is_leading]
    return (
        pl.DataFrame({"document": documents, "word": corpus.texts.words[is_leading]})
        .group_by("document", "word")
        .len("count")
        .join(places, on="word")
        .sort("document", "topic", "rank")
        .drop("word")
    )
