"""SICTR and its simple rivals on texts that were held out. Each method offers scores for every setting."""

from collections.abc import Iterator
from functools import cached_property
from itertools import groupby, islice, product

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from data_contracts.settings.sictr import SictrSettings
from data_contracts.texts import Texts
from sictr_core.ctr import alternate
from sictr_core.lda import bags_of_words
from sictr_core.measures import Measures, influence_matrix, measure, strongest
from sictr_core.model import EM_ROUNDS, FIT_USERS, choices, precisions, targets
from sictr_core.prediction import Queries, Reading, Scores, blend
from sictr_core.timeline import Timeline, leading_users, post_credit, word_scores, word_shares

Offers = Iterator[tuple[str, Scores]]

# The last leaves F to engagement alone.
ENGAGEMENT_WEIGHTS = (1.0, 4.0, 1000.0)


class InvertedIndex:
    """The posts that use each of the queries' words."""

    def __init__(self, texts: Texts, words: Int[np.ndarray, " used"]) -> None:
        self.shares = word_shares(texts)[:, words]
        counts = bags_of_words(texts)
        posts = np.bincount(counts.indices, minlength=texts.vocabulary)
        idf = (np.log((1 + texts.size) / (1 + posts)) + 1).astype(np.float32)
        counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
        counts.data /= np.repeat(np.sqrt((counts * counts).sum(axis=1)), np.diff(counts.indptr))
        self.idf, self.tf_idf = idf[words], counts[:, words]


class Holdout:
    """What every method may know: the remaining timeline, the known topics, and the queries' words.

    All of them rank the same `size` users, the strongest on that timeline.
    """

    def __init__(
        self,
        timeline: Timeline,
        members: csr_array,
        index: InvertedIndex,
        queries: Queries,
        size: int = FIT_USERS,
    ) -> None:
        measures = measure(timeline, members)
        self.users = strongest(influence_matrix(measures, 4.0))[:size]
        self.measures = Measures(*(values[self.users] for values in measures))
        self.written, self.received = timeline.written()[self.users], timeline.received()[self.users]
        self.index, self.queries = index, queries

    @cached_property
    def influence(self) -> dict[float, Float[np.ndarray, "user topic"]]:
        return {weight: influence_matrix(self.measures, weight).toarray() for weight in ENGAGEMENT_WEIGHTS}

    def sictr(
        self, theta: Float[np.ndarray, "topic factor"], reading: Reading, settings: SictrSettings
    ) -> Offers:
        credit = leading_users(post_credit(self.written, self.received) @ self.index.shares)
        words = word_scores(credit, reading)
        for _, (first, *others) in groupby(choices(settings), lambda choice: choice._replace(word_weight=0)):
            influence = influence_matrix(self.measures, first.engagement_weight)
            rounds = alternate(targets(influence, settings), theta, theta, precisions(settings, first))
            users, _ = next(islice(rounds, EM_ROUNDS, None))
            parts = users @ reading.theta.T, influence @ reading.topic_weights.T, words
            for choice in (first, *others):
                yield str(choice), blend(*parts, choice.nearest_weight, choice.word_weight)

    def rivals(self, nearness: Float[np.ndarray, "query topic"]) -> dict[str, Offers]:
        return {
            "user's mean": self.users_mean(),
            "total engagement": self.total_engagement(),
            "nearest topics": self.nearest_topics(nearness),
            "TF-IDF search": self.search(),
            # Ties are counted by their expectation, so equal scores are an exact random draw.
            "random": iter([("", self._for_all(np.zeros(len(self.users))))]),
        }

    def users_mean(self) -> Offers:
        for weight, influence in self.influence.items():
            yield f"engagement_weight={weight:g}", self._for_all(influence.mean(axis=1))

    def total_engagement(self) -> Offers:
        for name, received in self._engagements():
            yield f"engagement={name}", self._for_all(received.sum(axis=1))

    def nearest_topics(self, nearness: Float[np.ndarray, "query topic"]) -> Offers:
        """F averaged over the known topics, weighted by a power of their cosine with the query."""
        for (weight, influence), power in product(self.influence.items(), (1, 2, 3, 4)):
            yield f"engagement_weight={weight:g}, power={power}", influence @ (nearness**power).T

    def search(self) -> Offers:
        """The sum over a user's posts of their TF-IDF match with the query, times their engagement."""
        matches = self.index.tf_idf @ csr_array(self.queries * self.index.idf).T
        for power in (1, 2):
            sharpened = matches.power(power)
            posted = (self.written @ sharpened).toarray()
            for name, received in self._engagements():
                earned = (received @ sharpened).toarray()
                for credit in (0, 0.3, 1):
                    yield f"engagement={name}, power={power}, per_post={credit}", earned + credit * posted

    def _engagements(self) -> list[tuple[str, csr_array]]:
        return [("count", self.received), ("log", self.received.log1p())]

    def _for_all(self, scores: Float[np.ndarray, " user"]) -> Scores:
        return np.repeat(scores[:, None], len(self.queries), axis=1)
