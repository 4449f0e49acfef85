"""Posts as runs of word numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_contracts.shapes import Bool, Int, Shaped


def offsets_of(lengths: Shaped[np.ndarray, " run"]) -> Int[np.ndarray, " run+1"]:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(starts: Int[np.ndarray, " run"], lengths: Int[np.ndarray, " run"]) -> Int[np.ndarray, " place"]:
    """The runs `starts[i] : starts[i] + lengths[i]`, end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


class Texts(NamedTuple):
    """Post p is `words[offsets[p] : offsets[p + 1]]`, in reading order. Every word is below `vocabulary`."""

    offsets: Int[np.ndarray, " bound"]
    words: Int[np.ndarray, " token"]
    vocabulary: int

    @staticmethod
    def concatenate(parts: Sequence["Texts"]) -> "Texts":
        offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
        return Texts(offsets, np.concatenate([part.words for part in parts]), parts[0].vocabulary)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Int[np.ndarray, " post"]:
        return np.diff(self.offsets)

    def posts_of(self, tokens: Int[np.ndarray, " chosen"]) -> Int[np.ndarray, " chosen"]:
        return np.searchsorted(self.offsets, tokens, side="right") - 1

    def take(self, posts: Int[np.ndarray, " chosen"]) -> "Texts":
        starts = self.offsets[posts]
        lengths = self.offsets[posts + 1] - starts
        return Texts(offsets_of(lengths), self.words[ranges(starts, lengths)], self.vocabulary)

    def between(self, first: int, stop: int) -> "Texts":
        offsets = self.offsets[first : stop + 1]
        return Texts(offsets - offsets[0], self.words[offsets[0] : offsets[-1]], self.vocabulary)

    def below(self, vocabulary: int) -> "Texts":
        """With only the first `vocabulary` words, which are the commonest."""
        return self.without(self.words >= vocabulary)._replace(vocabulary=vocabulary)

    def without(self, is_dropped: Bool[np.ndarray, " token"]) -> "Texts":
        offsets = self.offsets - np.searchsorted(np.flatnonzero(is_dropped), self.offsets)
        return Texts(offsets, self.words[~is_dropped], self.vocabulary)
