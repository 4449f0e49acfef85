"""A fit from nothing but the posts and the seeds, and the ids that a first one takes."""

from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float
from scipy import sparse

from data_contracts.tables.topics import TOPIC_WORDS, TOPICS
from data_contracts.vectors import to_matrix
from flows.engine.step import Work
from flows.stages.tokens import tokenise_with
from flows.stages.topics import ANCHOR, TopicsStepSettings
from flows.stages.topics.reading import FitSample
from flows.stages.topics.roster import Roster
from flows.stages.topics.vocabulary import Vocabulary
from ttim_core.topics.consensus import Consensus, fit_topics
from ttim_core.topics.description import match_topics
from ttim_core.topics.lda import seed_counts
from ttim_core.topics.threads import thread_words

# Topic name, then each seed as the user wrote it, then its tokens.
Seeds = dict[str, dict[str, list[str]]]


class Learned(NamedTuple):
    """What earlier fits have left: the topics' words, and how often each word was used."""

    counts: Float[np.ndarray, "word topic"]
    uses: Float[np.ndarray, " word"]


class Fitting(NamedTuple):
    work: Work[TopicsStepSettings]
    vocabulary: Vocabulary
    seeds: Seeds
    sample: FitSample

    def documents(self, topics: int) -> tuple[sparse.csr_array, Float[np.ndarray, "word topic"]]:
        """The sample's threads, and the seeds' pseudo-counts on the same scale."""
        texts = self.sample.posts.texts
        threads = thread_words(texts, self.sample.posts.parents)
        words = ([word for seed in topic.values() for word in seed] for topic in self.seeds.values())
        rows = [self.vocabulary.rows(pl.Series(own, dtype=pl.String)) for own in words]
        prior = seed_counts(texts, [np.unique(own[own >= 0]).tolist() for own in rows], topics)
        return threads, prior * np.float32(threads.sum() / max(len(texts.words), 1))

    def consensus(self) -> Consensus:
        settings, seed = self.work.settings.topics, self.work.settings.seed
        threads, prior = self.documents(settings.count)
        languages = self.vocabulary.languages
        return fit_topics(
            threads, prior, languages, seeded=len(self.seeds), sweeps=settings.sweeps, seed=seed
        )


def read_seeds(work: Work[TopicsStepSettings]) -> Seeds:
    return {
        name: dict(zip(seeds, tokenise_with(work.settings.topics, pl.Series(seeds)).to_list(), strict=True))
        for name, seeds in work.settings.topics.seeds.items()
    }


def first_fit(fitting: Fitting, roster: Roster, tokens: int) -> Float[np.ndarray, "word topic"]:
    """Fills the roster. Free topics are ordered as those of the chain that this replaces, or else by size."""
    refined, stability = fitting.consensus()
    counts, seeded = refined.by_word / np.float32(fitting.sample.rate), len(fitting.seeds)
    topics, work = counts.shape[1], fitting.work
    order = np.append(np.arange(seeded), seeded + np.argsort(-counts[:, seeded:].sum(axis=0), kind="stable"))
    names, former = dict(enumerate(fitting.seeds)), dict[int, str]()
    anchor_words, anchor = work.previous(TOPIC_WORDS, ANCHOR), TOPICS.completed(work.previous(TOPICS, ANCHOR))
    if anchor.height - anchor["is_blank"].sum() == topics:
        anchored = fitting.vocabulary.gather(anchor_words["word"], to_matrix(anchor_words["counts"], topics))
        for old, new, is_same in match_topics(anchored[:, seeded:], counts[:, seeded:]):
            order[seeded + old] = seeded + new
            if (name := anchor["name"][seeded + old]) and not anchor["is_seeded"][seeded + old]:
                (names if is_same else former)[seeded + old] = name
    for topic, fitted in enumerate(order):
        record = roster.add(born=None)
        record.name, record.is_seeded, record.evidence = names.get(topic, ""), topic < seeded, tokens
        record.former_names = [former[topic]] if topic in former else []
        record.stability = float(stability[fitted]) if counts[:, fitted].any() else None
    return counts[:, order]
