"""Fits the topics for one piece of work: afresh, or from the previous fit's word counts."""

from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Float

from data_contracts.tables.topics import TOPIC_WORDS, TOPICS, WORDS
from data_contracts.vectors import to_matrix, to_vectors
from flows.engine.step import Work
from flows.stages.topics import TopicsStepSettings
from flows.stages.topics.fitting import Fitting, Learned, first_fit, read_seeds
from flows.stages.topics.labels import label_fit
from flows.stages.topics.nights import next_fit, reach_back
from flows.stages.topics.reading import read_sample
from flows.stages.topics.roster import Roster
from flows.stages.topics.vocabulary import Vocabulary, choose_vocabulary

# History fades only beyond both sizes, so that a quiet community's topics stay put.
_REMEMBERED_INTERVALS, _REMEMBERED_TOKENS = 10, 500_000


class FittedTopics(NamedTuple):
    """`earlier_uses` counts the words of the intervals before this fit's."""

    vocabulary: Vocabulary
    roster: Roster
    counts: Float[np.ndarray, "word topic"]
    earlier_uses: Float[np.ndarray, " word"]

    @property
    def is_live(self) -> Bool[np.ndarray, " topic"]:
        return np.isin(np.arange(len(self.roster)), [record.topic for record in self.roster.live])


def fit_model(work: Work[TopicsStepSettings]) -> FittedTopics:
    """Fit, and write TOPIC_WORDS and TOPICS."""
    settings, earlier = work.settings.topics, work.previous(TOPIC_WORDS)
    roster, used = Roster.of(work.previous(TOPICS)), work.scan(WORDS, work.intervals).collect()
    tokens, earlier_tokens = int(used["count"].cast(pl.Int64).sum()), float(earlier["uses"].to_numpy().sum())
    remembered = max(_REMEMBERED_INTERVALS * tokens, _REMEMBERED_TOKENS, earlier_tokens - tokens)
    kept = min(1.0, remembered / max(earlier_tokens, 1))
    earlier = earlier.with_columns(pl.col("uses") * kept)

    seeds = read_seeds(work)
    seed_words = [word for topic in seeds.values() for seed in topic.values() for word in seed]
    past = reach_back(work, roster, earlier_tokens + tokens)
    vocabulary = choose_vocabulary(
        pl.concat([used, work.scan(WORDS, past.starts).collect()]), earlier, seed_words
    )
    _warn_of_absent_seeds(work, seeds, vocabulary)

    fitting = Fitting(work, vocabulary, seeds, read_sample(work, work.intervals, vocabulary))
    carried = Learned(
        vocabulary.gather(earlier["word"], to_matrix(earlier["counts"], len(roster))) * np.float32(kept),
        vocabulary.uses(earlier, "uses"),
    )
    work.progress(f"fitting {len(roster.live) or settings.count} topics")
    if settings.source != "words":
        counts = label_fit(fitting, roster, carried.counts)
    elif work.is_first_fit:
        counts = first_fit(fitting, roster, tokens)
    else:
        counts = next_fit(fitting, roster, carried, past, earlier_tokens + tokens)
    if fitting.sample.has_wordless or settings.source != "words":
        roster.add_blank()

    counts = np.pad(counts, ((0, 0), (0, len(roster) - counts.shape[1])))
    live = counts * np.isin(np.arange(len(roster)), [record.topic for record in roster.live])
    # A retired topic's words are forgotten with it, so that its subject can emerge again.
    uses = (
        (carried.uses + vocabulary.uses(used, "count"))
        * live.sum(axis=1)
        / np.maximum(counts.sum(axis=1), 1e-30)
    )
    roster.describe(vocabulary, live, fitting.sample.posts.texts, renames=settings.source == "words")
    table = vocabulary.table.drop("main_language").with_columns(uses=uses, counts=to_vectors(live))
    work.write(TOPIC_WORDS, table.filter(live.any(axis=1)))
    work.write(TOPICS, roster.frame())
    return FittedTopics(vocabulary, roster, live, carried.uses)


def _warn_of_absent_seeds(
    work: Work[TopicsStepSettings], seeds: dict[str, dict[str, list[str]]], vocabulary: Vocabulary
) -> None:
    absent = [
        f"Seed {seed!r} of topic {name!r} "
        + ("is in no post." if tokens else "is a stop word, and is ignored.")
        for name, topic in seeds.items()
        for seed, tokens in topic.items()
        if not (vocabulary.rows(pl.Series(tokens, dtype=pl.String)) >= 0).any()
    ]
    work.note(warnings=absent)
