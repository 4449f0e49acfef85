"""Metrics on cases small enough to work out."""

from itertools import permutations

import numpy as np
import pytest
from scipy.stats import spearmanr

from flows.evaluation.labels import ALL_TOPICS, RANK_CORRELATION, Labels, detection_cases
from flows.metrics import bootstrap_mean
from flows.metrics.verdicts import Comparison, Entry
from tests.plain_metrics import ndcg_at, precision_at


def test_ndcg():
    gains = np.array([0.0, 3, 1])
    assert ndcg_at(np.array([3.0, 2, 1]), gains, 2) == pytest.approx(3 / np.log2(3) / (3 + 1 / np.log2(3)))
    assert ndcg_at(gains, gains, 20) == 1
    assert np.isnan(ndcg_at(gains, 0 * gains, 2))


def test_ties_count_as_the_mean_over_their_orders():
    gains = np.array([0.0, 3, 1, 2])
    orders = [ndcg_at(np.array([*order, 9.0]), gains, 2) for order in permutations(range(3))]
    assert ndcg_at(np.array([1.0, 1, 1, 9]), gains, 2) == pytest.approx(np.mean(orders))


def test_precision():
    scores, is_relevant = np.array([4.0, 3, 3, 1]), np.array([True, True, False, True])
    assert precision_at(scores, is_relevant, 2) == 0.75


def test_the_bootstrap_is_seeded_and_as_wide_as_theory_says():
    values = np.append(np.random.default_rng(0).normal(size=400), np.nan)
    mean, low, high = bootstrap_mean(values)
    assert low < mean < high and high - low == pytest.approx(2 * 1.96 / 20, rel=0.15)
    assert bootstrap_mean(values) == (mean, low, high)


def test_detection_cases_average_to_their_metrics():
    scores, labels = (
        np.array([9.0, 5, 5, 1, 0, 7]),
        Labels(ALL_TOPICS, np.array([0, 1, 3]), np.array([2.0, 8, 1])),
    )
    means = {metric: cases.mean() for metric, cases in detection_cases(scores, labels).items()}
    correlation = spearmanr([9, 5, 1], labels.values).statistic
    assert means == pytest.approx(
        {"precision@k": 0.5, "F1": 0.5, "ROC AUC": 5.5 / 9, RANK_CORRELATION: correlation}
    )


@pytest.mark.parametrize(
    ("gap", "verdict"),
    [(0.1, "beats"), (-0.1, "loses to"), (np.tile([0.1, -0.1], 5), "cannot be told apart from")],
)
def test_the_sentence_names_the_best_baseline(gap, verdict):
    cases = np.linspace(0.2, 0.8, 10)
    entries = [Entry("TTIM", cases + gap), Entry("Weak", cases / 2), Entry("Strong", cases), Entry("Absent")]
    assert f"TTIM {verdict} the best baseline, Strong" in Comparison("forecast", "NDCG", entries).sentence()
