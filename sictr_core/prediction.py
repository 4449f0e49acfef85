"""Scores for a text that no topic model has seen: by Eq. 14, by near topics and by word evidence.

A query is a row of weights over a few words. This module needs NumPy alone, so it loads fast.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from data_contracts.texts import ranges

Words = Int[np.ndarray, " used"]
Queries = Float[np.ndarray, "query used"]
Scores = Float[np.ndarray, "user query"]

# Stopping early keeps θ of a short text from collapsing onto one factor.
FOLD_IN_ROUNDS = 3
# A second post with a word says less than the first, and less than a post with another of the words.
SATURATION = 0.4
# F is made of logarithms, so its leaders differ too little to count in a blend unless they are spread.
CONTRAST = 2
LEADERS = 20
TINY = 1e-30
MODEL_PARTS = ("Eq. 14", "nearest topics", "words", "user's mean")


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

    def word_weights(self, words: Words, queries: Queries) -> Queries:
        """A word that is at home in the query's nearest topics is less likely to be incidental."""
        counts, near = self._counts_of(words) + 1, self.topic_weights(words, queries) + TINY
        agreement = near / near.max(axis=1, keepdims=True) @ (counts / counts.sum(axis=1, keepdims=True)).T
        return np.sqrt(queries * agreement) * self.rarities[words] ** 1.5

    def _counts_of(self, words: Words) -> Float[np.ndarray, "used topic"]:
        counts = np.zeros((len(words), len(self.norms)), np.float32)
        is_modelled = words < len(self.counts)
        counts[is_modelled] = self.counts[words[is_modelled]]
        return counts


class WordCredit(NamedTuple):
    """What each word's leading users earned with it, sorted by word."""

    words: Int[np.ndarray, " entry"]
    users: Int[np.ndarray, " entry"]
    values: Float[np.ndarray, " entry"]


class Model(NamedTuple):
    """All that a prediction needs. `users` is U, and `influence` is F."""

    lexicon: Lexicon
    beta: Float[np.ndarray, "factor modelled"]
    users: Float[np.ndarray, "user factor"]
    influence: Float[np.ndarray, "user topic"]
    credit: WordCredit

    def parts(self, words: Words, queries: Queries) -> Float[np.ndarray, "part user query"]:
        """`MODEL_PARTS`, each in units of its leaders' mean."""
        is_modelled = words < self.beta.shape[1]
        theta = fold_in(queries[:, is_modelled], self.beta[:, words[is_modelled]]).astype(np.float32)
        latent = relative(np.maximum(self.users @ theta.T, 0) ** CONTRAST)  # Eq. 14, in its own order
        nearest = relative((self.influence @ self.lexicon.topic_weights(words, queries).T) ** CONTRAST)
        earned = relative(self.word_evidence(words, self.lexicon.word_weights(words, queries)))
        mean = relative(self.influence.sum(axis=1, keepdims=True))
        return np.stack([latent, nearest, earned, np.broadcast_to(mean, latent.shape)])

    def word_evidence(self, words: Words, weights: Queries) -> Scores:
        """Each user's credit for each query's words, saturated and weighted."""
        queries, used = np.nonzero(weights)
        starts, stops = (np.searchsorted(self.credit.words, words[used], side) for side in ("left", "right"))
        entries, terms = ranges(starts, stops - starts), np.repeat(np.arange(len(used)), stops - starts)
        earned, tops = self.credit.values[entries] ** SATURATION, np.zeros(len(used), np.float32)
        np.maximum.at(tops, terms, earned)
        # Dividing by each word's leader lets a niche word count.
        earned *= (weights[queries, used] / np.sqrt(tops + 0.05))[terms]
        scores = np.zeros((len(self.users), len(weights)), np.float32)
        np.add.at(scores, (self.credit.users[entries], queries[terms]), earned)
        return scores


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
