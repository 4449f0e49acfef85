"""EM for LDA: the topics' words from threads, and each post's mixture under fixed topics."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from data_contracts.kernels import LDA_ROUNDS, kernel
from data_contracts.texts import Texts
from data_contracts.threads import blocks, in_parallel
from ttim_core.topics.clustering import membership
from ttim_core.topics.threads import roots_and_depths

THREAD_ALPHA, POST_ALPHA = 0.1, 0.05
WORD_ETA = 0.01
# How many words' worth of its subject a post takes from the one that it answers.
BORROWED_WORDS = 3.0
# The first passes settle the threads' mixtures, and leave the topics alone.
WARMING_PASSES = 2
# Work is cut by size, so that sums do not depend on the number of cores.
_SLICE_WORDS, _MOST_SLICES = 500_000, 8
# Loops over a multiple of this many topics are vectorised.
_LANES = 8
_TINY = np.float32(1e-20)


class Refined(NamedTuple):
    """Expected counts, without the prior's."""

    by_word: Float[np.ndarray, "word topic"]
    by_thread: Float[np.ndarray, "thread topic"]


def word_probabilities(
    counts: Float[np.ndarray, "word topic"], languages: Int[np.ndarray, " word"]
) -> Float[np.ndarray, "word topic"]:
    """P(word | topic, the word's language), so that a topic gains nothing by keeping to one language.

    η grows with a topic's size, or a small topic would claim every new word. An empty one gives no word.
    """
    sizes = counts.sum(axis=0)
    smoothed = counts + np.float32(WORD_ETA) * sizes / max(
        sizes.sum() / max(np.count_nonzero(sizes), 1), _TINY
    )
    totals = membership(languages, int(languages.max(initial=0)) + 1) @ smoothed
    smoothed *= (1 / np.maximum(totals, _TINY))[languages]
    return smoothed


def _widened(matrix: Float[np.ndarray, "row topic"]) -> Float[np.ndarray, "row lane"]:
    wide = np.zeros((len(matrix), -(-matrix.shape[1] // _LANES) * _LANES), np.float32)
    wide[:, : matrix.shape[1]] = matrix
    return wide


@kernel
def _em_pass(
    offsets: Int[np.ndarray, " thread+1"],
    words: Int[np.ndarray, " entry"],
    weights: Float[np.ndarray, " entry"],
    phi: Float[np.ndarray, "word topic"],
    by_thread: Float[np.ndarray, "thread topic"],
    by_word: Float[np.ndarray, "word topic"],
) -> None:
    """P(z | w, d) ∝ (n_dz + α) φ_zw, once. Renews `by_thread`, and adds the counts over φ to `by_word`."""
    topics = phi.shape[1]
    theta, pull = np.empty(topics, np.float32), np.empty(topics, np.float32)
    for thread in range(len(offsets) - 1):
        for k in range(topics):
            theta[k], pull[k] = by_thread[thread, k] + np.float32(THREAD_ALPHA), 0
        for entry in range(offsets[thread], offsets[thread + 1]):
            word, total = words[entry], np.float32(0)
            for k in range(topics):
                total += theta[k] * phi[word, k]
            scale = weights[entry] / total
            for k in range(topics):
                pull[k] += phi[word, k] * scale
                by_word[word, k] += theta[k] * scale
        for k in range(topics):
            by_thread[thread, k] = theta[k] * pull[k]


def refine(
    threads: sparse.csr_array,
    start: Float[np.ndarray, "word topic"],
    prior: Float[np.ndarray, "word topic"],
    languages: Int[np.ndarray, " word"],
    passes: int,
) -> Refined:
    """EM from the counts `prior + start`. The prior's stay: they are seeds, or earlier nights."""
    topics, counts = start.shape[1], start
    by_thread = _widened(np.zeros((threads.shape[0], topics), np.float32))
    if not threads.nnz or not (start.any() or prior.any()):
        return Refined(np.zeros_like(start), by_thread[:, :topics])
    offsets, words = threads.indptr.astype(np.int64), threads.indices.astype(np.int32)
    slices = min(_MOST_SLICES, 1 + threads.nnz // _SLICE_WORDS)
    pieces = blocks(len(by_thread), -(-len(by_thread) // slices))

    def count(piece: tuple[int, int]) -> np.ndarray:
        first, last = piece
        by_word = np.zeros_like(phi)
        _em_pass(offsets[first : last + 1], words, threads.data, phi, by_thread[first:last], by_word)
        return by_word

    for done in range(-WARMING_PASSES, passes):
        phi = _widened(word_probabilities(prior + counts, languages))
        by_word = sum(in_parallel(count, pieces))
        counts = (by_word * phi)[:, :topics] if done >= 0 else counts
    return Refined(counts, by_thread[:, :topics])


def log_likelihood(threads: sparse.csr_array, refined: Refined, languages: Int[np.ndarray, " word"]) -> float:
    """The mean over the threads' words."""
    phi, theta = word_probabilities(refined.by_word, languages), refined.by_thread + np.float32(THREAD_ALPHA)
    theta /= theta.sum(axis=1, keepdims=True)
    entries = threads.tocoo()
    chances = sum(theta[entries.row, k] * phi[entries.col, k] for k in range(phi.shape[1]))
    return float(np.average(np.log(np.maximum(chances, 1e-30)), weights=entries.data))


@kernel
def _share_posts(
    order: Int[np.ndarray, " chosen"],
    offsets: Int[np.ndarray, " bound"],
    words: Int[np.ndarray, " token"],
    parents: Int[np.ndarray, " post"],
    phi: Float[np.ndarray, "word topic"],
    shares: Float[np.ndarray, "post topic"],
) -> None:
    """EM for each post. Its prior is its parent's row of `shares`, or else its own as it was."""
    topics = phi.shape[1]
    theta, pull, prior = (
        np.empty(topics, np.float32),
        np.empty(topics, np.float32),
        np.empty(topics, np.float32),
    )
    for post in order:
        source = parents[post] if parents[post] >= 0 else post
        for k in range(topics):
            prior[k] = np.float32(BORROWED_WORDS) * shares[source, k]
            theta[k] = 1 + prior[k]
        for step in range(LDA_ROUNDS):
            for k in range(topics):
                pull[k] = 0
            for token in range(offsets[post], offsets[post + 1]):
                word, total = words[token], np.float32(0)
                for k in range(topics):
                    total += theta[k] * phi[word, k]
                scale = np.float32(1) / total
                for k in range(topics):
                    pull[k] += phi[word, k] * scale
            alpha = np.float32(POST_ALPHA if step < LDA_ROUNDS - 1 else 0)
            for k in range(topics):
                theta[k] = theta[k] * pull[k] + prior[k] + alpha
        total = theta.sum()
        for k in range(topics):
            shares[post, k] = theta[k] / total if total > 0 else 0


def post_shares(
    texts: Texts,
    parents: Int[np.ndarray, " post"],
    inherited: Float[np.ndarray, "post topic"],
    phi: Float[np.ndarray, "word topic"],
) -> Float[np.ndarray, "post topic"]:
    """Shares that sum to one, or zeros for a post that has no word and answers nothing that has.

    `inherited` holds the shares of a post's parent where that is not among these posts, and otherwise zeros.
    """
    shares, (roots, depths) = _widened(inherited), roots_and_depths(parents)
    parents = np.where(depths[roots] > 0, -1, parents).astype(np.int64)
    _share_posts(
        np.argsort(depths, kind="stable"), texts.offsets, texts.words, parents, _widened(phi), shares
    )
    return shares[:, : phi.shape[1]]
