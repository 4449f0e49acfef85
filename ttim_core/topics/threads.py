"""Threads as the documents of LDA: a reply is too short to show which words belong together."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from data_contracts.kernels import kernel
from data_contracts.texts import Texts

# Beyond this many words a thread weighs by the root of its length, or one quarrel would claim a topic.
_FULL_WEIGHT_WORDS = 100
_MOST_DOUBLINGS = 24


def roots_and_depths(
    parents: Int[np.ndarray, " post"],
) -> tuple[Int[np.ndarray, " post"], Int[np.ndarray, " post"]]:
    """The post that opens each one's thread, and the steps up to it. A parent of -1 is none."""
    roots = np.where(parents < 0, np.arange(len(parents)), parents)
    depths = (parents >= 0).astype(np.int64)
    for _ in range(_MOST_DOUBLINGS):  # posts that answer each other in a ring have no root
        if not depths[roots].any():
            break
        roots, depths = roots[roots], depths + depths[roots]
    return roots, depths


@kernel
def _mark_repeats(
    offsets: Int[np.ndarray, " bound"],
    words: Int[np.ndarray, " token"],
    last_post: Int[np.ndarray, " word"],
    is_repeat: Bool[np.ndarray, " token"],
) -> None:
    for post in range(len(offsets) - 1):
        for token in range(offsets[post], offsets[post + 1]):
            is_repeat[token] = last_post[words[token]] == post
            last_post[words[token]] = post


def bags_of(texts: Texts) -> sparse.csr_array:
    """Posts by words: 1 where the post has the word, however often."""
    is_repeat = np.empty(len(texts.words), bool)
    _mark_repeats(texts.offsets, texts.words, np.full(texts.vocabulary, -1), is_repeat)
    offsets, words, _ = texts.without(is_repeat)
    return sparse.csr_array((np.ones(len(words), np.float32), words, offsets), (texts.size, texts.vocabulary))


def thread_words(texts: Texts, parents: Int[np.ndarray, " post"]) -> sparse.csr_array:
    """Threads by words, without the wordless threads."""
    roots, ones = roots_and_depths(parents)[0], np.ones(texts.size, np.float32)
    threads = sparse.csr_array((ones, (roots, np.arange(texts.size))), (texts.size,) * 2) @ bags_of(texts)
    threads = threads[np.flatnonzero(np.diff(threads.indptr))]
    threads.sort_indices()
    damping = np.sqrt(np.minimum(1, _FULL_WEIGHT_WORDS / sizes_of(threads)))
    threads.data *= np.repeat(damping, np.diff(threads.indptr))
    return threads


def sizes_of(threads: sparse.csr_array) -> Float[np.ndarray, " thread"]:
    return threads @ np.ones(threads.shape[1], np.float32)


def sample_threads(
    threads: sparse.csr_array, rng: np.random.Generator, *, most_words: int, most_share: float = 1.0
) -> sparse.csr_array:
    """At least one of them, in their order."""
    order = rng.permutation(threads.shape[0])[: max(1, int(most_share * threads.shape[0]))]
    enough = np.searchsorted(np.cumsum(sizes_of(threads)[order], dtype=np.float64), most_words) + 1
    return threads[np.sort(order[:enough])]
