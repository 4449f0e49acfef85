"""Word vectors from a community's own posts: the SVD of positive pointwise mutual information."""

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array, vstack

from data_contracts.kernels import kernel
from data_contracts.texts import Texts, offsets_of, ranges
from data_contracts.threads import blocks
from sictr_core.lda import uses_of_words
from sictr_core.products import times
from sictr_core.search import Vectors, unit

# The vectors have this many dimensions for each root of a passage: more text tells finer meanings apart.
WIDTH_PER_ROOT, LEAST_WIDTH, MOST_WIDTH = 0.65, 64, 192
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
    marks = uses_of_words(_passages(texts.below(min(texts.vocabulary, MODELLED_TERMS)), rng))
    uses, passages = np.diff(marks.indptr), marks.shape[1]
    known = np.flatnonzero(uses >= FEWEST_PASSAGES)
    width = min(int(np.clip(WIDTH_PER_ROOT * passages**0.5, LEAST_WIDTH, MOST_WIDTH)), len(known) // 4)
    vectors = np.zeros((len(uses), width), np.float32)
    if width:
        found = unit(_leading_directions(positive_pmi(marks[known]), width, rng))
        # The mean is what all posts share, and says nothing of any subject.
        weights = uses[known] * (1 + np.log(passages / uses[known]))
        vectors[known] = found - weights @ found / weights.sum()
    return vectors


def _passages(texts: Texts, rng: np.random.Generator) -> Texts:
    """As many as `MOST_PAIRS` allows."""
    counts = -(-texts.lengths // PASSAGE)
    passed = PASSAGE * ranges(np.zeros_like(counts), counts)
    passages = texts._replace(
        offsets=offsets_of(np.minimum(np.repeat(texts.lengths, counts) - passed, PASSAGE))
    )
    if np.sum(passages.lengths**2) <= MOST_PAIRS:
        return passages
    order = rng.permutation(passages.size)
    return passages.take(np.sort(order[np.cumsum(passages.lengths[order] ** 2) <= MOST_PAIRS]))


def positive_pmi(marks: csr_array) -> csr_array:
    """From terms by passages: the log of how much more than by chance two terms meet, where positive."""
    bags = marks.T.tocsr()
    lengths = np.diff(bags.indptr)
    weights = (FULL_WEIGHT_LENGTH / np.maximum(lengths, FULL_WEIGHT_LENGTH)).astype(np.float32)
    totals = (marks.sign() @ (weights * (lengths - 1)) + 1e-9).astype(np.float32)
    chances, size = totals**CONTEXT_POWER / np.sum(totals**CONTEXT_POWER), len(totals)
    passages = bags.indptr.astype(np.int64), bags.indices.astype(np.int32, copy=False), weights

    def rows(first: int, stop: int) -> csr_array:
        offsets, room = np.zeros(stop - first + 1, np.int32), (stop - first) * size
        partners, ratios = np.empty(room, np.int32), np.empty(room, np.float32)
        own = marks.indptr[first : stop + 1].astype(np.int64), marks.indices.astype(np.int32, copy=False)
        _count_pairs(first, *own, *passages, totals, chances, offsets, partners, ratios)
        found = np.log(ratios[: offsets[-1]]), partners[: offsets[-1]].copy(), offsets
        return csr_array(found, (stop - first, size))

    return vstack([rows(*block) for block in blocks(size, 1000)], format="csr")


@kernel
def _count_pairs(
    first: int,
    term_bounds: Int[np.ndarray, " row+1"],
    passages: Int[np.ndarray, " mark"],
    passage_bounds: Int[np.ndarray, " passage+1"],
    terms: Int[np.ndarray, " mark"],
    weights: Float[np.ndarray, " passage"],
    totals: Float[np.ndarray, " term"],
    chances: Float[np.ndarray, " term"],
    offsets: Int[np.ndarray, " row+1"],
    partners: Int[np.ndarray, " room"],
    ratios: Float[np.ndarray, " room"],
) -> None:
    """Fills the last three, for each term from `first` on, with those that it meets more than by chance."""
    met, count = np.zeros(len(totals), np.float32), 0
    for row in range(len(term_bounds) - 1):
        for passage in passages[term_bounds[row] : term_bounds[row + 1]]:
            weight = weights[passage]
            for mark in range(passage_bounds[passage], passage_bounds[passage + 1]):
                met[np.uint32(terms[mark])] += weight
        met[first + row], total = 0, totals[first + row]
        for other in range(len(totals)):
            if met[other] > total * chances[other]:
                partners[count], ratios[count] = other, met[other] / (total * chances[other])
                count += 1
            met[other] = 0
        offsets[row + 1] = count


def _leading_directions(
    matrix: csr_array, width: int, rng: np.random.Generator
) -> Float[np.ndarray, "row width"]:
    """U √S, by a randomised SVD with one power step."""
    basis = times(matrix, rng.standard_normal((matrix.shape[1], width + SPARE_DIMENSIONS), np.float32))
    basis = _orthonormal(times(matrix, times(matrix, _orthonormal(basis), is_turned=True)))
    projected = times(matrix, basis, is_turned=True)
    squares, turns = np.linalg.eigh(projected.T @ projected)
    return basis @ turns[:, -width:] * np.maximum(squares[-width:], 0) ** 0.25


def _orthonormal(columns: Float[np.ndarray, "row column"]) -> Float[np.ndarray, "row column"]:
    """By their Gram matrix, which is quicker than a QR. Directions that they lack come out as next to 0."""
    exact = columns.astype(np.float64)
    squares, turns = np.linalg.eigh(exact.T @ exact)
    return columns @ (turns / np.sqrt(np.abs(squares) + 1e-10 * squares[-1] + 1e-30)).astype(np.float32)
