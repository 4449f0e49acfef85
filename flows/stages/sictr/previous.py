"""What the fit before this one learned: faded, and renumbered for this fit's words and users."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from data_contracts.tables import sictr as tables
from data_contracts.tables.topics import WORDS
from data_contracts.texts import offsets_of
from data_contracts.vectors import positions, to_rows
from flows.engine.step import Work
from flows.stages.sictr import SictrStepSettings
from flows.stages.sictr.dataset import FLOOR, Dataset, fading
from sictr_core.measures import Measures
from sictr_core.model import FineTopics


class PreviousFit:
    """Before the first fit every table is empty, so one code path serves both ways of fitting."""

    def __init__(self, work: Work[SictrStepSettings]) -> None:
        read = work.previous
        then = max(work.earlier(WORDS), default=work.intervals[-1])
        self.fade = np.float32(fading(then, work.intervals[-1], work.settings.sictr.half_life_days))
        self.vocabulary = read(tables.VOCABULARY).with_columns(pl.col("count") * float(self.fade))
        self.topics, self.factors = read(tables.FINE_TOPICS), read(tables.FACTORS)
        self.people, self.trials = read(tables.MEASURES), read(tables.TRIALS)
        self._topic_words, self._credit = read(tables.FINE_TOPIC_WORDS), read(tables.WORD_EVIDENCE)

    def fine_topics(self, dataset: Dataset, words: int, topics: int, factors: int) -> FineTopics:
        """At least this many topics and factors: earlier ones are never dropped."""
        topics, factors = max(topics, self.topics.height), max(factors, self.factors.height)
        sizes = np.pad(self.factors["count"].to_numpy(), (0, factors - self.factors.height))
        posts = np.pad(self.topics["posts"].to_numpy() * self.fade, (0, topics - self.topics.height))
        rows = positions(self._topic_words["word"], dataset.words)
        theta = to_rows(self.topics["theta"], self.topics["fine_topic"].to_numpy(), (topics, factors))
        return FineTopics(
            fine=to_rows(self._topic_words["counts"], rows, (words, topics)) * self.fade,
            coarse=to_rows(self._topic_words["beta"], rows, (words, factors)) * (sizes * self.fade),
            posts=posts,
            theta=posts[:, None] * theta,
        )

    def measures(self, dataset: Dataset, topics: int) -> Measures:
        columns = self.people["fine_topics"].explode().drop_nulls().to_numpy().astype(np.int32)
        offsets = offsets_of(self.people["fine_topics"].list.len().to_numpy()).astype(np.int32)
        # Takes stored rows to their users' rows.
        places = positions(self.people["user"], dataset.users), np.arange(self.people.height, dtype=np.int32)
        moves = csr_array(
            (np.ones(self.people.height, np.float32), places), (dataset.timeline.users, len(places[1]))
        )

        def faded(name: str) -> csr_array:
            values = self.people[name].explode().drop_nulls().to_numpy() * self.fade
            if len(values) == 0:
                return csr_array((dataset.timeline.users, topics), dtype=np.float32)
            values[values < FLOOR] = 0
            return moves @ csr_array((values, columns, offsets), (self.people.height, topics))

        return Measures(*map(faded, Measures._fields))

    def word_credit(self, dataset: Dataset) -> csr_array:
        """Users by words."""
        words = positions(self.vocabulary["word"], dataset.words)[self._credit["word"].to_numpy()]
        users = positions(self._credit["user"], dataset.users)
        credit = self._credit["credit"].to_numpy() * self.fade
        stays = (words >= 0) & (users >= 0) & (credit > FLOOR**2)
        shape = dataset.timeline.users, dataset.vocabulary.height
        return csr_array((credit[stays], (users[stays], words[stays])), shape)
