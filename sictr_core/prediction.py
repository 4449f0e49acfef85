"""Scores for a text that no topic model has seen: Eq. 14, blended with near topics and word evidence.

A query is a row of weights over a few words. This module needs NumPy alone, so it loads fast.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

Queries = Float[np.ndarray, "query used"]
Scores = Float[np.ndarray, "user query"]

# Stopping early keeps θ of a short text from collapsing onto one factor.
FOLD_IN_ROUNDS = 3
# A second post with a word says less than the first, and less than a post with another of the words.
SATURATION = 0.4
LEADERS = 20
TINY = 1e-30


class Reading(NamedTuple):
    """What queries are about. `nearness` is their TF-IDF cosine with each known topic."""

    theta: Float[np.ndarray, "query factor"]
    nearness: Float[np.ndarray, "query topic"]
    emphasis: Queries

    @property
    def topic_weights(self) -> Float[np.ndarray, "query topic"]:
        return self.nearness**2

    def word_weights(self, top_credits: Float[np.ndarray, " used"]) -> Queries:
        """What credit**SATURATION is worth. Dividing by each word's leader lets a niche word count."""
        return self.emphasis / np.sqrt(top_credits**SATURATION + 0.05)


class Lexicon(NamedTuple):
    """What is known of words. Only the commonest are `modelled`; `norms` are topics' TF-IDF lengths."""

    rarities: Float[np.ndarray, " word"]
    counts: Float[np.ndarray, "modelled topic"]
    norms: Float[np.ndarray, " topic"]
    beta: Float[np.ndarray, "factor modelled"]

    @classmethod
    def of(
        cls,
        frequencies: Float[np.ndarray, " word"],
        counts: Float[np.ndarray, "modelled topic"],
        beta: Float[np.ndarray, "factor modelled"],
    ) -> Self:
        # Inverse document frequency, for documents of 16 words.
        rarities = np.log1p(frequencies.sum(dtype=np.float64) / (16 * frequencies)).astype(np.float32)
        vectors = counts * rarities[: len(counts), None]
        return cls(rarities, counts, np.sqrt(np.einsum("wt,wt->t", vectors, vectors)), beta)

    def read(
        self, words: Int[np.ndarray, " used"], queries: Queries, known: np.ndarray | slice = slice(None)
    ) -> Reading:
        """Read the queries in the light of the `known` topics."""
        rarities, is_modelled = self.rarities[words], words < len(self.counts)
        counts = np.zeros((len(words), len(self.norms[known])), np.float32)
        counts[is_modelled] = self.counts[words[is_modelled]][:, known]
        lengths = np.linalg.norm(queries * rarities, axis=1, keepdims=True) * self.norms[known]
        nearness = (queries * rarities**2) @ counts / (lengths + TINY)
        # A word that is at home in the query's nearest topics is less likely to be incidental.
        homes = (counts + 1) / (counts + 1).sum(axis=1, keepdims=True)
        near = nearness**2 + TINY
        agreement = near / near.max(axis=1, keepdims=True) @ homes.T
        theta = fold_in(queries[:, is_modelled], self.beta[:, words[is_modelled]]).astype(np.float32)
        return Reading(theta, nearness, np.sqrt(queries * agreement) * rarities**1.5)


def fold_in(queries: Queries, beta: Float[np.ndarray, "factor used"]) -> Float[np.ndarray, "query factor"]:
    """θ by the E step of Eq. 10, with β fixed. It is zero for a query that has none of β's words."""
    theta = np.ones((len(queries), len(beta)))
    for _ in range(FOLD_IN_ROUNDS):
        theta *= (queries / (theta @ beta + TINY)) @ beta.T
    return theta / (queries.sum(axis=1, keepdims=True) + TINY)


def relative(scores: Scores) -> Scores:
    """At least 0, and in units of the leaders' mean."""
    scores, leaders = np.maximum(scores, 0), min(LEADERS, len(scores))
    if leaders == 0:
        return scores
    return scores / (np.partition(scores, -leaders, axis=0)[-leaders:].mean(axis=0) + TINY)


def blend(
    latent: Scores, nearest: Scores, words: Scores, nearest_weight: float, word_weight: float
) -> Scores:
    """`latent` is Eq. 14, uᵀθ; with both weights at 0 the order is the paper's."""
    topical = (1 - nearest_weight) * relative(latent) + nearest_weight * relative(nearest)
    return (1 - word_weight) * relative(topical) + word_weight * relative(words)
