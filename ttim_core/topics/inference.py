"""Each post's topic mixture under fixed topics, by EM."""

import os
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from jaxtyping import Float

from ttim_core.topics.corpus import Corpus

POST_ALPHA = 0.05
WORD_ETA = 0.01
ROUNDS = 10
# Fixed, so that sums do not depend on the number of threads.
_SLICES = 8
# How many words' worth of the author's other posts a post borrows. It decides only for very short ones.
_BORROWED_WORDS = 0.5


def word_probabilities(counts: Float[np.ndarray, "word topic"]) -> Float[np.ndarray, "word topic"]:
    smoothed = counts + WORD_ETA
    return (smoothed / smoothed.sum(axis=0, dtype=np.float64)).astype(np.float32)


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _assign(
    words: np.ndarray, offsets: np.ndarray, phi: np.ndarray, by_post: np.ndarray, by_word: np.ndarray
) -> None:
    topics = phi.shape[1]
    theta, pull = np.empty(topics, np.float32), np.empty(topics, np.float32)
    for post in range(len(offsets) - 1):
        for k in range(topics):
            theta[k] = 1
        for step in range(ROUNDS):
            for k in range(topics):
                pull[k] = 0
            for token in range(offsets[post], offsets[post + 1]):
                word, total = words[token], np.float32(0)
                for k in range(topics):
                    total += theta[k] * phi[word, k]
                scale = np.float32(1) / total
                for k in range(topics):
                    pull[k] += phi[word, k] * scale
                if step == ROUNDS - 1 and len(by_word):
                    for k in range(topics):
                        by_word[word, k] += theta[k] * phi[word, k] * scale
            for k in range(topics):
                by_post[post, k] = theta[k] * pull[k]
                theta[k] = by_post[post, k] + np.float32(POST_ALPHA)


def assign_words(
    corpus: Corpus, counts: Float[np.ndarray, "word topic"], *, count_words: bool
) -> tuple[Float[np.ndarray, "post topic"], Float[np.ndarray, "word topic"]]:
    """Expected topic counts of each post and, if asked, of each word.

    A token's responsibility is ∝ θ_pk φ_wk, and θ_pk ∝ α + the post's summed responsibilities.
    """
    phi = word_probabilities(counts)
    by_post = np.empty((len(corpus.documents), phi.shape[1]), np.float32)
    bounds = np.linspace(0, len(by_post), _SLICES + 1).astype(int)

    def assign_slice(first: int, last: int) -> np.ndarray:
        by_word = np.zeros_like(phi if count_words else phi[:0])
        _assign(corpus.words, corpus.offsets[first : last + 1], phi, by_post[first:last], by_word)
        return by_word

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return by_post, np.sum(list(pool.map(assign_slice, bounds[:-1], bounds[1:])), axis=0)


def sum_rows(
    rows: Float[np.ndarray, "row topic"], groups: np.ndarray, group_count: int
) -> Float[np.ndarray, "group topic"]:
    return np.stack([np.bincount(groups, column, group_count) for column in rows.T], 1).astype(np.float32)


def post_shares(corpus: Corpus, counts: Float[np.ndarray, "word topic"]) -> Float[np.ndarray, "post topic"]:
    """Shares that sum to one. A post with no known word takes its document's, or else the community's."""
    by_post, _ = assign_words(corpus, counts, count_words=False)
    community = counts.sum(axis=0) + WORD_ETA
    by_document = sum_rows(by_post, corpus.documents, corpus.document_count)
    by_document += _BORROWED_WORDS * community / community.sum()
    by_post += (_BORROWED_WORDS * by_document / by_document.sum(axis=1, keepdims=True))[corpus.documents]
    return by_post / by_post.sum(axis=1, keepdims=True)
