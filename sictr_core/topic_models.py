"""BTM, WNTM and LDA, fitted by one stepwise EM. A fitted model is its word-topic counts."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from data_contracts.kernels import kernel
from data_contracts.settings.sictr import TopicModelName
from data_contracts.texts import Texts, offsets_of
from data_contracts.threads import blocks, in_parallel
from sictr_core.biterms import add_by_post, add_by_word, biterm_counts, lanes, move_counts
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
    def loadings(self) -> Float[np.ndarray, "word lane"]:
        """φ √θ, so that a biterm's probability is the dot product of its words' rows. Spare lanes are 0."""
        phi = lanes(*self.counts.shape)
        np.add(self.counts, np.float32(WORD_PRIOR), out=phi[:, : self.counts.shape[1]])
        totals = np.einsum("wt->t", phi)
        phi /= np.sqrt(totals * totals.sum()).clip(WORD_PRIOR)
        return phi

    @cached_property
    def word_shares(self) -> Counts:
        """P(z | w)."""
        smoothed = self.counts + np.float32(WORD_PRIOR)
        return smoothed / smoothed.sum(axis=1, keepdims=True)

    def shares(self, texts: Texts) -> Float[np.ndarray, "post topic"]:
        """P(z | d). A post without any of the model's words has a row of zeros."""
        weights = self._weights(texts)[:, : self.counts.shape[1]]
        return weights / np.maximum(np.einsum("pt->p", weights), 1e-30)[:, None]

    def _weights(self, texts: Texts) -> Float[np.ndarray, "post lane"]:
        texts = texts.below(len(self.counts))
        if self.name == "lda":
            return assign_words(bags_of_words(texts), word_probabilities(self.counts))[0]
        if self.name == "wntm":
            return bags_of_words(texts) @ self.word_shares
        weights = lanes(texts.size, topics := self.counts.shape[1])
        add_by_post(texts.offsets, texts.words, self.loadings, weights)
        single = np.flatnonzero(texts.lengths == 1)
        weights[single, :topics] = self.word_shares[texts.words[texts.offsets[single]]]
        return weights

    def members(self, texts: Texts, threshold: float) -> csr_array:
        """Posts by topics: 1 above the threshold and for each post's likeliest topic (§5.3)."""

        def of_block(bounds: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
            weights = self._weights(texts.between(*bounds))
            counts, topics = np.zeros(len(weights), np.int32), np.empty(weights.size, np.int32)
            _find_members(weights, np.float32(threshold), counts, topics)
            return counts, topics[: counts.sum()].copy()

        found = in_parallel(of_block, blocks(texts.size, 4096) or [(0, 0)])
        counts, topics = map(np.concatenate, zip(*found, strict=True))
        parts = np.ones(len(topics), np.float32), topics, offsets_of(counts).astype(np.int32)
        return csr_array(parts, (texts.size, self.counts.shape[1]))


@kernel
def _find_members(
    weights: Float[np.ndarray, "post lane"],
    threshold: np.float32,
    counts: Int[np.ndarray, " post"],
    topics: Int[np.ndarray, " room"],
) -> None:
    """Fills the last two with each post's topics in turn."""
    found = 0
    for post, row in enumerate(weights):
        total, first = np.float32(0), found
        for topic in range(len(row)):
            total += row[topic]
        for topic in range(len(row)):
            if row[topic] > threshold * total:
                topics[found] = topic
                found += 1
        if found == first and total > 0:
            topics[found] = row.argmax()
            found += 1
        counts[post] = found - first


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

    if name == "btm":
        cuts = pairwise(np.linspace(0, sample.size, batches + 1).astype(int).tolist())
        counts = _seed_topics(sample, earlier, 2.0 * work, rng)
        loadings, totals = lanes(*counts.shape), lanes(*counts.shape)
        move_counts(counts, earlier, np.float32(WORD_PRIOR), loadings, totals, np.float32(1), np.float32(0))
        for batch, stays, gain in _schedule([sample.between(*cut) for cut in cuts], steps):
            add_by_word(batch.offsets, batch.words, loadings, totals)
            move_counts(counts, earlier, np.float32(WORD_PRIOR), loadings, totals, stays, gain)
        add_by_word(sample.offsets, sample.words, loadings, totals)
        found = np.multiply(totals, loadings, out=totals)[:, : counts.shape[1]]
        # A word that only ever stands alone forms no biterm, but must still be known.
        single = sample.words[sample.offsets[:-1][sample.lengths == 1]]
        np.add.at(found, single, TopicModel(name, counts[single] + earlier[single]).word_shares)
    else:
        documents = word_network(sample) if name == "wntm" else bags_of_words(sample)
        counts = _seed_topics(sample, earlier, float(documents.sum()), rng)
        for part, stays, gain in _schedule([documents[first::batches] for first in range(batches)], steps):
            counts = stays * counts + gain * assign_words(part, word_probabilities(counts + earlier))[1]
        # WNTM's P(z | w) is the topic mix of the word's pseudo-document.
        found = assign_words(documents, word_probabilities(counts + earlier))[0 if name == "wntm" else 1]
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


def _schedule(batches: Sequence[Batch], steps: int) -> Iterator[tuple[Batch, np.float32, np.float32]]:
    """Each step's batch, with the weights of the counts so far and of the batch's estimate.

    The counts move boldly at first, and at last by the batch's share.
    """
    for step, rate in enumerate(np.linspace(0.7, 1 / len(batches), steps, dtype=np.float32)):
        yield batches[step % len(batches)], 1 - rate, rate * len(batches)
