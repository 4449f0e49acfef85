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
