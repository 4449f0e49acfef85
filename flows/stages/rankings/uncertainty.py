"""The range of a rank, by the chance of which threads happened."""

import numpy as np
from jaxtyping import Float, Int, Integer

from data_contracts.threads import blocks
from flows.stages.rankings.ordering import Sorted

# The chance of a miss on each side of a range, and its normal quantile.
MISS, QUANTILE = 0.05, 1.645
# Those further down a list are taken to stay where they are.
RIVALS = 300
# Lists are filled up with nobodies to the first of these lengths that holds them.
_WIDTHS = np.array([16, 48, 128, RIVALS])
_BLOCK = 1 << 15
_SIDES = np.array([[1], [-1]])


def _cube_roots(
    scores: Float[np.ndarray, " cell"], variances: Float[np.ndarray, " cell"]
) -> Float[np.ndarray, "2 cell"]:
    """Their means and deviations. Those of a gamma distribution are nearly normal (Wilson and Hilferty)."""
    scores = scores.astype(np.float64)
    spread = 2 * variances / np.maximum(9 * scores**2, 1e-60)
    return np.array([np.cbrt(scores) * (1 - spread), np.cbrt(scores) * np.sqrt(spread) + 1e-12])


def rank_ranges(
    scores: Float[np.ndarray, " cell"],
    variances: Float[np.ndarray, " cell"],
    rows: Int[np.ndarray, " row"],
    lists: Integer[np.ndarray, " cell"] | None = None,
    ordered: Sorted | None = None,
) -> Float[np.ndarray, "2 row"]:
    """The best and worst rank that `rows` could have in their `lists`, among as many other threads.

    Both samples are noisy, so the variance doubles. `ordered` spares sorting the scores again.
    """
    lists = np.zeros(len(scores), np.int8) if lists is None else lists
    ordered, own = ordered or Sorted(scores, lists), lists[rows]
    near = np.flatnonzero(ordered.leads(scores, lists, RIVALS))
    near = near[np.lexsort([-scores[near], lists[near]])]
    place = np.arange(len(near)) - np.searchsorted(lists[near], lists[near])
    rivals, place = near[place < RIVALS], place[place < RIVALS]
    mean, deviation = _cube_roots(scores[rivals], variances[rivals])
    # The logistic curve stands in for the normal distribution's.
    means, slopes = (
        np.full((len(ordered.sizes), RIVALS), -1e6, "f"),
        np.ones((len(ordered.sizes), RIVALS), "f"),
    )
    means[lists[rivals], place], slopes[lists[rivals], place] = mean, 0.85 / deviation
    own_place = np.full(len(scores), -1, np.int16)
    own_place[rivals] = place

    mean, deviation = _cube_roots(scores[rows], variances[rows])
    ends, ranges = mean + QUANTILE * _SIDES * deviation, np.empty((2, len(rows)))
    widths = _WIDTHS[np.searchsorted(_WIDTHS, np.minimum(ordered.sizes[own], RIVALS))]
    for width in np.unique(widths).tolist():
        alike = np.flatnonzero(widths == width)
        for first, stop in blocks(len(alike), _BLOCK // width):
            block = alike[first:stop]
            # From -1, for a rival who is surely behind, to 1.
            lead = means[own[block], :width] - ends[:, block, None].astype(np.float32)
            lead = np.tanh(np.multiply(lead, slopes[own[block], :width], out=lead), out=lead)
            itself = np.flatnonzero(own_place[rows[block]] >= 0)
            lead[:, itself, own_place[rows[block[itself]]]] = -1
            # The number who are ahead varies too.
            spread = np.sqrt(np.maximum(width - np.einsum("srw,srw->sr", lead, lead), 0))
            ranges[:, block] = 1 + (width + np.einsum("srw->sr", lead) - _SIDES * spread) / 2
    ranges += [np.maximum(ordered.ahead(end**3, own) - RIVALS, 0) for end in ends]
    # Someone seen in n threads is in none of as many others with a chance of 2⁻ⁿ.
    ranges[1] = np.where(scores[rows] ** 2 < -np.log2(MISS) * variances[rows], np.inf, ranges[1])
    ranges = np.array([np.floor(ranges[0] + 0.25), np.ceil(ranges[1] - 0.25)])
    return ranges.clip(1, np.maximum(ordered.sizes[own], 1))
