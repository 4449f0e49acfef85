"""SICTR's two rounds of topic modelling and its candidate settings."""

from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from data_contracts.settings.sictr import SictrSettings, TopicModelName
from data_contracts.texts import Texts
from sictr_core.blend import Blend, fixed_blend
from sictr_core.ctr import Content
from sictr_core.topic_models import Counts, TopicModel, fit_topics, sample_posts, word_probabilities

FactorCounts = Float[np.ndarray, "word factor"]

MOST_TOPICS = 100
MODEL_WORDS = 15_000
SECOND_ROUND_BITERMS = 4_000_000
QUERY_WORDS = 20


class Choice(NamedTuple):
    """The settings that validation decides."""

    engagement_weight: float
    lambda_u: float
    lambda_v: float
    nearest_weight: float
    word_weight: float

    @property
    def blend(self) -> Blend:
        """That of the model's own parts alone."""
        return fixed_blend(self.nearest_weight, self.word_weight)

    def __str__(self) -> str:
        return ", ".join(f"{name}={value:g}" for name, value in zip(self._fields, self, strict=True))


# For each form, the values to try for each field of `Choice`.
GRIDS: dict[str, tuple[tuple[float, ...], ...]] = {
    "extended": ((4.0, 1.0), (3.0, 1.0), (100.0,), (0.6,), (0.55,)),
    "paper": ((1.0, 4.0), (1.0, 0.01), (1000.0, 100.0, 0.01), (0.0,), (0.0,)),
}


def choices(settings: SictrSettings) -> list[Choice]:
    """The candidates that `settings` leave open. The first serves when there is too little to validate on."""
    fixed = (getattr(settings, name) for name in Choice._fields)
    axes = (
        axis if value is None else (value,) for axis, value in zip(GRIDS[settings.form], fixed, strict=True)
    )
    return [Choice(*values) for values in product(*axes)]


def model_sizes(settings: SictrSettings, word_counts: Float[np.ndarray, " word"]) -> tuple[int, int, int]:
    """How many words, fine topics and factors a corpus supports. Words come commonest first."""
    words = max(int(np.sum(word_counts >= 2)), min(len(word_counts), 1000))
    topics = settings.topics or int(np.clip(np.sqrt(word_counts.sum()) / 8, 2, MOST_TOPICS))
    return min(words, MODEL_WORDS), topics, settings.factors or max(topics // 4, min(topics, 4))


class FineTopics(NamedTuple):
    """Faded counts: both rounds' words, and each topic's posts and their summed θ. New ones have zeros."""

    fine: Counts
    coarse: FactorCounts
    posts: Float[np.ndarray, " topic"]
    theta: Float[np.ndarray, "topic factor"]

    def added(
        self,
        fine: Counts,
        coarse: FactorCounts,
        posts: Float[np.ndarray, " topic"],
        theta: Float[np.ndarray, "topic factor"],
    ) -> "FineTopics":
        """With the counts that the rounds made of these, and the new `posts` with their mean θ."""
        return FineTopics(fine, coarse, self.posts + posts, self.theta + posts[:, None] * theta)


def second_round(
    name: TopicModelName, texts: Texts, history: FactorCounts, rng: np.random.Generator, share: float = 1.0
) -> TopicModel:
    return fit_topics(name, texts, history, rng, SECOND_ROUND_BITERMS, share)


def factor_shares(
    fine: TopicModel, coarse: TopicModel, texts: Texts, membership: float, rng: np.random.Generator
) -> Float[np.ndarray, "topic factor"]:
    """The mean P(factor | post) over each fine topic's posts."""
    texts = texts.take(sample_posts(texts.lengths, SECOND_ROUND_BITERMS, rng))
    return _proportions(fine.members(texts, membership).T @ coarse.shares(texts))


def content_of(fine: Counts, coarse: FactorCounts, theta: Float[np.ndarray, "topic factor"]) -> Content:
    """Eq. 7's documents are the fine topics' word counts; θ and β start from the second round."""
    return Content(
        np.ascontiguousarray(fine.T, np.float64),
        _proportions(theta + 1e-4),
        _proportions(np.ascontiguousarray(word_probabilities(coarse).T, np.float64)),
    )


def _proportions(weights: Float[np.ndarray, "row column"]) -> Float[np.ndarray, "row column"]:
    return weights / (weights.sum(axis=1, keepdims=True, dtype=np.float64) + 1e-30)


def topic_queries(
    counts: Float[np.ndarray, "word topic"],
) -> tuple[Int[np.ndarray, " used"], Float[np.ndarray, "topic used"]]:
    """Each topic as a short text: its commonest words, weighted by their counts."""
    top, topics = top_words(counts, QUERY_WORDS), np.arange(counts.shape[1])[:, None]
    words, places = np.unique(top, return_inverse=True)
    queries = np.zeros((len(top), len(words)), np.float32)
    queries[topics, places] = counts[top, topics]
    return words, queries


def top_words(counts: Float[np.ndarray, "word topic"], length: int) -> Int[np.ndarray, "topic rank"]:
    negated = np.ascontiguousarray(-counts.T)
    top = np.argpartition(negated, length, axis=1)[:, :length] if len(counts) > length else negated.argsort()
    return np.take_along_axis(top, np.take_along_axis(negated, top, 1).argsort(kind="stable"), 1)
