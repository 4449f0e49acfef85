"""Ranking metrics over one array of scores: the plain twins of the product's. Ties count by their average."""

import numpy as np


def _gains_in_rank_order(scores, gains, k):
    """The expected gain at each of the first k ranks when ties are broken at random."""
    k = min(k, len(scores))
    if k == 0:
        return np.zeros(0)
    contenders = scores >= np.partition(scores, -k)[-k]
    _, tie, sizes = np.unique(-scores[contenders], return_inverse=True, return_counts=True)
    return np.repeat(np.bincount(tie, gains[contenders]) / sizes, sizes)[:k]


def ndcg_at(scores, gains, k):
    """NDCG@k with linear gains; NaN when nobody has any gain."""
    found = _gains_in_rank_order(scores, gains, k)
    discounts = 1 / np.log2(np.arange(len(found)) + 2)
    ideal = _gains_in_rank_order(gains, gains, k) @ discounts
    return float(found @ discounts / ideal) if ideal > 0 else float("nan")


def precision_at(scores, is_relevant, k):
    return float(_gains_in_rank_order(scores, is_relevant, k).sum() / k)
