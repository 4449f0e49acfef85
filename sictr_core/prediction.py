"""Scores for a text that no topic model has seen: Eq. 14, blended with word evidence.

A query is a row of weights over its own few words. This module needs NumPy alone, so it loads fast.
"""

import numpy as np
from jaxtyping import Float

Queries = Float[np.ndarray, "query word"]
Scores = Float[np.ndarray, "user query"]

# Stopping early keeps θ of a short text from collapsing onto one factor.
FOLD_IN_ROUNDS = 3
# A second post with a word says less than the first, and less than a post with another of the words.
SATURATION = 0.4
LEADERS = 20


def rarity(counts: Float[np.ndarray, " word"]) -> Float[np.ndarray, " word"]:
    """Inverse document frequency, for documents of 16 words."""
    return np.log1p(counts.sum(dtype=np.float64) / (16 * counts)).astype(np.float32)


def fold_in(queries: Queries, beta: Float[np.ndarray, "factor word"]) -> Float[np.ndarray, "query factor"]:
    """θ by the E step of Eq. 10, with β fixed. It is zero for a query that has none of β's words."""
    theta = np.ones((len(queries), len(beta)))
    for _ in range(FOLD_IN_ROUNDS):
        theta *= (queries / (theta @ beta + 1e-30)) @ beta.T
    return theta / (queries.sum(axis=1, keepdims=True) + 1e-30)


def word_weights(
    queries: Queries, rarities: Float[np.ndarray, " word"], top_credits: Float[np.ndarray, " word"]
) -> Queries:
    """What credit**SATURATION is worth for each word. Dividing by the leader's lets a niche word count."""
    return np.sqrt(queries / (top_credits**SATURATION + 0.05)) * rarities**2


def relative(scores: Scores) -> Scores:
    """At least 0, and in units of the leaders' mean."""
    scores, leaders = np.maximum(scores, 0), min(LEADERS, len(scores))
    if leaders == 0:
        return scores
    return scores / (np.partition(scores, -leaders, axis=0)[-leaders:].mean(axis=0) + 1e-30)


def blend(latent: Scores, words: Scores, word_weight: float) -> Scores:
    """`latent` is Eq. 14, uᵀθ; with a `word_weight` of 0 the order is the paper's."""
    return (1 - word_weight) * relative(latent) + word_weight * relative(words)


def topic_vectors(
    counts: Float[np.ndarray, "word topic"], rarities: Float[np.ndarray, " word"]
) -> Float[np.ndarray, "word topic"]:
    """Each topic's TF-IDF vector, of unit length."""
    vectors = counts * rarities[:, None]
    vectors /= np.sqrt(np.einsum("wt,wt->t", vectors, vectors)) + np.float32(1e-30)
    return vectors


def nearness(
    queries: Queries, rarities: Float[np.ndarray, " word"], vectors: Float[np.ndarray, "word topic"]
) -> Float[np.ndarray, "query topic"]:
    """The cosine between each query and each known topic."""
    weighted = queries * rarities
    return weighted @ vectors / (np.linalg.norm(weighted, axis=1, keepdims=True) + 1e-30)
