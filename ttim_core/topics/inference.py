"""Each post's topic mixture under fixed topics, by EM."""

from itertools import pairwise

import numpy as np
from jaxtyping import Float

from data_contracts.kernels import lda_e_step
from data_contracts.threads import in_parallel
from data_contracts.vectors import sum_rows
from ttim_core.topics.corpus import Corpus

POST_ALPHA = 0.05
WORD_ETA = 0.01
# Fixed, so that sums do not depend on the number of threads.
_SLICES = 8
# How many words' worth of the author's other posts a post borrows. It decides only for very short ones.
_BORROWED_WORDS = 0.5


def word_probabilities(counts: Float[np.ndarray, "word topic"]) -> Float[np.ndarray, "word topic"]:
    smoothed = counts + WORD_ETA
    return (smoothed / smoothed.sum(axis=0, dtype=np.float64)).astype(np.float32)


def assign_words(
    corpus: Corpus, counts: Float[np.ndarray, "word topic"], *, count_words: bool
) -> tuple[Float[np.ndarray, "post topic"], Float[np.ndarray, "counted topic"]]:
    """Expected topic counts of each post and, if asked, of each word."""
    phi = word_probabilities(counts)
    by_post = np.empty((len(corpus.documents), phi.shape[1]), np.float32)
    bounds = np.linspace(0, len(by_post), _SLICES + 1).astype(int).tolist()

    def assign_slice(ends: tuple[int, int]) -> np.ndarray:
        first, last = ends
        by_word = np.zeros_like(phi if count_words else phi[:0])
        offsets = corpus.texts.offsets[first : last + 1]
        lda_e_step(offsets, corpus.texts.words, None, phi, POST_ALPHA, by_post[first:last], by_word)
        return by_word

    return by_post, np.sum(in_parallel(assign_slice, pairwise(bounds)), axis=0)


def post_shares(corpus: Corpus, counts: Float[np.ndarray, "word topic"]) -> Float[np.ndarray, "post topic"]:
    """Shares that sum to one. A post with no known word takes its document's, or else the community's."""
    by_post, _ = assign_words(corpus, counts, count_words=False)
    community = counts.sum(axis=0) + WORD_ETA
    by_document = sum_rows(by_post, corpus.documents, corpus.document_count)
    by_document += _BORROWED_WORDS * community / community.sum()
    by_post += (_BORROWED_WORDS * by_document / by_document.sum(axis=1, keepdims=True))[corpus.documents]
    return by_post / by_post.sum(axis=1, keepdims=True)
