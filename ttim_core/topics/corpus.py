"""Posts as one flat array of word numbers."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int


class Corpus(NamedTuple):
    """Post p has the words `words[offsets[p]:offsets[p + 1]]`, and belongs to one user-interval document."""

    words: Int[np.ndarray, " token"]
    offsets: Int[np.ndarray, " post_bound"]
    documents: Int[np.ndarray, " post"]

    @classmethod
    def from_lengths(cls, words: np.ndarray, lengths: np.ndarray, documents: np.ndarray) -> Self:
        offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        return cls(words.astype(np.int32), offsets, documents.astype(np.int64))

    @classmethod
    def concatenate(cls, parts: Sequence["Corpus"]) -> Self:
        firsts = np.cumsum([0, *(part.document_count for part in parts[:-1])])
        return cls.from_lengths(
            np.concatenate([part.words for part in parts]),
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.documents + first for part, first in zip(parts, firsts, strict=True)]),
        )

    @property
    def lengths(self) -> Int[np.ndarray, " post"]:
        return np.diff(self.offsets)

    @property
    def document_count(self) -> int:
        return int(self.documents.max(initial=-1)) + 1

    def posts_of(self, tokens: Int[np.ndarray, " chosen"]) -> Int[np.ndarray, " chosen"]:
        return np.searchsorted(self.offsets, tokens, side="right") - 1

    def renumber(self, numbers: Int[np.ndarray, " word"]) -> Self:
        """Word w becomes `numbers[w]`, and is dropped where that is negative."""
        words = numbers.astype(np.int32)[self.words]
        dropped = np.flatnonzero(words < 0)
        offsets = self.offsets - np.searchsorted(dropped, self.offsets)
        return self._replace(words=words[words >= 0], offsets=offsets)

    def select(self, keep: Bool[np.ndarray, " post"]) -> Self:
        lengths = self.lengths
        documents = np.unique(self.documents[keep], return_inverse=True)[1]
        return self.from_lengths(self.words[np.repeat(keep, lengths)], lengths[keep], documents)

    def sample(self, rate: float, rng: np.random.Generator) -> Self:
        """About `rate` of the documents, each whole."""
        return self if rate >= 1 else self.select((rng.random(self.document_count) < rate)[self.documents])
