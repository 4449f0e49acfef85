"""The topics on which several fits of LDA agree, and how far each would hold on other threads.

One fit ends in one of many optima. So each thread is placed by its shares in all the fits, and on the
principal axes of the threads' words, which chance does not move. Clusters of those places start a last fit.
"""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from data_contracts.threads import in_parallel, serial_blas
from ttim_core.topics.clustering import cluster, leading_axes, membership, nearest, unit
from ttim_core.topics.description import best_pairs
from ttim_core.topics.inference import Refined, refine, word_probabilities
from ttim_core.topics.lda import gibbs_counts
from ttim_core.topics.threads import sample_threads, sizes_of

VOTERS = 12
# The part of a thread's place that comes from the fits.
VOTE_WEIGHT = 0.1
# Only the commonest words place a thread. The last fit takes in the others.
_TELLING_WORDS = 4000
_GIBBS_WORDS, _VOTER_WORDS, _TRIAL_WORDS = 30_000, 150_000, 300_000
_VOTER_PASSES, _LAST_PASSES = 8, 20
_AXES_PER_TOPIC, _MOST_AXES = 3, 100
_SEARCHES, _TRIAL_SEARCHES = 20, 3
_TRIALS, _TRIAL_SHARE = 3, 0.8


class Consensus(NamedTuple):
    """`stability` is the overlap (Dice) of a topic's threads with its match in trials on samples of them."""

    refined: Refined
    stability: Float[np.ndarray, " topic"]


class _Problem(NamedTuple):
    """Over the telling words."""

    threads: sparse.csr_array
    prior: Float[np.ndarray, "word topic"]
    languages: Int[np.ndarray, " word"]
    seeded: int


def fit_topics(
    threads: sparse.csr_array,
    prior: Float[np.ndarray, "word topic"],
    languages: Int[np.ndarray, " word"],
    *,
    seeded: int,
    sweeps: int,
    seed: int,
) -> Consensus:
    """The first `seeded` topics keep their places. Topics stay empty where the threads are too few."""
    topics, start = prior.shape[1], np.zeros_like(prior)
    if not threads.nnz:
        return Consensus(refine(threads, start, prior, languages, 0), np.zeros(topics))
    uses = np.bincount(threads.indices, threads.data, len(prior))
    telling = np.sort(np.argsort(-uses, kind="stable")[: min(_TELLING_WORDS, np.count_nonzero(uses))])
    told = threads[:, telling]
    problem = _Problem(told[np.flatnonzero(np.diff(told.indptr))], prior[telling], languages[telling], seeded)
    main, *others = np.random.default_rng(seed).spawn(1 + VOTERS + _TRIALS)
    with serial_blas():
        votes = in_parallel(lambda rng: _vote(problem, sweeps, rng), others[:VOTERS])
        searches = [partial(_agree, problem, problem.threads, votes, _SEARCHES, main)]
        searches += [partial(_trial, problem, votes, rng) for rng in others[VOTERS:]]
        clusters, *trials = in_parallel(call, searches)
    overlaps = [_overlaps(problem, clusters, again) for again in trials]
    start[telling] = (membership(clusters, topics) @ problem.threads).T.toarray()
    start[:, :seeded] *= prior[:, :seeded].any(axis=0)
    return Consensus(refine(threads, start, prior, languages, _LAST_PASSES), np.mean(overlaps, axis=0))


def _vote(problem: _Problem, sweeps: int, rng: np.random.Generator) -> Float[np.ndarray, "word topic"]:
    """Each word's topics in one fit, on its own sample of the threads."""
    larger = sample_threads(problem.threads, rng, most_words=_VOTER_WORDS)
    smaller = sample_threads(larger, rng, most_words=_GIBBS_WORDS)
    large, small = (sample.sum() / problem.threads.sum() for sample in (larger, smaller))
    counts = gibbs_counts(smaller, problem.prior * small, sweeps, rng) * (large / small)
    counts = refine(larger, counts, problem.prior * large, problem.languages, _VOTER_PASSES).by_word
    phi = word_probabilities(counts, problem.languages)
    return phi / np.maximum(phi.sum(axis=1, keepdims=True), np.float32(1e-30))


def _agree(
    problem: _Problem,
    sample: sparse.csr_array,
    votes: list[np.ndarray],
    searches: int,
    rng: np.random.Generator,
) -> Int[np.ndarray, " thread"]:
    """Every thread's cluster, as found from a `sample` of them."""
    topics = problem.prior.shape[1]
    vectors = _word_vectors(sample, votes, problem.languages, min(_AXES_PER_TOPIC * topics, _MOST_AXES), rng)

    def places(bags: sparse.csr_array | np.ndarray) -> np.ndarray:
        weights = np.sqrt(np.array([VOTE_WEIGHT, 1 - VOTE_WEIGHT], np.float32))
        return np.hstack([weight * unit(bags @ part) for weight, part in zip(weights, vectors, strict=True)])

    own = places(sample)
    centres = cluster(
        own * sizes_of(sample)[:, None], places(problem.prior[:, : problem.seeded].T), topics, searches, rng
    )
    return nearest(own if sample is problem.threads else places(problem.threads), centres)


def _word_vectors(
    threads: sparse.csr_array,
    votes: list[np.ndarray],
    languages: Int[np.ndarray, " word"],
    rank: int,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Vectors that sum to a thread's place on the principal axes of its votes, and on those of its words.

    Each language is centred apart, so that none makes an axis.
    """
    uses, sizes = np.bincount(threads.indices, threads.data, len(languages)), sizes_of(threads)
    members = np.eye(languages.max() + 1, dtype=np.float32)[languages]
    means = (members * uses[:, None] / np.maximum(uses @ members, 1e-9)).T.astype(np.float32)
    # Adding a mean keeps rare words and short threads from making axes of their own.
    word_scale = ((uses + uses.mean()) ** -0.5).astype(np.float32)[:, None]
    thread_weight = (1 / (sizes + sizes.mean() / 2))[:, None]
    joined, transposed = np.hstack(votes), threads.T

    def principal(to_words: Callable, from_words: Callable, size: int) -> np.ndarray:
        def centred(axes: np.ndarray) -> np.ndarray:
            vectors = to_words(axes)
            return vectors - members @ (means @ vectors)

        def product(axes: np.ndarray) -> np.ndarray:
            back = transposed @ (thread_weight * (threads @ centred(axes)))
            return from_words(back - means.T @ (members.T @ back))

        return centred(leading_axes(product, size, rank, rng))

    return [
        principal(joined.__matmul__, joined.T.__matmul__, joined.shape[1]),
        principal(word_scale.__mul__, word_scale.__mul__, len(uses)),
    ]


def _trial(
    problem: _Problem, votes: list[np.ndarray], rng: np.random.Generator
) -> Int[np.ndarray, " thread"]:
    """Every thread's cluster, as found from a sample of the threads and half of the fits."""
    sample = sample_threads(problem.threads, rng, most_words=_TRIAL_WORDS, most_share=_TRIAL_SHARE)
    return _agree(
        problem, sample, [votes[voter] for voter in rng.permutation(VOTERS)[::2]], _TRIAL_SEARCHES, rng
    )


def _overlaps(
    problem: _Problem, clusters: Int[np.ndarray, " thread"], again: Int[np.ndarray, " thread"]
) -> Float[np.ndarray, " topic"]:
    """Each cluster's overlap with its match."""
    topics = problem.prior.shape[1]
    shared = np.bincount(clusters * topics + again, sizes_of(problem.threads), topics**2).reshape(topics, -1)
    overlap = 2 * shared / np.maximum(shared.sum(axis=1, keepdims=True) + shared.sum(axis=0), 1e-9)
    return overlap[best_pairs(shared)]
