"""Posts as runs of word numbers."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Int
from scipy.sparse import csr_array


def offsets_of(lengths: Int[np.ndarray, " run"]) -> Int[np.ndarray, " run+1"]:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(starts: Int[np.ndarray, " run"], lengths: Int[np.ndarray, " run"]) -> Int[np.ndarray, " place"]:
    """The runs `starts[i] : starts[i] + lengths[i]`, end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


class Texts(NamedTuple):
    """Post p is `words[offsets[p] : offsets[p + 1]]`, in reading order. Every word is below `vocabulary`."""

    offsets: Int[np.ndarray, " post+1"]
    words: Int[np.ndarray, " token"]
    vocabulary: int

    @classmethod
    def of(cls, posts: Sequence[Sequence[int]], vocabulary: int) -> Self:
        words = np.array([word for post in posts for word in post], np.int32)
        return cls(offsets_of(np.array([len(post) for post in posts], np.int64)), words, vocabulary)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Int[np.ndarray, " post"]:
        return np.diff(self.offsets)

    def take(self, posts: Int[np.ndarray, " chosen"]) -> "Texts":
        starts = self.offsets[posts]
        lengths = self.offsets[posts + 1] - starts
        return Texts(offsets_of(lengths), self.words[ranges(starts, lengths)], self.vocabulary)

    def between(self, first: int, stop: int) -> "Texts":
        offsets = self.offsets[first : stop + 1]
        return Texts(offsets - offsets[0], self.words[offsets[0] : offsets[-1]], self.vocabulary)

    def below(self, vocabulary: int) -> "Texts":
        """With only the first `vocabulary` words, which are the commonest."""
        stays = self.words < vocabulary
        return Texts(offsets_of(stays)[self.offsets], self.words[stays], vocabulary)

    def counts(self) -> csr_array:
        """Posts by words."""
        parts = (np.ones(len(self.words), np.float32), self.words.copy(), self.offsets.copy())
        counts = csr_array(parts, shape=(self.size, self.vocabulary))
        counts.sum_duplicates()
        return counts
