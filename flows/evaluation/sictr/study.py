"""A store's posts under one set of fine topics, without follower counts."""

from functools import cache
from typing import Self

import numpy as np
from jaxtyping import Float

from data_contracts.settings import Settings
from data_contracts.settings.sictr import TopicModelName
from data_contracts.tables.search import TERMS
from data_contracts.tables.sictr import FINE_TOPIC_WORDS
from data_contracts.vectors import positions, to_rows
from flows.stages.sictr.dataset import Dataset, read_dataset
from flows.stages.sictr.index import Terminology
from flows.store.results import Results
from sictr_core import model
from sictr_core.ctr import Content
from sictr_core.earnings import Thesaurus
from sictr_core.measures import measure
from sictr_core.topic_models import TopicModel, fit_topics

PAPER_FORM = "SICTR, paper's form"


class Study:
    def __init__(self, dataset: Dataset, fine: TopicModel, factors: int, settings: Settings) -> None:
        self.dataset, self.fine, self.factors, self.settings = dataset, fine, factors, settings
        self.timeline, self.topics = dataset.timeline, fine.counts.shape[1]
        self.frequencies = dataset.vocabulary["count"].to_numpy()
        self.members = fine.members(self.timeline.texts, settings.sictr.membership)
        self.measures = measure(self.timeline, self.members)
        self.content = cache(self._content)

    @classmethod
    def of(cls, results: Results) -> Self:
        """With the published fine topics."""
        settings, notes = results.settings, results.notes("sictr")
        dataset = read_dataset(results, results.intervals, settings.sictr.half_life_days, settings.interval)
        table = results.read(FINE_TOPIC_WORDS)
        shape = min(table.height, dataset.vocabulary.height), notes["fine_topics"]
        counts = to_rows(table["counts"], positions(table["word"], dataset.words), shape)
        return cls(dataset, TopicModel(settings.sictr.first_round, counts), notes["factors"], settings)

    def refitted(self, name: TopicModelName, topics: int) -> "Study":
        """With another first round, and the paper's K of a quarter of the topics."""
        fine = fit_topics(name, self.timeline.texts, self._blank(topics), self.rng())
        return Study(self.dataset, fine, max(topics // 4, 1), self.settings)

    def _content(self, name: TopicModelName) -> Content:
        """θ and β with `name` as the second round."""
        blank = self._blank(self.factors)
        fitted = model.second_round(name, self.timeline.texts, self.members, blank, self.rng())
        return model.content_of(self.fine.counts, *fitted)

    def thesaurus(self) -> Thesaurus:
        """With word vectors that are learned anew."""
        vocabulary = Terminology(self.dataset, TERMS.empty())
        learned = vocabulary.learned(self.timeline, self.rng())
        return vocabulary.thesaurus(
            learned, vocabulary.pretrained(self.settings.sictr.encoder, learned[:, :0])
        )

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.settings.seed)

    def _blank(self, topics: int) -> Float[np.ndarray, "word topic"]:
        return np.zeros((len(self.fine.counts), topics), np.float32)
