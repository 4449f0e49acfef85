"""SICTR on texts that were held out. A method offers scores for each of its settings."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from data_contracts.settings.sictr import SictrSettings
from data_contracts.texts import Texts
from data_contracts.threads import in_parallel
from sictr_core.ctr import Content
from sictr_core.fit import FIT_USERS, Inputs, fit
from sictr_core.measures import Measures, influence_matrix, measure, strongest
from sictr_core.model import Choice, choices, topic_queries
from sictr_core.prediction import MODEL_PARTS, Lexicon, Queries, Scores, Words
from sictr_core.timeline import Timeline

Offers = Iterator[tuple[str, Scores]]
# A form of SICTR to be tried.
Entrant = tuple[Content, SictrSettings]

FOLDS = 5
FEWEST_TOPICS, FEWEST_ACTS = 10, 200


def can_hold_out(timeline: Timeline, topics: int) -> bool:
    return topics >= FEWEST_TOPICS and len(timeline.acts.sources) >= FEWEST_ACTS


class TopicFolds:
    """The fine topics in `FOLDS` groups, to be held out with all their posts. `truth` is users by topics."""

    def __init__(
        self,
        timeline: Timeline,
        texts: Texts,
        members: csr_array,
        frequencies: Float[np.ndarray, " word"],
        counts: Float[np.ndarray, "modelled topic"],
    ) -> None:
        self.timeline, self.texts, self.members = timeline, texts, members
        self.frequencies, self.counts = frequencies, counts
        self.words, self.queries = topic_queries(counts)
        self.truth = (self.timeline.unfaded().at_face_value().received() @ self.members).tocsc()

    def folds(self) -> list["Fold"]:
        """Those that leave someone to rank; none if there is too little to hold out."""
        numbers = range(FOLDS if can_hold_out(self.timeline, len(self.queries)) else 0)
        return [fold for fold in in_parallel(self.hold_out, numbers) if len(fold.holdout.users)]

    def hold_out(self, fold: int) -> "Fold":
        topics = np.arange(len(self.queries))
        held, known = topics[topics % FOLDS == fold], topics[topics % FOLDS != fold]
        remaining = self.timeline.without(self.members @ (topics % FOLDS == fold) > 0)
        lexicon = Lexicon.of(self.frequencies, self.counts[:, known])
        return Fold(fold, held, known, Holdout(remaining, self.members[:, known], lexicon))


class Fold(NamedTuple):
    number: int
    held: Int[np.ndarray, " query"]
    known: Int[np.ndarray, " topic"]
    holdout: "Holdout"

    def entered(self, entrant: Entrant) -> Entrant:
        """Without the held-out topics."""
        (words, theta, beta), settings = entrant
        return Content(words[self.known], theta[self.known], beta), settings


class Holdout:
    """What every method may know: the remaining posts and the known topics.

    All of them rank the same `size` users, the strongest on those posts.
    """

    def __init__(
        self, timeline: Timeline, members: csr_array, lexicon: Lexicon, size: int = FIT_USERS
    ) -> None:
        measures = measure(timeline, members)
        self.users = strongest(influence_matrix(measures, 4.0))[:size]
        self.measures = Measures(*(values[self.users] for values in measures))
        self.timeline, self.lexicon = timeline, lexicon

    def model_parts(
        self, entrant: Entrant, choice: Choice, words: Words, queries: Queries, *, is_quick: bool = False
    ) -> Float[np.ndarray, "part query user"]:
        content, settings = entrant
        model, order, _, _ = fit(
            Inputs(self.measures, content, self.lexicon), settings, choice, is_quick=is_quick
        )
        parts = np.zeros((len(MODEL_PARTS), len(queries), len(self.users)), np.float32)
        parts[..., order] = model.parts(words, queries)
        return parts

    def sictr(self, entrant: Entrant, words: Words, queries: Queries) -> Offers:
        """The model's own parts, without words or the search."""
        for choice in choices(entrant[1]):
            yield str(choice), choice.blend.score(self.model_parts(entrant, choice, words, queries))
