"""One fit of SICTR: the work's own intervals, added to what the fit before it learned."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from operator import add, call
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from data_contracts.tables import sictr as tables
from data_contracts.tables.search import BLEND, LATER_TRIALS, TERMS, WORD_VECTORS
from data_contracts.tables.snapshot import FOLLOWS, PEOPLE
from data_contracts.tables.topics import TOKENS
from data_contracts.threads import in_parallel, serial_blas
from data_contracts.vectors import positions
from flows.engine.step import Work
from flows.stages.sictr import Due, SictrStepSettings, index, saved, trials
from flows.stages.sictr.chosen import Chosen
from flows.stages.sictr.dataset import EPOCH, Dataset, read_dataset
from flows.stages.sictr.saved import PreviousFit
from flows.stages.sictr.terms import Terminology, write_terms
from sictr_core.blend import Blend
from sictr_core.earnings import leading_users, ties_of
from sictr_core.fit import Inputs, fit
from sictr_core.library import Library
from sictr_core.measures import Measures, measure
from sictr_core.model import Choice, FineTopics, content_of, factor_shares, model_sizes, second_round
from sictr_core.prediction import Lexicon, Model
from sictr_core.topic_models import fit_topics
from sictr_core.unseen import TopicFolds
from sictr_core.validation import Validator


@serial_blas()
def run(work: Work[SictrStepSettings]) -> None:
    work.progress("reading posts")
    fitting = _Fitting(work)
    work.progress("indexing posts, and finding fine topics and word vectors")
    (topics, members), library = fitting.topics_and_meanings()
    work.progress("validating settings")
    chosen = fitting.choose(topics, members, library)
    del library
    work.progress("measuring influence")
    measures = fitting.measure(members)
    del members
    work.progress("fitting factors")
    model, users = fitting.factorise(measures, topics, chosen.choice)
    del measures
    fitting.sum_up(model, users, chosen)


class _Fitting:
    """Each method writes the tables that it settles."""

    def __init__(self, work: Work[SictrStepSettings]) -> None:
        self.work, self.settings, self.previous = work, work.settings.sictr, PreviousFit(work)
        self.due: Due = work.given
        self.rng = np.random.default_rng([work.settings.seed, work.intervals[-1].toordinal()])
        self.dataset = read_dataset(
            work,
            work.intervals,
            self.due.sizes,
            self.settings.half_life_days,
            work.settings.interval,
            context=work.earlier(TOKENS),
            known_words=self.previous.vocabulary,
            known_users=(self.previous.people["user"], self.previous.ties["actor"]),
        )
        self.frequencies = self.dataset.vocabulary["count"].to_numpy()
        self.new = self.dataset.timeline.since(self.dataset.first_new)
        self.terms = Terminology(self.dataset, work.previous(TERMS))
        self.latest = self.dataset.latest() if self.due.validates else None

    def topics_and_meanings(self) -> tuple[tuple[FineTopics, csr_array], Library | None]:
        """The topics, all the posts by fine topics, and a search of the latest posts if validation is due."""
        settings, dataset, (first, second, third) = self.settings, self.dataset, self.rng.spawn(3)
        earlier = self.previous.fine_topics(dataset, *model_sizes(settings, self.frequencies))
        rows, texts, share = dataset.sample(self.rng)
        jobs: list[Callable[[], Any]] = [
            lambda: fit_topics(settings.first_round, texts, earlier.fine, first, share=share),
            lambda: self._meanings(third),
            lambda: second_round(settings.second_round, texts, earlier.coarse, second, share),
        ]
        with ThreadPoolExecutor(1) as pool:
            fits = pool.submit(in_parallel, call, jobs)
            # Only this thread may hand work to a cluster.
            self._credit = index.write_index(self.work, dataset, self.new, self.terms)
            fine, library, coarse = fits.result()
        members = dataset.members(fine, settings.membership)
        weights = self.new.weights.copy()
        weights[: dataset.first_new] = 0
        theta = factor_shares(coarse, texts, members[rows], self.rng)
        return (earlier.added(fine.counts, coarse.counts, weights @ members, theta), members), library

    def _meanings(self, rng: np.random.Generator) -> Library | None:
        terms, vectors, latest = self.terms, self.work.previous(WORD_VECTORS), self.latest
        learned = (
            terms.learned(latest[1], latest[0].trust, rng) if latest else terms.carried(vectors["learned"])
        )
        pretrained = terms.pretrained(self.settings.encoder, terms.carried(vectors["pretrained"]))
        write_terms(self.work, terms, learned, pretrained)
        return Library(latest[1], terms.thesaurus(learned, pretrained)) if latest else None

    def choose(self, topics: FineTopics, members: csr_array, library: Library | None) -> Chosen:
        work = self.work
        if self.latest and library:
            timeline, texts = self.latest
            held_out = TopicFolds(
                timeline, texts, members[members.shape[0] - timeline.size :], self.frequencies, topics.fine
            )
            entrant = content_of(topics.fine, topics.coarse, topics.theta), self.settings
            choice, blend = _validate(work, Validator(held_out, library, entrant, self.rng))
        else:
            choice, blend, _ = Chosen.read(work.previous(BLEND))
            for table in (tables.TRIALS, LATER_TRIALS):
                work.write(table, work.previous(table))
        now = float(self.new.days.max(initial=(work.intervals[-1] - EPOCH).days))
        work.write(BLEND, (chosen := Chosen(choice, blend, now)).table())
        work.note(blend=blend.named, recency_days=blend.recency_days, now=now, **choice._asdict())
        return chosen

    def measure(self, members: csr_array) -> Measures:
        found = measure(self.new, members)
        if self.previous.people.is_empty():  # adding nothing would still copy them
            return found
        return Measures(*map(add, found, self.previous.measures(self.dataset, members.shape[1])))

    def factorise(
        self, measures: Measures, topics: FineTopics, choice: Choice
    ) -> tuple[Model, Int[np.ndarray, " listed"]]:
        """The model, and the users that it has."""
        work, dataset, content = self.work, self.dataset, content_of(topics.fine, topics.coarse, topics.theta)
        followers = _followers(work, dataset, self.previous)
        inputs = Inputs(measures, content, Lexicon.of(self.frequencies, topics.fine))
        model, order, influence, factors = fit(inputs, self.settings, choice, followers)
        saved.write_topics(work, dataset.vocabulary, topics, factors)
        saved.write_measures(work, dataset.users.gather(order), followers[order], measures, order, influence)
        work.note(fine_topics=topics.theta.shape[0], factors=topics.theta.shape[1], users=len(order))
        return model, order[: tables.SHORTLIST]

    def sum_up(self, model: Model, users: Int[np.ndarray, " listed"], chosen: Chosen) -> None:
        work, dataset, previous, thesaurus = self.work, self.dataset, self.previous, self.terms.plain
        names = dataset.users.gather(users)
        index.write_popularity(work, dataset, self.new, users, chosen.now, self.settings)
        index.write_ties(work, dataset.users, ties_of(self.new, users) + previous.faded_ties(dataset, names))
        marks, shares = self._credit
        credit = marks @ shares[:, users] + previous.word_credit(dataset, thesaurus, names)
        saved.write_users(work, names, model, leading_users(credit), thesaurus, chosen.blend)
        languages = dataset.languages["language"].drop_nulls().mode().sort().to_list()
        work.note(languages=languages)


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
