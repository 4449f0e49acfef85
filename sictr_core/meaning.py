"""Word vectors from a community's own posts: the SVD of positive pointwise mutual information."""

import numpy as np
from jaxtyping import Float
from scipy.sparse import csr_array

from data_contracts.texts import Texts, offsets_of, ranges
from sictr_core.lda import bags_of_words
from sictr_core.search import Vectors, unit

WIDTH = 96
MODELLED_TERMS = 12_000
FEWEST_PASSAGES = 5
# Two terms meet if they are in one passage. Cutting long posts up keeps the cost linear.
PASSAGE = 40
# A longer passage has more pairs, and each counts less.
FULL_WEIGHT_LENGTH = 8
MOST_PAIRS = 60_000_000
CONTEXT_POWER = 0.75
SPARE_DIMENSIONS = 16


def learn_vectors(texts: Texts, rng: np.random.Generator) -> Vectors:
    """For the first `MODELLED_TERMS` terms, which are the commonest. One that is too rare gets zeros."""
    bags = bags_of_words(_passages(texts.below(min(texts.vocabulary, MODELLED_TERMS)), rng))
    uses = np.bincount(bags.indices, minlength=bags.shape[1])
    known, vectors = np.flatnonzero(uses >= FEWEST_PASSAGES), np.zeros((len(uses), WIDTH), np.float32)
    if width := min(WIDTH, len(known) // 4):
        found = unit(_leading_directions(positive_pmi(bags[:, known]), width, rng))
        # The mean is what all posts share, and says nothing of any subject.
        weights = uses[known] * (1 + np.log(bags.shape[0] / uses[known]))
        vectors[known, :width] = found - weights @ found / weights.sum()
    return vectors


def _passages(texts: Texts, rng: np.random.Generator) -> Texts:
    """As many as `MOST_PAIRS` allows."""
    counts = -(-texts.lengths // PASSAGE)
    passed = PASSAGE * ranges(np.zeros_like(counts), counts)
    passages = texts._replace(
        offsets=offsets_of(np.minimum(np.repeat(texts.lengths, counts) - passed, PASSAGE))
    )
    order = rng.permutation(passages.size)
    return passages.take(np.sort(order[np.cumsum(passages.lengths[order] ** 2) <= MOST_PAIRS]))


def positive_pmi(bags: csr_array) -> csr_array:
    """Terms by terms: the log of how much more often than by chance two share a passage, where positive."""
    lengths = np.diff(bags.indptr)
    weights = np.sqrt(FULL_WEIGHT_LENGTH / np.maximum(lengths, FULL_WEIGHT_LENGTH), dtype=np.float32)
    marks = csr_array((np.repeat(weights, lengths), bags.indices, bags.indptr), bags.shape)
    pairs = marks.T.tocsr() @ marks
    rows = np.repeat(np.arange(pairs.shape[0], dtype=np.int32), np.diff(pairs.indptr))
    pairs.data[rows == pairs.indices] = 0
    totals = pairs.sum(axis=1) + np.float32(1e-9)
    chances = totals**CONTEXT_POWER / np.sum(totals**CONTEXT_POWER)
    pairs.data = np.log(np.maximum(pairs.data / (totals[rows] * chances[pairs.indices]), 1))
    pairs.eliminate_zeros()
    return pairs


def _leading_directions(
    matrix: csr_array, width: int, rng: np.random.Generator
) -> Float[np.ndarray, "row width"]:
    """U √S, by a randomised SVD with one power step."""
    basis = matrix @ rng.standard_normal((matrix.shape[1], width + SPARE_DIMENSIONS), np.float32)
    basis = np.linalg.qr(matrix @ (matrix.T @ np.linalg.qr(basis).Q)).Q
    projected = matrix.T @ basis
    squares, turns = np.linalg.eigh(projected.T @ projected)
    return basis @ turns[:, -width:] * np.maximum(squares[-width:], 0) ** 0.25
