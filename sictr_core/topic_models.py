"""BTM, WNTM and LDA, fitted by one stepwise EM. A fitted model is its word-topic counts."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array, vstack

from data_contracts.settings.sictr import TopicModelName
from data_contracts.texts import Texts
from data_contracts.threads import blocks, in_parallel
from sictr_core.biterms import add_responsibilities, biterm_counts
from sictr_core.lda import assign_words, bags_of_words, word_network

Counts = Float[np.ndarray, "word topic"]
Batch = TypeVar("Batch")

WORD_PRIOR = 0.1
# The budget of a fit, in work and not in seconds, so that it repeats.
SAMPLE_BITERMS = 18_000_000
COLD_STEPS = 144
WARM_STEPS = 12
# Earlier counts guide a warm fit at this strength; at full strength the first nights fix the topics.
HISTORY_PULL = 0.05


def word_probabilities(counts: Counts) -> Counts:
    """φ, or P(w | z)."""
    phi = counts + np.float32(WORD_PRIOR)
    phi /= np.einsum("wt->t", phi)
    return phi


class TopicModel:
    def __init__(self, name: TopicModelName, counts: Counts) -> None:
        self.name, self.counts = name, counts

    @cached_property
    def loadings(self) -> Counts:
        """φ √θ, so that a biterm's probability is the dot product of its words' rows."""
        phi = self.counts + np.float32(WORD_PRIOR)
        totals = np.einsum("wt->t", phi).clip(WORD_PRIOR)
        phi /= np.sqrt(totals * totals.sum())
        return phi

    @cached_property
    def word_shares(self) -> Counts:
        """P(z | w)."""
        smoothed = self.counts + np.float32(WORD_PRIOR)
        return smoothed / smoothed.sum(axis=1, keepdims=True)

    def shares(self, texts: Texts) -> Float[np.ndarray, "post topic"]:
        """P(z | d). A post without any of the model's words has a row of zeros."""
        texts = texts.below(len(self.counts))
        if self.name == "lda":
            weights = assign_words(bags_of_words(texts), word_probabilities(self.counts))[0]
        elif self.name == "wntm":
            weights = bags_of_words(texts) @ self.word_shares
        else:
            weights = np.zeros((texts.size, self.counts.shape[1]), np.float32)
            posts = np.repeat(np.arange(texts.size, dtype=np.int32), texts.lengths)
            add_responsibilities(texts.offsets, texts.words, posts, self.loadings, weights)
            single = np.flatnonzero(texts.lengths == 1)
            weights[single] = self.word_shares[texts.words[texts.offsets[single]]]
        weights /= np.maximum(np.einsum("pt->p", weights), 1e-30)[:, None]
        return weights

    def members(self, texts: Texts, threshold: float) -> csr_array:
        """Posts by topics: 1 above the threshold and for each post's likeliest topic (§5.3)."""

        def of_block(bounds: tuple[int, int]) -> csr_array:
            shares = self.shares(texts.between(*bounds))
            is_member = shares > threshold
            is_member[np.arange(len(shares)), shares.argmax(axis=1)] = shares[:, 0] > 0
            posts, topics = np.divmod(np.flatnonzero(is_member), shares.shape[1])
            offsets = np.searchsorted(posts, np.arange(len(shares) + 1))
            parts = np.ones(len(posts), np.float32), topics.astype(np.int32), offsets.astype(np.int32)
            return csr_array(parts, shape=shares.shape)

        return vstack(in_parallel(of_block, blocks(texts.size, 8192) or [(0, 0)]), format="csr")


def sample_posts(
    lengths: Int[np.ndarray, " post"], biterms: int, rng: np.random.Generator
) -> Int[np.ndarray, " chosen"]:
    """Posts that have words, in random order, as many as the budget allows."""
    order = rng.permutation(np.flatnonzero(lengths))[:biterms]
    return order[
        : np.searchsorted(np.cumsum(biterm_counts(lengths[order].astype(np.int64)) + 1), biterms) + 1
    ]


def fit_topics(
    name: TopicModelName,
    texts: Texts,
    history: Counts,
    rng: np.random.Generator,
    biterms: int = SAMPLE_BITERMS,
    share: float = 1.0,
) -> TopicModel:
    """Add `texts` to the counts in `history`, whose empty columns are topics yet to be found.

    They are a sample that has this `share` of all the new words.
    """
    sample = texts.take(sample_posts(texts.lengths, biterms, rng))
    coverage = np.float32(share * len(sample.words) / max(len(texts.words), 1))
    sample = sample.below(len(history))
    sample = sample.take(np.flatnonzero(sample.lengths))
    if sample.size == 0:
        return TopicModel(name, history)
    # History shrinks as the sample does, so that the two keep their proportions.
    earlier = history * (coverage * np.float32(HISTORY_PULL))
    work = int(biterm_counts(sample.lengths).sum())
    batches = min(max(work // 125_000, min(work // 60_000, 32), 1), sample.size)
    steps = WARM_STEPS if history.any(axis=0).all() else COLD_STEPS if not history.any() else 4 * WARM_STEPS
    steps = max(steps, batches)

    def expect_biterms(batch: Texts, counts: Counts) -> Counts:
        totals, model = np.zeros_like(counts), TopicModel(name, counts)
        add_responsibilities(batch.offsets, batch.words, batch.words, model.loadings, totals)
        return totals

    def expect_words(batch: csr_array, counts: Counts) -> Counts:
        return assign_words(batch, word_probabilities(counts))[1]

    if name == "btm":
        cuts = pairwise(np.linspace(0, sample.size, batches + 1).astype(int).tolist())
        start = _seed_topics(sample, earlier, 2.0 * work, rng)
        counts = _stepwise_em([sample.between(*cut) for cut in cuts], expect_biterms, start, earlier, steps)
        found = expect_biterms(sample, counts)
        # A word that only ever stands alone forms no biterm, but must still be known.
        single = sample.words[sample.offsets[:-1][sample.lengths == 1]]
        np.add.at(found, single, TopicModel(name, counts).word_shares[single])
    else:
        documents = word_network(sample) if name == "wntm" else bags_of_words(sample)
        start = _seed_topics(sample, earlier, float(documents.sum()), rng)
        parts = [documents[first::batches] for first in range(batches)]
        counts = _stepwise_em(parts, expect_words, start, earlier, steps)
        # WNTM's P(z | w) is the topic mix of the word's pseudo-document.
        found = assign_words(documents, word_probabilities(counts))[0 if name == "wntm" else 1]
    counts = history + found / coverage
    # Most counts are next to nothing, and as zeros they take no room in a table.
    return TopicModel(name, counts * (counts >= WORD_PRIOR / 2))


def _seed_topics(sample: Texts, history: Counts, mass: float, rng: np.random.Generator) -> Counts:
    """Start each new topic as noisy word frequencies, tilted towards one of the longer posts."""
    start, new = np.zeros_like(history), np.flatnonzero(~history.any(axis=0))
    frequencies = (np.bincount(sample.words, minlength=sample.vocabulary) / len(sample.words)).astype(
        np.float32
    )
    longer = np.flatnonzero(sample.lengths >= np.median(sample.lengths))
    for topic, post in zip(new, np.resize(longer, len(new)).tolist(), strict=True):
        words = sample.between(post, post + 1).words
        start[:, topic] = 2 * frequencies * rng.random(sample.vocabulary, np.float32)
        start[words, topic] += 0.1 / len(words)
    return start * np.float32((mass + history.sum()) / history.shape[1])


def _stepwise_em(
    batches: Sequence[Batch],
    expect: Callable[[Batch, Counts], Counts],
    counts: Counts,
    history: Counts,
    steps: int,
) -> Counts:
    """Move the counts towards each batch's estimate, boldly at first and at last by the batch's share."""
    is_warm = history.any()
    for step, rate in enumerate(np.linspace(0.7, 1 / len(batches), steps, dtype=np.float32)):
        estimate = expect(batches[step % len(batches)], counts + history if is_warm else counts)
        estimate *= rate * len(batches)
        counts *= 1 - rate
        counts += estimate
    return counts + history
