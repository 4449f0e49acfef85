"""SICTR and its simple rivals on texts that were held out. Each method offers scores for every setting."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from data_contracts.settings.sictr import SictrSettings
from data_contracts.tables.search import MOST_POSTS
from data_contracts.texts import Texts
from sictr_core.ctr import Content
from sictr_core.fit import FIT_USERS, Inputs, fit
from sictr_core.lda import bags_of_words
from sictr_core.measures import Measures, influence_matrix, measure, strongest
from sictr_core.model import Choice, choices, topic_queries
from sictr_core.prediction import MODEL_PARTS, Lexicon, Queries, Scores, Words
from sictr_core.timeline import Timeline, leading_users, post_credit, word_shares

Offers = Iterator[tuple[str, Scores]]
# A form of SICTR to be tried.
Entrant = tuple[Content, SictrSettings]

FOLDS = 5
FEWEST_TOPICS, FEWEST_ACTS = 10, 200
# The last leaves F to engagement alone.
ENGAGEMENT_WEIGHTS = (1.0, 4.0, 1000.0)


def can_hold_out(timeline: Timeline, topics: int) -> bool:
    return topics >= FEWEST_TOPICS and len(timeline.acts.sources) >= FEWEST_ACTS


class TopicFolds:
    """The fine topics in `FOLDS` groups, to be held out with all their posts. `truth` is users by topics."""

    def __init__(
        self,
        timeline: Timeline,
        members: csr_array,
        frequencies: Float[np.ndarray, " word"],
        counts: Float[np.ndarray, "modelled topic"],
    ) -> None:
        self.timeline, self.members = timeline.latest(MOST_POSTS), members[-MOST_POSTS:]
        self.frequencies, self.counts = frequencies, counts
        words, self.queries = topic_queries(counts)
        self.index = InvertedIndex(self.timeline.texts, words)
        self.truth = (self.timeline.unfaded().at_face_value().received() @ self.members).tocsc()

    def folds(self) -> list["Fold"]:
        """Those that leave someone to rank; none if there is too little to hold out."""
        numbers = range(FOLDS if can_hold_out(self.timeline, len(self.queries)) else 0)
        return [fold for fold in map(self.hold_out, numbers) if len(fold.holdout.users)]

    def hold_out(self, fold: int) -> "Fold":
        topics = np.arange(len(self.queries))
        held, known = topics[topics % FOLDS == fold], topics[topics % FOLDS != fold]
        remaining = self.timeline.without(self.members[:, held].sum(axis=1) > 0)
        lexicon = Lexicon.of(self.frequencies, self.counts[:, known])
        holdout = Holdout(remaining, self.members[:, known], lexicon, self.index, self.queries[held])
        return Fold(fold, held, known, holdout)


class Fold(NamedTuple):
    number: int
    held: Int[np.ndarray, " query"]
    known: Int[np.ndarray, " topic"]
    holdout: "Holdout"

    def entered(self, entrant: Entrant) -> Entrant:
        """Without the held-out topics."""
        (words, theta, beta), settings = entrant
        return Content(words[self.known], theta[self.known], beta), settings


class InvertedIndex:
    """The posts that use each of the queries' words."""

    def __init__(self, texts: Texts, words: Int[np.ndarray, " used"]) -> None:
        self.texts, self.words = texts, words

    @cached_property
    def shares(self) -> csr_array:
        places, size = (self.words, self.words), self.texts.vocabulary
        return word_shares(self.texts) @ csr_array(
            (np.ones(len(self.words), np.float32), places), (size, size)
        )

    @cached_property
    def tf_idf(self) -> tuple[Float[np.ndarray, " used"], csr_array]:
        """The words' inverse document frequencies, and unit posts by words."""
        counts = bags_of_words(self.texts)
        posts = np.bincount(counts.indices, minlength=self.texts.vocabulary)
        idf = (np.log((1 + self.texts.size) / (1 + posts)) + 1).astype(np.float32)
        counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
        counts.data /= np.repeat(np.sqrt((counts * counts).sum(axis=1)), np.diff(counts.indptr))
        return idf[self.words], counts[:, self.words]


class Holdout:
    """What every method may know: the remaining posts, the known topics, and the queries' words.

    All of them rank the same `size` users, the strongest on those posts.
    """

    def __init__(
        self,
        timeline: Timeline,
        members: csr_array,
        lexicon: Lexicon,
        index: InvertedIndex,
        queries: Queries,
        size: int = FIT_USERS,
    ) -> None:
        measures = measure(timeline, members)
        self.users = strongest(influence_matrix(measures, 4.0))[:size]
        self.measures = Measures(*(values[self.users] for values in measures))
        self.written, self.received = timeline.written()[self.users], timeline.received()[self.users]
        self.influence = {
            weight: influence_matrix(self.measures, weight).toarray() for weight in ENGAGEMENT_WEIGHTS
        }
        self.engagements = {"count": self.received, "log": self.received.log1p()}
        self.timeline, self.lexicon, self.index, self.queries = timeline, lexicon, index, queries

    def asking(self, words: Words, queries: Queries) -> "Holdout":
        """The same knowledge, with other queries."""
        other = copy(self)
        other.index, other.queries = InvertedIndex(self.index.texts, words), queries
        vars(other).pop("_credit", None)
        return other

    def model_parts(self, entrant: Entrant, choice: Choice) -> Float[np.ndarray, "part user query"]:
        content, settings = entrant
        inputs = Inputs(self.measures, content, self.lexicon, lambda users: self._credit[users])
        model, order, _, _ = fit(inputs, settings, choice)
        parts = np.zeros((len(MODEL_PARTS), len(self.users), len(self.queries)), np.float32)
        parts[:, order] = model.parts(self.index.words, self.queries)
        return parts

    @cached_property
    def _credit(self) -> csr_array:
        return leading_users(post_credit(self.written, self.received) @ self.index.shares)

    def sictr(self, entrant: Entrant) -> Offers:
        """The model's own parts, without the search."""
        for choice in choices(entrant[1]):
            yield str(choice), choice.blend.score(self.model_parts(entrant, choice))

    def rivals(self) -> dict[str, Offers]:
        return {
            "user's mean": self.users_mean(),
            "total engagement": self.total_engagement(),
            "nearest topics": self.nearest_topics(),
            "TF-IDF search": self.search(),
            # Ties are counted by their expectation, so equal scores are an exact random draw.
            "random": iter([("", self._for_all(np.zeros(len(self.users))))]),
        }

    def users_mean(self) -> Offers:
        for weight, influence in self.influence.items():
            yield f"engagement_weight={weight:g}", self._for_all(influence.mean(axis=1))

    def total_engagement(self) -> Offers:
        for name, received in self.engagements.items():
            yield f"engagement={name}", self._for_all(received.sum(axis=1))

    def nearest_topics(self) -> Offers:
        """F averaged over the known topics, weighted by a power of their cosine with the query."""
        nearness = self.lexicon.nearness(self.index.words, self.queries)
        for (weight, influence), power in product(self.influence.items(), (1, 2, 3, 4)):
            yield f"engagement_weight={weight:g}, power={power}", influence @ (nearness**power).T

    def search(self) -> Offers:
        """The sum over a user's posts of their TF-IDF match with the query, times their engagement."""
        idf, posts = self.index.tf_idf
        matches = posts @ csr_array(self.queries * idf).T
        for power in (1, 2):
            sharpened = matches.power(power)
            posted = (self.written @ sharpened).toarray()
            for name, received in self.engagements.items():
                earned = (received @ sharpened).toarray()
                for credit in (0, 0.3, 1):
                    yield f"engagement={name}, power={power}, per_post={credit}", earned + credit * posted

    def _for_all(self, scores: Float[np.ndarray, " user"]) -> Scores:
        return np.repeat(scores[:, None], len(self.queries), axis=1)
