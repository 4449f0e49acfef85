"""Scores for a text that no topic model has seen: by Eq. 14, by near topics, and by its words.

A query is a row of weights over a few words. This module needs NumPy alone, so it loads fast.
"""

from typing import NamedTuple

import numpy as np

from data_contracts.shapes import Float, Int

Words = Int[np.ndarray, " used"]
Queries = Float[np.ndarray, "query used"]
Scores = Float[np.ndarray, "query user"]

# Stopping early keeps θ of a short text from collapsing onto one factor.
FOLD_IN_ROUNDS = 3
# A second post with a word says less than the first, and less than a post with another of the words.
SATURATION = 0.45
# Credit is divided by this power of its word's highest, which lets a niche word count.
NICHE_POWER = 0.15
# F is made of logarithms, so its leaders differ too little to count in a blend unless they are spread.
CONTRAST = 2
LEADERS = 20
TINY = 1e-30
MODEL_PARTS = ("Eq. 14", "nearest topics", "user's mean")


def rarities_of(frequencies: Float[np.ndarray, " word"]) -> Float[np.ndarray, " word"]:
    """Inverse document frequency, for documents of 16 words."""
    return np.log1p(frequencies.sum(dtype=np.float64) / (16 * frequencies)).astype(np.float32)


class Lexicon(NamedTuple):
    """What is known of words. Only the commonest are `modelled`; `norms` are topics' TF-IDF lengths."""

    rarities: Float[np.ndarray, " word"]
    counts: Float[np.ndarray, "modelled topic"]
    norms: Float[np.ndarray, " topic"]

    @staticmethod
    def of(frequencies: Float[np.ndarray, " word"], counts: Float[np.ndarray, "modelled topic"]) -> "Lexicon":
        rarities = rarities_of(frequencies)
        vectors = counts * rarities[: len(counts), None]
        return Lexicon(rarities, counts, np.sqrt(np.einsum("wt,wt->t", vectors, vectors)))

    def nearness(self, words: Words, queries: Queries) -> Float[np.ndarray, "query topic"]:
        """The TF-IDF cosine with each known topic."""
        rarities = self.rarities[words]
        lengths = np.linalg.norm(queries * rarities, axis=1, keepdims=True) * self.norms
        return (queries * rarities**2) @ self._counts_of(words) / (lengths + TINY)

    def topic_weights(self, words: Words, queries: Queries) -> Float[np.ndarray, "query topic"]:
        return self.nearness(words, queries) ** 2

    def _counts_of(self, words: Words) -> Float[np.ndarray, "used topic"]:
        counts = np.zeros((len(words), len(self.norms)), np.float32)
        is_modelled = words < len(self.counts)
        counts[is_modelled] = self.counts[words[is_modelled]]
        return counts


class Model(NamedTuple):
    """What SICTR's own parts need. `users` is U, and `influence` is F."""

    lexicon: Lexicon
    beta: Float[np.ndarray, "factor modelled"]
    users: Float[np.ndarray, "user factor"]
    influence: Float[np.ndarray, "user topic"]

    def parts(self, words: Words, queries: Queries) -> Float[np.ndarray, "part query user"]:
        """`MODEL_PARTS`, each in units of its leaders' mean."""
        is_modelled = words < self.beta.shape[1]
        theta = fold_in(queries[:, is_modelled], self.beta[:, words[is_modelled]]).astype(np.float32)
        latent = relative(np.maximum(theta @ self.users.T, 0) ** CONTRAST)  # Eq. 14, in its own order
        nearest = relative((self.lexicon.topic_weights(words, queries) @ self.influence.T) ** CONTRAST)
        return np.stack(
            [latent, nearest, np.broadcast_to(relative(self.influence.sum(axis=1)), latent.shape)]
        )


def saturated(
    credit: Float[np.ndarray, " entry"], words: Int[np.ndarray, " entry"]
) -> Float[np.ndarray, " entry"]:
    """What a person's credit with a word is worth as evidence."""
    worth, tops = credit**SATURATION, np.zeros(words.max(initial=-1) + 1, credit.dtype)
    np.maximum.at(tops, words, worth)
    return worth * ((tops + 0.05) ** -NICHE_POWER)[words]


def fold_in(queries: Queries, beta: Float[np.ndarray, "factor used"]) -> Float[np.ndarray, "query factor"]:
    """θ by the E step of Eq. 10, with β fixed. It is zero for a query that has none of β's words."""
    theta = np.ones((len(queries), len(beta)))
    for _ in range(FOLD_IN_ROUNDS):
        theta *= (queries / (theta @ beta + TINY)) @ beta.T
    return theta / (queries.sum(axis=1, keepdims=True) + TINY)


def largest(values: Float[np.ndarray, "*list value"], count: int) -> Float[np.ndarray, "*list _count"]:
    """The `count` largest, of which the last is the least.

    Negated, because NumPy's partition takes ten times as long where the lowest value is a common one.
    """
    negated, count = -values, min(count, values.shape[-1])
    negated.partition(max(count - 1, 0))
    return -negated[..., :count]


def leaders_mean(scores: Float[np.ndarray, "*list user"]) -> Float[np.ndarray, "*list 1"]:
    """Of those who have a score, and never 0. No score may be negative."""
    leaders = largest(scores, LEADERS)
    scored = (leaders > 0).sum(axis=-1, keepdims=True, dtype=scores.dtype)
    return leaders.sum(axis=-1, keepdims=True) / np.maximum(scored, 1) + TINY


def relative(scores: Float[np.ndarray, "*list user"]) -> Float[np.ndarray, "*list user"]:
    return scores / leaders_mean(scores)
