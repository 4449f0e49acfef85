"""Ranking metrics over one array of scores, and the bootstrap. Tied users count by their average."""

from functools import lru_cache

import numpy as np
from jaxtyping import Bool, Float, Int

Scores = Float[np.ndarray, " user"]

RESAMPLES = 2000


def _gains_in_rank_order(scores: Scores, gains: Scores, k: int) -> Float[np.ndarray, " rank"]:
    """The expected gain at each of the first k ranks when ties are broken at random."""
    k = min(k, len(scores))
    if k == 0:
        return np.zeros(0)
    contenders = scores >= np.partition(scores, -k)[-k]
    _, tie, sizes = np.unique(-scores[contenders], return_inverse=True, return_counts=True)
    return np.repeat(np.bincount(tie, gains[contenders]) / sizes, sizes)[:k]


def ndcg_at(scores: Scores, gains: Scores, k: int) -> float:
    """NDCG@k with linear gains; NaN when nobody has any gain."""
    found = _gains_in_rank_order(scores, gains, k)
    discounts = 1 / np.log2(np.arange(len(found)) + 2)
    ideal = _gains_in_rank_order(gains, gains, k) @ discounts
    return float(found @ discounts / ideal) if ideal > 0 else float("nan")


def precision_at(scores: Scores, is_relevant: Bool[np.ndarray, " user"], k: int) -> float:
    return float(_gains_in_rank_order(scores, is_relevant, k).sum() / k)


@lru_cache(1)
def _draws(cases: int) -> Int[np.ndarray, "resample case"]:
    """The methods of a comparison share them."""
    return np.random.default_rng(0).integers(cases, size=(RESAMPLES, cases))


def bootstrap_mean(values: Float[np.ndarray, " case"]) -> tuple[float, float, float]:
    """The mean and its 95% percentile interval, leaving out NaN cases; all NaN when none is left.

    For a paired comparison, pass the differences.
    """
    values = np.asarray(values, float)
    values = values[~np.isnan(values)]
    if len(values) == 0:
        return float("nan"), float("nan"), float("nan")
    low, high = np.percentile(values.take(_draws(len(values))).mean(axis=1), [2.5, 97.5])
    return float(values.mean()), float(low), float(high)
