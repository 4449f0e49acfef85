"""SICTR's simple rivals on held-out texts."""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.sparse import csr_array

from data_contracts.texts import Texts
from sictr_core.lda import unit_tf_idf, uses_of_words
from sictr_core.measures import influence_matrix
from sictr_core.prediction import Queries, Scores, Words
from sictr_core.products import product
from sictr_core.unseen import Holdout, Offers

# The last leaves F to engagement alone.
ENGAGEMENT_WEIGHTS = (1.0, 4.0, 1000.0)


class TfIdf(NamedTuple):
    """Some words, their inverse document frequencies, and their weights in unit posts: words by posts."""

    words: Words
    idf: Float[np.ndarray, " used"]
    posts: csr_array

    @staticmethod
    def of(texts: Texts, words: Words) -> "TfIdf":
        counts = uses_of_words(texts)
        idf = (np.log((1 + texts.size) / (1 + np.diff(counts.indptr))) + 1).astype(np.float32)
        return TfIdf(words, idf[words], unit_tf_idf(counts, idf)[words])


class Rivals:
    def __init__(self, holdout: Holdout, index: TfIdf, queries: Queries) -> None:
        timeline, users = holdout.timeline, holdout.users
        self.holdout, self.index, self.queries = holdout, index, queries
        self.written, received = timeline.written()[users], timeline.received()[users]
        self.engagements = {"count": received, "log": received.log1p()}
        self.influence = {
            weight: influence_matrix(holdout.measures, weight).toarray() for weight in ENGAGEMENT_WEIGHTS
        }

    def offers(self) -> dict[str, Offers]:
        return {
            "user's mean": self.users_mean(),
            "total engagement": self.total_engagement(),
            "nearest topics": self.nearest_topics(),
            "TF-IDF search": self.search(),
            # Ties are counted by their expectation, so equal scores are an exact random draw.
            "random": iter([("", self._for_all(np.zeros(len(self.holdout.users))))]),
        }

    def users_mean(self) -> Offers:
        for weight, influence in self.influence.items():
            yield f"engagement_weight={weight:g}", self._for_all(influence.mean(axis=1))

    def total_engagement(self) -> Offers:
        for name, received in self.engagements.items():
            yield f"engagement={name}", self._for_all(received.sum(axis=1))

    def nearest_topics(self) -> Offers:
        """F averaged over the known topics, weighted by a power of their cosine with the query."""
        nearness = self.holdout.lexicon.nearness(self.index.words, self.queries)
        for (weight, influence), power in itertools.product(self.influence.items(), (1, 2, 3, 4)):
            yield f"engagement_weight={weight:g}, power={power}", nearness**power @ influence.T

    def search(self) -> Offers:
        """The sum over a user's posts of their TF-IDF match with the query, times their engagement."""
        matches = csr_array(self.queries * self.index.idf) @ self.index.posts
        written, *engagements = (rows.T.tocsr() for rows in (self.written, *self.engagements.values()))
        for power in (1, 2):
            sharpened = csr_array((matches.data**power, matches.indices, matches.indptr), matches.shape)
            posted = product(sharpened, written)
            for name, received in zip(self.engagements, engagements, strict=True):
                earned = product(sharpened, received)
                for credit in (0, 0.3, 1):
                    yield f"engagement={name}, power={power}, per_post={credit}", earned + credit * posted

    def _for_all(self, scores: Float[np.ndarray, " user"]) -> Scores:
        return np.repeat(scores[None], len(self.queries), axis=0)
