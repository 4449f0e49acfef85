"""One fit of seeded LDA, by tomotopy's Gibbs sampler. Seeds enter as pseudo-counts."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import tomotopy
from jaxtyping import Float
from scipy import sparse

from data_contracts.texts import Texts, offsets_of
from ttim_core.topics.inference import THREAD_ALPHA, WORD_ETA

# At their own weight, the seeds of a small subject are outvoted, and their topic drifts to a larger one.
_SEED_WEIGHT = 40


def seed_counts(texts: Texts, seeds: Sequence[Sequence[int]], topics: int) -> Float[np.ndarray, "word topic"]:
    """Pseudo-counts for the first topics: each word's count in posts with a seed, beyond what chance gives.

    A few seed words alone are lost in a thread, so the words that keep them company help.
    """
    prior = np.zeros((texts.vocabulary, topics), np.float32)
    overall = np.bincount(texts.words, minlength=texts.vocabulary)
    for topic, seed_words in enumerate(seeds):
        with_seed = np.unique(texts.posts_of(np.flatnonzero(np.isin(texts.words, seed_words))))
        nearby = np.bincount(texts.take(with_seed).words, minlength=texts.vocabulary)
        prior[:, topic] = np.maximum(nearby - overall * nearby.sum() / max(overall.sum(), 1), 0)
        prior[list(seed_words), topic] = overall[list(seed_words)]
    return prior * np.float32(_SEED_WEIGHT)


def gibbs_counts(
    threads: sparse.csr_array, prior: Float[np.ndarray, "word topic"], sweeps: int, rng: np.random.Generator
) -> Float[np.ndarray, "word topic"]:
    """Sampled counts, without the prior's."""
    repeats = (threads.data + rng.random(threads.nnz)).astype(np.int64)
    words, counts = np.repeat(threads.indices, repeats), np.zeros_like(prior)
    if len(words) == 0:
        return counts
    model = tomotopy.LDAModel(
        k=prior.shape[1], alpha=THREAD_ALPHA, eta=WORD_ETA, seed=int(rng.integers(2**31))
    )
    model.optim_interval = 0
    labels = np.arange(len(prior)).astype(str).astype(object)
    tokens = labels[words].tolist()
    for start, end in pairwise(np.unique(offsets_of(repeats)[threads.indptr]).tolist()):
        model.add_doc(tokens[start:end])
    present = np.flatnonzero(np.bincount(words, minlength=len(prior)) * prior.any(axis=1))
    for label, weights in zip(labels[present], (prior[present] + WORD_ETA).tolist(), strict=True):
        model.set_word_prior(label, weights)
    model.train(sweeps, workers=1)  # a seed repeats only with one worker
    # Unnormalised values are count + η, without the word priors.
    sampled = [model.get_topic_word_dist(topic, normalize=False) for topic in range(model.k)]
    counts[np.array(list(model.used_vocabs), int)] = np.rint(np.transpose(sampled) - WORD_ETA)
    return counts
