"""One fit of SICTR: the work's own intervals, added to what the fit before it learned."""

import numpy as np
import polars as pl
from jaxtyping import Float
from scipy.sparse import csr_array

from data_contracts.errors import DivergedError
from data_contracts.tables import sictr as tables
from data_contracts.tables.snapshot import FOLLOWS, PEOPLE
from data_contracts.tables.topics import TOKENS
from data_contracts.vectors import positions
from flows.engine.step import Work
from flows.stages.sictr import trials, writing
from flows.stages.sictr.corpus import Corpus, read_corpus
from flows.stages.sictr.memory import Memory
from sictr_core import model
from sictr_core.evidence import add_word_credit, post_credit, word_scores
from sictr_core.least_squares import solve_users
from sictr_core.measures import influence_matrix, measure, strongest
from sictr_core.prediction import Lexicon, blend
from sictr_core.threads import serial_blas
from sictr_core.topic_models import fit_topics


@serial_blas()
def run(work: Work) -> None:
    settings, memory = work.settings.sictr, Memory(work)
    rng = np.random.default_rng([work.settings.seed, work.intervals[-1].toordinal()])
    work.progress("reading posts")
    corpus = read_corpus(
        work,
        work.intervals,
        settings.half_life_days,
        context=work.earlier(TOKENS),
        known_words=memory.vocabulary,
        known_users=memory.people["user"],
    )
    word_counts = corpus.vocabulary["count"].to_numpy()
    words, topics, factors = model.model_sizes(settings, word_counts)
    topics, factors = max(topics, memory.topics.height), max(factors, memory.factors.height)

    work.progress("finding fine topics")
    texts = corpus.evidence.texts.between(corpus.first_new, corpus.evidence.texts.size)
    fine_history, coarse_history = memory.word_counts(corpus, words, topics, factors)
    fine = fit_topics(settings.first_round, texts, fine_history, rng)
    members = fine.members(corpus.evidence.texts, settings.membership)
    new_members = members[corpus.first_new :] if corpus.first_new else members
    coarse, theta = model.second_round(settings.second_round, texts, new_members, coarse_history, rng)
    new_posts = corpus.evidence.weights[corpus.first_new :] @ new_members
    old_posts, old_theta = memory.posts_and_theta(topics, factors)
    content = model.content_of(fine, coarse, old_posts[:, None] * old_theta + new_posts[:, None] * theta)

    work.progress("validating settings")
    tried = memory.trials
    if trials.can_try(corpus.evidence, topics):
        # A night tries one fold, and its result is averaged into those of earlier nights.
        folds = [int(rng.integers(trials.FOLDS))] if tried.height else range(trials.FOLDS)
        entrants = {trials.MODEL: trials.Entrant(model.settle(content), settings)}
        new = trials.run_trials(corpus.evidence, fine, members, word_counts, entrants, folds)
        tried = trials.accumulate(tried, new, float(memory.fade))
    choice = trials.best_choice(tried, settings)
    work.write(tables.TRIALS, tried)

    work.progress("measuring influence")
    evidence = corpus.evidence.since(corpus.first_new)
    measures = measure(evidence, members).plus(memory.measures(corpus, topics))
    del members, new_members

    work.progress("fitting factors")
    precision = model.precisions(settings, choice)
    influence = influence_matrix(measures, choice.engagement_weight)
    fitted = model.fit_factors(model.targets(influence, settings), content, precision)
    if not np.isfinite(fitted.topics).all():
        raise DivergedError("SICTR's factors are not finite. Raise sictr.lambda_u or sictr.lambda_v.")
    # Followers date from collection, so they come in last: they shape U, but nothing that is evaluated.
    followers = _followers(work, corpus, memory)
    if not np.isnan(followers).all():
        influence = influence_matrix(measures, choice.engagement_weight, followers)
    order = strongest(influence)
    influence, shortlist = influence[order], order[: tables.SHORTLIST]
    users = solve_users(model.targets(influence, settings), fitted.topics, precision.b, precision.lambda_u)
    earned = post_credit(evidence.written()[shortlist], evidence.received()[shortlist])
    credit = add_word_credit(memory.word_credit(corpus)[shortlist], earned, evidence.texts)
    usual = _usual_scores(
        users, influence, credit, Lexicon.of(word_counts, fine.counts, fitted.content.beta), choice
    )

    names = corpus.users.categories.gather(order)
    writing.write_topics(work, corpus.vocabulary, fine, coarse, fitted, old_posts + new_posts)
    writing.write_measures(work, names, followers[order], measures, order, influence)
    writing.write_users(work, names, users, usual, credit)
    work.note(fine_topics=topics, factors=factors, users=len(order), **choice._asdict())


def _followers(work: Work, corpus: Corpus, memory: Memory) -> Float[np.ndarray, " user"]:
    """The latest stated count, or else the count in the follows table; NaN where there is neither."""
    follows = work.read(FOLLOWS)
    counts = pl.concat(
        [
            follows.select(user=pl.col("follower").unique(), followers=0),
            follows.group_by(user="followed").len("followers"),
            memory.people.select("user", "followers"),
            work.scan(PEOPLE, work.intervals).select("user", "followers").drop_nulls().collect(),
        ],
        how="vertical_relaxed",
    )
    counts = counts.filter(pl.col("followers") >= 0).unique("user", keep="last")
    rows, followers = positions(counts["user"], corpus.users), np.full(corpus.evidence.users, np.nan)
    followers[rows[rows >= 0]] = counts["followers"].to_numpy()[rows >= 0]
    return followers


def _usual_scores(
    users: Float[np.ndarray, "user factor"],
    influence: csr_array,
    credit: csr_array,
    lexicon: Lexicon,
    choice: model.Choice,
) -> Float[np.ndarray, " user"]:
    """Each shortlisted user's mean score when the fine topics' own words are the queries."""
    words, queries = model.topic_queries(lexicon.counts)
    reading = lexicon.read(words, queries)
    latent = users[: tables.SHORTLIST] @ reading.theta.T
    nearest = influence[: tables.SHORTLIST].toarray() @ reading.topic_weights.T
    earned = word_scores(credit[:, words], reading)
    return blend(latent, nearest, earned, choice.nearest_weight, choice.word_weight).mean(axis=1)
