"""Rank ranges and real changes, on lists whose truth is known."""

from datetime import date, timedelta

import numpy as np
import polars as pl
from scipy.stats import rankdata

from flows.stages.rankings.cells import Numbering
from flows.stages.rankings.movements import movements
from flows.stages.rankings.register import Register
from flows.stages.rankings.uncertainty import rank_ranges

STARTS = [date(2024, 1, 1) + timedelta(day) for day in range(18)]


def sample(rng, rates):
    """Each person's sum over their threads, and its variance."""
    owner = np.repeat(np.arange(len(rates)), rng.poisson(rates))
    values = rng.lognormal(0, 0.7, len(owner))
    return np.bincount(owner, values, len(rates)), np.bincount(owner, values**2, len(rates))


def test_nine_ranks_in_ten_lie_in_their_range_among_other_threads():
    rng, rates, held = np.random.default_rng(0), 200 / np.arange(1, 1001) ** 0.8, []
    for _ in range(30):
        (scores, variances), (others, _) = sample(rng, rates), sample(rng, rates)
        leaders = np.argsort(-scores)[:20]
        (low, high), ranks = rank_ranges(scores, variances, leaders), rankdata(-others, "min")[leaders]
        held += list((low <= ranks) & (ranks <= high))
    assert 0.87 < np.mean(held) < 0.97


def test_a_clear_leader_has_one_rank_and_a_lone_thread_many():
    scores, threads = np.array([100.0, *np.linspace(3, 1, 30)]), np.array([500, 1, *[50] * 29])
    low, high = rank_ranges(scores, scores**2 / threads, np.arange(2))
    assert (low[0], high[0]) == (1, 1) and low[1] == 2 and high[1] > 25


def test_many_lists_at_once_have_the_ranges_that_each_has_alone():
    rng, sizes = np.random.default_rng(0), [0, 1, 5, 40, 100, 700]
    lists = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    scores, variances = sample(rng, rng.exponential(8, len(lists)))
    together = rank_ranges(scores, variances, np.arange(len(lists)), lists)
    for own in (lists == each for each in range(1, len(sizes))):
        alone = rank_ranges(scores[own], variances[own], np.arange(own.sum()))
        np.testing.assert_array_equal(together[:, own], alone)


def moved(rates_of, seed=0):
    rng = np.random.default_rng(seed)
    amounts, variances = np.stack([sample(rng, rates_of(day)) for day in range(len(STARTS))], axis=1)
    weights, users = amounts.sum(axis=1, keepdims=True), pl.Series(np.arange(amounts.shape[1]))
    shares = {"score": (amounts / weights).ravel(), "score_variance": (variances / weights**2).ravel()}
    numbering = Numbering(STARTS, Register(users), 0)
    found = movements({"key": np.arange(amounts.size), **shares}, numbering, weights, 1)
    return pl.DataFrame(numbering.decoded(found.pop("key")) | found)


def test_a_steady_community_has_next_to_no_risers_even_in_a_partial_interval():
    rates = 20 / np.arange(1, 101)
    assert sum(moved(lambda day: rates * (0.1 if day == 17 else 1), seed).height for seed in range(10)) <= 8


def test_a_leap_shows_at_once_and_a_slow_change_over_many_intervals():
    def rates(day):
        return np.array([60 * (day == 17), 2.5 * (day >= 9), 2.5 * (day < 9), *[3] * 300])

    found = moved(rates).filter(pl.col("user") < 3).sort("user")
    assert found["span"].to_list() == [1, 9, 9] and (found["gain"] > 0).to_list() == [True, True, False]
