"""Seeded LDA. Gibbs sampling on user-interval documents finds the topics; EM over posts sharpens them.

Seeds and the previous interval's topics enter alike, as pseudo-counts (TTIM, Algorithm 1, line 1).
"""

from collections.abc import Sequence

import numpy as np
import tomotopy
from jaxtyping import Float

from data_contracts.texts import Texts
from data_contracts.vectors import sum_rows
from ttim_core.topics.corpus import Corpus
from ttim_core.topics.inference import WORD_ETA, assign_words
from ttim_core.topics.merging import merge_topics

GIBBS_TOKENS = 400_000
DOCUMENT_ALPHA = 0.1
REFINEMENTS = 5
# Sampling needs few sweeps when it starts from known topics.
_CARRIED_SWEEP_SHARE = 0.3
_MOST_SURPLUS_TOPICS = 20
# A prolific account's document is cut into pieces, or it would claim a topic of its own.
_DOCUMENT_TOKENS = 400


def seed_counts(texts: Texts, seeds: Sequence[Sequence[int]], topics: int) -> Float[np.ndarray, "word topic"]:
    """Pseudo-counts for the first topics: each word's count in posts with a seed, beyond what chance gives.

    A few seed words alone are lost in a user's document, so the words that keep them company help.
    """
    prior = np.zeros((texts.vocabulary, topics), np.float32)
    overall = np.bincount(texts.words, minlength=texts.vocabulary)
    for topic, seed_words in enumerate(seeds):
        with_seed = np.unique(texts.posts_of(np.flatnonzero(np.isin(texts.words, seed_words))))
        nearby = np.bincount(texts.take(with_seed).words, minlength=texts.vocabulary)
        prior[:, topic] = np.maximum(nearby - overall * nearby.sum() / max(overall.sum(), 1), 0)
        prior[list(seed_words), topic] = overall[list(seed_words)]
    return prior


def _gibbs_counts(
    corpus: Corpus, prior: Float[np.ndarray, "word topic"], sweeps: int, seed: int
) -> Float[np.ndarray, "word topic"]:
    model = tomotopy.LDAModel(k=prior.shape[1], alpha=DOCUMENT_ALPHA, eta=WORD_ETA, seed=seed)
    model.optim_interval = 0
    document_of_token = np.repeat(corpus.documents, corpus.texts.lengths)
    order = np.argsort(document_of_token, kind="stable")
    labels = np.arange(len(prior)).astype(str).astype(object)
    tokens = labels[corpus.texts.words[order]].tolist()
    starts = np.flatnonzero(np.diff(document_of_token[order], prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(tokens)], strict=True):
        for piece in range(start, end, _DOCUMENT_TOKENS):
            model.add_doc(tokens[piece : min(piece + _DOCUMENT_TOKENS, end)])
    present = np.flatnonzero(np.bincount(corpus.texts.words, minlength=len(prior)) * prior.any(axis=1))
    for label, weights in zip(labels[present], (prior[present] + WORD_ETA).tolist(), strict=True):
        model.set_word_prior(label, weights)
    model.train(sweeps, workers=1)  # a seed repeats only with one worker
    counts = np.zeros_like(prior)
    # Unnormalised values are count + η, without the word priors.
    sampled = [model.get_topic_word_dist(topic, normalize=False) for topic in range(model.k)]
    counts[np.array(list(model.used_vocabs), int)] = np.maximum(np.transpose(sampled) - WORD_ETA, 0)
    return counts


def fit_topics(
    corpus: Corpus, prior: Float[np.ndarray, "word topic"], *, sweeps: int, seed: int
) -> Float[np.ndarray, "word topic"]:
    """The corpus's expected word-topic counts, without the prior's. Topics with a prior keep their places."""
    if len(corpus.texts.words) == 0:
        return np.zeros_like(prior)
    sample = corpus.sample(GIBBS_TOKENS / len(corpus.texts.words), np.random.default_rng(seed))
    sample = sample if len(sample.texts.words) else corpus
    rate, topics = len(sample.texts.words) / len(corpus.texts.words), prior.shape[1]
    placed = int(np.flatnonzero(prior.any(axis=0)).max(initial=-1)) + 1
    if surplus := min(topics - placed, _MOST_SURPLUS_TOPICS):
        wide_prior = np.pad(prior * rate, ((0, 0), (0, surplus)))
        counts = _gibbs_counts(sample, wide_prior, sweeps, seed)
        by_post, counts = assign_words(sample, wide_prior + counts, count_words=True)
        counts = merge_topics(
            counts, sum_rows(by_post, sample.documents, sample.document_count), topics, placed
        )
    else:
        counts = _gibbs_counts(sample, prior * rate, max(1, round(sweeps * _CARRIED_SWEEP_SHARE)), seed)
    counts = counts / rate
    for _ in range(REFINEMENTS):
        _, counts = assign_words(corpus, prior + counts, count_words=True)
    return counts
