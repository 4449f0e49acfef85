"""Ranking metrics, and the bootstrap of their means."""

from functools import lru_cache

import numpy as np
from jaxtyping import Float, Int

RESAMPLES = 2000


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
