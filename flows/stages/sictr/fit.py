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
from flows.stages.sictr.dataset import Dataset, read_dataset
from flows.stages.sictr.previous import PreviousFit
from sictr_core import model
from sictr_core.least_squares import solve_users
from sictr_core.measures import influence_matrix, measure, strongest
from sictr_core.prediction import Lexicon, blend
from sictr_core.threads import serial_blas
from sictr_core.timeline import add_word_credit, post_credit, word_scores
from sictr_core.topic_models import fit_topics


@serial_blas()
def run(work: Work) -> None:
    settings, previous = work.settings.sictr, PreviousFit(work)
    rng = np.random.default_rng([work.settings.seed, work.intervals[-1].toordinal()])
    work.progress("reading posts")
    dataset = read_dataset(
        work,
        work.intervals,
        settings.half_life_days,
        context=work.earlier(TOKENS),
        known_words=previous.vocabulary,
        known_users=previous.people["user"],
    )
    word_counts = dataset.vocabulary["count"].to_numpy()
    words, topics, factors = model.model_sizes(settings, word_counts)
    topics, factors = max(topics, previous.topics.height), max(factors, previous.factors.height)

    work.progress("finding fine topics")
    texts = dataset.timeline.texts.between(dataset.first_new, dataset.timeline.texts.size)
    fine_history, coarse_history = previous.word_counts(dataset, words, topics, factors)
    fine = fit_topics(settings.first_round, texts, fine_history, rng)
    members = fine.members(dataset.timeline.texts, settings.membership)
    new_members = members[dataset.first_new :] if dataset.first_new else members
    coarse, theta = model.second_round(settings.second_round, texts, new_members, coarse_history, rng)
    new_posts = dataset.timeline.weights[dataset.first_new :] @ new_members
    old_posts, old_theta = previous.posts_and_theta(topics, factors)
    content = model.content_of(fine, coarse, old_posts[:, None] * old_theta + new_posts[:, None] * theta)

    work.progress("validating settings")
    tried = previous.trials
    if trials.can_try(dataset.timeline, topics):
        # A night tries one fold, and its result is averaged into those of earlier nights.
        folds = [int(rng.integers(trials.FOLDS))] if tried.height else range(trials.FOLDS)
        entrants = {trials.MODEL: trials.Entrant(model.settle(content), settings)}
        new = trials.run_trials(dataset.timeline, fine, members, word_counts, entrants, folds)
        tried = trials.accumulate(tried, new, float(previous.fade))
    choice = trials.best_choice(tried, settings)
    work.write(tables.TRIALS, tried)

    work.progress("measuring influence")
    timeline = dataset.timeline.since(dataset.first_new)
    measures = measure(timeline, members).plus(previous.measures(dataset, topics))
    del members, new_members

    work.progress("fitting factors")
    precision = model.precisions(settings, choice)
    influence = influence_matrix(measures, choice.engagement_weight)
    fitted = model.fit_factors(model.targets(influence, settings), content, precision)
    if not np.isfinite(fitted.topics).all():
        raise DivergedError("SICTR's factors are not finite. Raise sictr.lambda_u or sictr.lambda_v.")
    # Followers date from collection, so they come in last: they shape U, but nothing that is evaluated.
    followers = _followers(work, dataset, previous)
    if not np.isnan(followers).all():
        influence = influence_matrix(measures, choice.engagement_weight, followers)
    order = strongest(influence)
    influence, shortlist = influence[order], order[: tables.SHORTLIST]
    users = solve_users(model.targets(influence, settings), fitted.topics, precision.b, precision.lambda_u)
    earned = post_credit(timeline.written()[shortlist], timeline.received()[shortlist])
    credit = add_word_credit(previous.word_credit(dataset)[shortlist], earned, timeline.texts)
    usual = _usual_scores(
        users, influence, credit, Lexicon.of(word_counts, fine.counts, fitted.content.beta), choice
    )

    names = dataset.users.categories.gather(order)
    writing.write_topics(work, dataset.vocabulary, fine, coarse, fitted, old_posts + new_posts)
    writing.write_measures(work, names, followers[order], measures, order, influence)
    writing.write_users(work, names, users, usual, credit)
    work.note(fine_topics=topics, factors=factors, users=len(order), **choice._asdict())


def _followers(work: Work, dataset: Dataset, previous: PreviousFit) -> Float[np.ndarray, " user"]:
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
