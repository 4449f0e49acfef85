"""A store's posts under one set of fine topics, without follower counts."""

from functools import cache
from typing import Self

import numpy as np
import polars as pl
from jaxtyping import Float

from data_contracts.settings import Settings
from data_contracts.settings.sictr import TopicModelName
from data_contracts.tables.search import TERMS
from data_contracts.tables.sictr import FINE_TOPIC_WORDS
from data_contracts.vectors import positions, to_rows
from flows.stages.sictr.dataset import Dataset, Reader, read_vocabulary
from flows.stages.sictr.spans import PostSpan
from flows.stages.sictr.terms import Terminology
from flows.stages.trust.lookup import scan_of
from flows.store.results import Results
from sictr_core import model
from sictr_core.ctr import Content
from sictr_core.library import Library
from sictr_core.measures import measure
from sictr_core.topic_models import TopicModel, fit_topics
from sictr_core.unseen import TopicFolds

PAPER_FORM = "SICTR, paper's form"


class Study:
    def __init__(
        self, vocabulary: pl.DataFrame, dataset: Dataset, fine: TopicModel, factors: int, settings: Settings
    ) -> None:
        self.dataset, self.fine, self.factors, self.settings = dataset, fine, factors, settings
        self.timeline, self.topics = dataset.timeline, fine.counts.shape[1]
        self.vocabulary, self.frequencies = vocabulary, vocabulary["count"].to_numpy()
        self.members = fine.members(dataset.texts, settings.sictr.membership)
        self.sample = dataset.sample(self.rng())
        self.measures = measure(self.timeline, self.members)
        self.content = cache(self._content)

    @classmethod
    def of(cls, results: Results) -> Self:
        """With the published fine topics."""
        settings, notes = results.settings, results.notes("sictr")
        scan, starts, half_life = scan_of(results), results.intervals, settings.sictr.half_life_days
        vocabulary = read_vocabulary(scan, starts, half_life)
        dataset = Reader(vocabulary["word"], settings.interval, starts[-1], half_life).read(
            scan, PostSpan(starts)
        )
        table = results.read(FINE_TOPIC_WORDS)
        shape = min(table.height, vocabulary.height), notes["fine_topics"]
        counts = to_rows(table["counts"], positions(table["word"], vocabulary["word"]), shape)
        return cls(
            vocabulary, dataset, TopicModel(settings.sictr.first_round, counts), notes["factors"], settings
        )

    def refitted(self, name: TopicModelName, topics: int) -> "Study":
        """With another first round, and the paper's K of a quarter of the topics."""
        fine = fit_topics(name, self.sample.texts, self._blank(topics), self.rng(), share=self.sample.share)
        return Study(self.vocabulary, self.dataset, fine, max(topics // 4, 1), self.settings)

    def _content(self, name: TopicModelName) -> Content:
        """θ and β with `name` as the second round."""
        texts, share, rng = self.sample.texts, self.sample.share, self.rng()
        coarse = model.second_round(name, texts, self._blank(self.factors), rng, share)
        theta = model.factor_shares(self.fine, coarse, texts, self.settings.sictr.membership, rng)
        return model.content_of(self.fine.counts, coarse.counts, theta)

    def folds(self) -> TopicFolds:
        timeline, texts = self.dataset.latest()
        members = self.members[self.timeline.size - timeline.size :]
        return TopicFolds(timeline, texts, members, self.frequencies, self.fine.counts)

    def library(self, folds: TopicFolds) -> Library:
        """With word vectors that are learned anew."""
        terms = Terminology(self.vocabulary, TERMS.empty())
        learned = terms.learned(folds.texts, folds.timeline.trust, self.rng())
        pretrained = terms.pretrained(self.settings.sictr.encoder, learned[:, :0])
        return Library(folds.texts, terms.thesaurus(learned, pretrained))

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.settings.seed)

    def _blank(self, topics: int) -> Float[np.ndarray, "word topic"]:
        return np.zeros((len(self.fine.counts), topics), np.float32)
