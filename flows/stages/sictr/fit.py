"""One fit of SICTR: the work's own intervals, added to what the fit before it learned."""

from functools import partial
from operator import add

import numpy as np
import polars as pl
from jaxtyping import Float

from data_contracts.tables import sictr as tables
from data_contracts.tables.search import BLEND, LATER_TRIALS, TERMS, WORD_VECTORS
from data_contracts.tables.snapshot import FOLLOWS, PEOPLE
from data_contracts.tables.topics import TOKENS
from data_contracts.threads import serial_blas
from data_contracts.vectors import positions
from flows.engine.step import Work
from flows.stages.sictr import SictrStepSettings, index, saved, trials
from flows.stages.sictr.chosen import Chosen
from flows.stages.sictr.dataset import EPOCH, Dataset, read_dataset
from flows.stages.sictr.saved import PreviousFit
from sictr_core.blend import Blend
from sictr_core.fit import Inputs, fit
from sictr_core.measures import Measures, measure
from sictr_core.model import Choice, content_of, find_topics, model_sizes
from sictr_core.prediction import Lexicon
from sictr_core.timeline import add_word_credit
from sictr_core.unseen import TopicFolds
from sictr_core.validation import Validator


@serial_blas()
def run(work: Work[SictrStepSettings]) -> None:
    settings, previous = work.settings.sictr, PreviousFit(work)
    rng = np.random.default_rng([work.settings.seed, work.intervals[-1].toordinal()])
    work.progress("reading posts")
    dataset = read_dataset(
        work,
        work.intervals,
        settings.half_life_days,
        work.settings.interval,
        context=work.earlier(TOKENS),
        known_words=previous.vocabulary,
        known_users=previous.people["user"],
    )
    timeline, frequencies = dataset.timeline, dataset.vocabulary["count"].to_numpy()

    work.progress("finding fine topics")
    earlier = previous.fine_topics(dataset, *model_sizes(settings, frequencies))
    topics, members = find_topics(timeline, dataset.first_new, earlier, settings, rng)
    content = content_of(topics.fine, topics.coarse, topics.theta)
    topic_count, factor_count = topics.theta.shape

    work.progress("learning word vectors")
    vocabulary, vectors = index.Terminology(dataset, work.previous(TERMS)), work.previous(WORD_VECTORS)
    is_due: bool = work.given
    learned = vocabulary.learned(timeline, rng) if is_due else vocabulary.carried(vectors["learned"])
    pretrained = vocabulary.pretrained(settings.encoder, vocabulary.carried(vectors["pretrained"]))
    index.write_terms(work, vocabulary, learned, pretrained)

    work.progress("validating settings")
    now = float(timeline.days.max(initial=(work.intervals[-1] - EPOCH).days))
    if is_due:
        held_out = TopicFolds(timeline, members, frequencies, topics.fine)
        thesaurus = vocabulary.thesaurus(learned, pretrained)
        choice, blend = _validate(work, Validator(held_out, thesaurus, (content, settings), rng))
        del held_out
    else:
        choice, blend, _ = Chosen.read(work.previous(BLEND))
        for table in (tables.TRIALS, LATER_TRIALS):
            work.write(table, work.previous(table))
    work.write(BLEND, Chosen(choice, blend, now).table())

    work.progress("measuring influence")
    timeline = timeline.since(dataset.first_new)
    measures = Measures(*map(add, measure(timeline, members), previous.measures(dataset, topic_count)))
    del members

    work.progress("fitting factors")
    credit = partial(add_word_credit, previous.word_credit(dataset), timeline)
    inputs = Inputs(measures, content, Lexicon.of(frequencies, topics.fine), credit)
    followers = _followers(work, dataset, previous)
    model, order, influence, factors = fit(inputs, settings, choice, followers)

    names = dataset.users.categories.gather(order)
    saved.write_topics(work, dataset.vocabulary, topics, factors)
    saved.write_measures(work, names, followers[order], measures, order, influence)
    saved.write_users(work, names, factors.users, model, blend)
    del model, measures, influence, inputs

    work.progress("indexing posts")
    index.write_popularity(work, dataset, timeline, order[: tables.SHORTLIST], now, settings)
    entries = index.write_index(work, dataset, timeline, vocabulary)
    work.note(fine_topics=topic_count, factors=factor_count, users=len(order), **choice._asdict())
    work.note(blend=blend.named, recency_days=blend.recency_days, now=now, entries=entries)
    work.note(languages=dataset.languages["language"].drop_nulls().mode().sort().to_list())


def _validate(work: Work[SictrStepSettings], validator: Validator) -> tuple[Choice, Blend]:
    work.write(tables.TRIALS, trials.unseen_trials(validator))
    work.write(LATER_TRIALS, trials.later_trials(validator))
    return validator.choice, validator.blend()


def _followers(
    work: Work[SictrStepSettings], dataset: Dataset, previous: PreviousFit
) -> Float[np.ndarray, " user"]:
    """The latest stated count, or else the count in the follows table; NaN where there is neither."""
    follows = work.read(FOLLOWS)
    counts = pl.concat(
        [
            follows.select(user=pl.col("follower").unique(), followers=0),
            follows.group_by(user="followed").len("followers"),
            previous.people.select("user", "followers"),
            work.scan(PEOPLE, work.intervals).select("user", "followers").drop_nulls().collect(),
        ],
        how="vertical_relaxed",
    )
    counts = counts.filter(pl.col("followers") >= 0).unique("user", keep="last")
    rows, followers = positions(counts["user"], dataset.users), np.full(dataset.timeline.users, np.nan)
    followers[rows[rows >= 0]] = counts["followers"].to_numpy()[rows >= 0]
    return followers
