"""One fit of SICTR: the work's own intervals, added to what the fit before it learned."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from itertools import chain
from operator import call
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float
from scipy.sparse import csr_array

from data_contracts.intervals import next_interval
from data_contracts.tables import sictr as tables
from data_contracts.tables.search import BLEND, LATER_TRIALS, TERMS, WORD_VECTORS
from data_contracts.tables.snapshot import FOLLOWS, PEOPLE
from data_contracts.tables.topics import TOKENS
from data_contracts.threads import in_parallel, serial_blas
from flows.engine.step import Work
from flows.stages.sictr import Due, SictrStepSettings, saved, trials
from flows.stages.sictr.chosen import Chosen
from flows.stages.sictr.dataset import EPOCH, Dataset, Reader, Sample, read_vocabulary
from flows.stages.sictr.index import Index, most_entries
from flows.stages.sictr.saved import PreviousFit
from flows.stages.sictr.spans import LARGEST_SPAN, PostSpan, spans_of
from flows.stages.sictr.tally import PeopleTally, follower_counts
from flows.stages.sictr.terms import Terminology, write_terms
from sictr_core.blend import half_lives
from sictr_core.earnings import leading_users
from sictr_core.fit import Inputs, fit
from sictr_core.library import Library
from sictr_core.model import FineTopics, content_of, factor_shares, model_sizes, second_round
from sictr_core.prediction import Lexicon
from sictr_core.topic_models import TopicModel, fit_topics
from sictr_core.unseen import TopicFolds
from sictr_core.validation import Validator


@serial_blas()
def run(work: Work[SictrStepSettings]) -> None:
    work.progress("reading posts")
    fitting = _Fitting(work)
    work.progress("finding fine topics and word vectors")
    fitting.model_topics()
    work.progress("measuring influence, and validating settings")
    chosen = fitting.count_and_choose()
    work.progress("fitting factors")
    fitting.factorise(chosen)


class _Counted(NamedTuple):
    """A span's results, with the faded `posts` of each fine topic."""

    tally: PeopleTally
    search: Index
    posts: Float[np.ndarray, " topic"]


class _Counter(NamedTuple):
    """The work on every post, which travels to a cluster if there is one."""

    reader: Reader
    fine: TopicModel
    terms: Terminology
    most_entries: int
    now: float

    @serial_blas()
    def read(self, work: Work[SictrStepSettings], span: PostSpan) -> _Counted:
        dataset = self.reader.read(work.scan, span)
        return self.counted(
            work, span, dataset, self.fine.members(dataset.texts, work.settings.sictr.membership)
        )

    def counted(
        self, work: Work[SictrStepSettings], span: PostSpan, dataset: Dataset, members: csr_array
    ) -> _Counted:
        people = work.scan(PEOPLE, span.starts).select("user", "followers").drop_nulls().collect()
        weights = dataset.timeline.weights * (np.arange(dataset.timeline.size) >= dataset.first_new)
        jobs: list[Callable[[], Any]] = [
            partial(PeopleTally.of, dataset, members, people, self.now, _half_lives(work)),
            partial(Index.of, dataset, self.terms, max(round(self.most_entries * span.share), 1)),
        ]
        return _Counted._make([*in_parallel(call, jobs), weights @ members])


def _half_lives(work: Work[SictrStepSettings]) -> Sequence[float]:
    """Those of POPULARITY."""
    settings = work.settings.sictr
    return settings.half_life_days, *half_lives(settings.half_life_days, settings.recency_days)


def _sample(reader: Reader, work: Work, part: tuple[PostSpan, np.random.Generator]) -> Sample:
    return reader.sample(work.scan, *part)


class _Fitting:
    """Holds the last span, which validation needs, and hands out the others.

    Each method writes the tables that it settles.
    """

    def __init__(self, work: Work[SictrStepSettings]) -> None:
        self.work, self.settings, self.previous = work, work.settings.sictr, PreviousFit(work)
        self.due: Due = work.given
        last, half_life = work.intervals[-1], self.settings.half_life_days
        self.rng = np.random.default_rng([work.settings.seed, last.toordinal()])
        self.vocabulary = read_vocabulary(work.scan, work.intervals, half_life, self.previous.vocabulary)
        self.frequencies = self.vocabulary["count"].to_numpy()
        self.terms = Terminology(self.vocabulary, work.previous(TERMS))
        self.reader = Reader(self.vocabulary["word"], work.settings.interval, last, half_life)
        *self.spans, self.last = spans_of(
            work.intervals, work.earlier(TOKENS), self.due.sizes, self.settings.window
        )
        self.dataset = self.reader.read(work.scan, self.last)
        self.now = float(self.dataset.timeline.days.max(initial=(last - EPOCH).days))

    def model_topics(self) -> None:
        settings, (first, second, third) = self.settings, self.rng.spawn(3)
        earlier = self.previous.fine_topics(self.reader.words, *model_sizes(settings, self.frequencies))
        parts = zip(self.spans, self.rng.spawn(len(self.spans)), strict=True)
        drawn = self.work.map(partial(_sample, self.reader), parts, posts_each=LARGEST_SPAN)
        sample = Sample.joined([*drawn, self.dataset.sample(self.rng, self.last.share)])
        jobs: list[Callable[[], Any]] = [
            lambda: fit_topics(settings.first_round, sample.texts, earlier.fine, first, share=sample.share),
            lambda: self._meanings(third),
            lambda: second_round(settings.second_round, sample.texts, earlier.coarse, second, sample.share),
        ]
        self.fine, self.library, coarse = in_parallel(call, jobs)
        theta = factor_shares(self.fine, coarse, sample.texts, settings.membership, self.rng)
        self._topics_with = partial(earlier.added, self.fine.counts, coarse.counts, theta=theta)

    def _meanings(self, rng: np.random.Generator) -> Library | None:
        """A search of the latest posts, if validation is due."""
        terms, vectors, validates = self.terms, self.work.previous(WORD_VECTORS), self.due.validates
        timeline, texts = self.dataset.latest()
        learned = (
            terms.learned(texts, timeline.trust, rng) if validates else terms.carried(vectors["learned"])
        )
        pretrained = terms.pretrained(self.settings.encoder, terms.carried(vectors["pretrained"]))
        write_terms(self.work, terms, learned, pretrained)
        return Library(texts, terms.thesaurus(learned, pretrained)) if validates else None

    def count_and_choose(self) -> Chosen:
        work, starts = self.work, self.work.intervals
        days = (next_interval(starts[-1], work.settings.interval) - starts[0]).days
        counter = _Counter(self.reader, self.fine, self.terms, most_entries(days), self.now)
        members = self.fine.members(self.dataset.texts, self.settings.membership)
        last = counter.counted(work, self.last, self.dataset, members)
        self.tally = self.previous.tally(members.shape[1], self.now, _half_lives(work))
        latest = deepcopy(self.dataset.latest())  # views would keep the whole span
        members = members[members.shape[0] - latest[0].size :]
        del self.dataset
        searches, posts = [], np.zeros_like(last.posts)
        # With its results, a span takes the memory of twice as many posts in other steps.
        largest = (
            2
            * sum(self.due.sizes[start] for start in starts)
            * max(span.share for span in (*self.spans, self.last))
        )
        for counted in chain(work.map(counter.read, self.spans, posts_each=int(largest)), [last]):
            self.tally = self.tally.added(counted.tally)
            searches.append(counted.search)
            posts += counted.posts
        self.topics: FineTopics = self._topics_with(posts)
        self.index = Index.joined(searches)
        del searches, last, counted
        with ThreadPoolExecutor(1) as pool:
            written = pool.submit(self.index.write, work, self.terms.table["stem"])
            chosen = self._choose(
                TopicFolds(*latest, members, self.frequencies, self.fine.counts) if self.library else None
            )
        written.result()
        return chosen

    def _choose(self, held_out: TopicFolds | None) -> Chosen:
        work, topics = self.work, self.topics
        if held_out and self.library:
            entrant = content_of(topics.fine, topics.coarse, topics.theta), self.settings
            validator = Validator(held_out, self.library, entrant, self.rng)
            work.write(tables.TRIALS, trials.unseen_trials(validator))
            work.write(LATER_TRIALS, trials.later_trials(validator))
            choice, blend, self.library = validator.choice, validator.blend(), None
        else:
            choice, blend, _ = Chosen.read(work.previous(BLEND))
            for table in (tables.TRIALS, LATER_TRIALS):
                work.write(table, work.previous(table))
        work.write(BLEND, (chosen := Chosen(choice, blend, self.now)).table())
        work.note(blend=blend.values, now=self.now, **choice._asdict())
        return chosen

    def factorise(self, chosen: Chosen) -> None:
        work, tally, topics, thesaurus = self.work, self.tally, self.topics, self.terms.plain
        followers = np.where(np.isnan(tally.followers), _followed(work, tally.users), tally.followers)
        content = content_of(topics.fine, topics.coarse, topics.theta)
        inputs = Inputs(tally.measures, content, Lexicon.of(self.frequencies, topics.fine))
        model, order, influence, factors = fit(inputs, self.settings, chosen.choice, followers)
        listed = order[: tables.SHORTLIST]
        names = tally.users.gather(listed)
        saved.write_topics(work, self.vocabulary.drop("language"), topics, factors)
        saved.write_listed(work, tally, listed)
        credit = self.index.credit_of(names) + self.previous.word_credit(self.reader.words, thesaurus, names)
        saved.write_users(work, names, model, leading_users(credit), thesaurus, chosen.blend)
        del self.index, credit
        saved.write_measures(
            work, tally.users.gather(order), followers[order], tally.measures, order, influence
        )
        work.note(
            fine_topics=topics.theta.shape[0],
            factors=topics.theta.shape[1],
            users=len(order),
            languages=self.vocabulary["language"].drop_nulls().mode().sort().to_list(),
        )


def _followed(work: Work[SictrStepSettings], users: pl.Series) -> Float[np.ndarray, " user"]:
    """Followers by the follows table; NaN for someone who is not in it."""
    follows = work.read(FOLLOWS)
    counts = (
        follows.select(user=pl.col("follower").unique(), followers=0),
        follows.group_by(user="followed").len("followers"),
    )
    return follower_counts(pl.concat(counts, how="vertical_relaxed"), users)
