"""Posts, grouped into user-interval documents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from data_contracts.texts import Texts


class Corpus(NamedTuple):
    texts: Texts
    documents: Int[np.ndarray, " post"]

    @staticmethod
    def concatenate(parts: Sequence["Corpus"]) -> "Corpus":
        firsts = np.cumsum([0, *(part.document_count for part in parts[:-1])])
        documents = [part.documents + first for part, first in zip(parts, firsts, strict=True)]
        return Corpus(Texts.concatenate([part.texts for part in parts]), np.concatenate(documents))

    @property
    def document_count(self) -> int:
        return int(self.documents.max(initial=-1)) + 1

    def sample(self, rate: float, rng: np.random.Generator) -> "Corpus":
        """About `rate` of the documents, each whole."""
        if rate >= 1:
            return self
        posts = np.flatnonzero((rng.random(self.document_count) < rate)[self.documents])
        return Corpus(self.texts.take(posts), np.unique(self.documents[posts], return_inverse=True)[1])
