"""What is beyond the chance of which threads happened: the range of a rank, and real changes."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from data_contracts.threads import blocks
from flows.stages.rankings.lists import SPANS

# The chance of a miss on each side of a range, and its normal quantile.
MISS, QUANTILE = 0.05, 1.645
# Those further down a list are taken to stay where they are.
RIVALS = 300
# A change counts from this many standard deviations. Many people are tested at once, so two would not do.
SURE = 3.0
# Nobody with less of a list than this, before and after, rises or falls.
LEAST_SHARE = 1e-3
# One thread that takes this part of its list, with this many acts, is news and not chance.
EVENT_SHARE, EVENT_ACTS = 0.1, 25.0
_BLOCK = 1 << 21
_SIDES = np.array([[1], [-1]])


def rank_ranges(
    scores: Float[np.ndarray, " cell"], variances: Float[np.ndarray, " cell"], rows: Int[np.ndarray, " row"]
) -> Float[np.ndarray, "2 row"]:
    """The best and worst rank that `rows` of one list could have among as many other threads.

    Both samples are noisy, so the variance doubles. A score is taken to be gamma distributed, which makes
    its cube root nearly normal (Wilson and Hilferty).
    """
    # Sorting values is many times quicker than sorting their places.
    ascending = np.sort(scores[scores > 0])
    near = np.flatnonzero(scores >= ascending[-RIVALS:].min(initial=np.inf))
    rivals, others = near[np.argsort(-scores[near], kind="stable")[:RIVALS]], ascending[:-RIVALS]

    def cube_roots(cells: Int[np.ndarray, " some"]) -> tuple[np.ndarray, np.ndarray]:
        score = scores[cells].astype(np.float64)
        spread = 2 * variances[cells] / np.maximum(9 * score**2, 1e-60)
        return np.cbrt(score) * (1 - spread), np.cbrt(score) * np.sqrt(spread) + 1e-12

    (mean, deviation), ranges = cube_roots(rivals), np.empty((2, len(rows)))
    for first, stop in blocks(len(rows), _BLOCK // RIVALS):
        own, own_deviation = cube_roots(rows[first:stop])
        ends = own + QUANTILE * _SIDES * own_deviation
        # The logistic curve stands in for the normal distribution's.
        is_ahead = 0.5 + 0.5 * np.tanh(0.85 * (mean - ends[..., None]) / deviation)
        is_ahead *= rivals != rows[first:stop, None]
        # The number who are ahead varies too.
        ahead = is_ahead.sum(axis=-1) - _SIDES * np.sqrt((is_ahead * (1 - is_ahead)).sum(axis=-1))
        ranges[:, first:stop] = 1 + ahead + len(others) - np.searchsorted(others, ends**3, "right")
    # Someone seen in n threads is in none of as many others with a chance of 2⁻ⁿ.
    ranges[1, scores[rows] ** 2 < -np.log2(MISS) * variances[rows]] = len(ascending)
    return np.array([np.floor(ranges[0] + 0.25), np.ceil(ranges[1] - 0.25)]).clip(1, max(len(ascending), 1))


def movements(
    cells: pl.DataFrame, weights: pl.DataFrame, starts: Sequence[date], judged: int
) -> pl.DataFrame:
    """Who has risen or fallen by each of the last `judged` of `starts`, over the shortest span that shows it.

    `cells` have `score`, `variance` and `weight`. The `gain` is the share of the last `span` intervals less
    `score_before`, that of as many before them.
    """
    step = pl.col("interval").replace_strict(starts, range(1, len(starts) + 1), return_dtype=pl.Int32)
    weight, threads = pl.col("weight").cast(pl.Float64), pl.col("score") ** 2 / pl.col("variance")
    is_event = (threads < 2) & (pl.col("score") >= (EVENT_ACTS / weight).clip(EVENT_SHARE))
    cells = cells.with_columns(variance=pl.col("variance") / pl.when(is_event).then(EVENT_ACTS).otherwise(1))
    # A change in fewer threads than this cannot be sure.
    cells = cells.filter(threads.fill_nan(0).sum().over("user", "topic") >= SURE**2).sort("topic", "user")
    cells = cells.select(
        "user",
        "topic",
        step=step,
        cell=pl.struct("topic", "user").rle_id(),
        amount=pl.col("score") * weight,
        variance=pl.col("variance") * weight**2,
    )
    owners = cells.unique("cell", maintain_order=True).select("user", "topic")
    weights = weights.filter(pl.col("interval").is_in(starts)).select("topic", "weight", step=step)
    # ALL_TOPICS reaches the last column.
    sizes = np.zeros((len(starts) + 1, weights.select(pl.max("topic")).item() + 2))
    sizes[weights["step"].to_numpy(), weights["topic"].to_numpy()] = weights["weight"].to_numpy()
    found = [np.zeros((5, 0))]
    for first, stop in blocks(owners.height, max(_BLOCK // len(sizes), 1)):
        block = cells.filter(pl.col("cell").is_between(first, stop, "left"))
        sums = np.zeros((3, len(sizes), stop - first))
        at = block["step"].to_numpy(), block["cell"].to_numpy() - first
        sums[0][at], sums[1][at] = block["amount"].to_numpy(), block["variance"].to_numpy()
        sums[2] = sizes[:, owners["topic"][first:stop].to_numpy()]
        moved = _moved(sums.cumsum(axis=1), judged)
        moved[1] += first
        found.append(moved)
    ends, cell, span, gain, before = np.concatenate(found, axis=1)
    return owners[cell.astype(int)].with_columns(
        interval=pl.Series(starts, dtype=pl.Date).gather(ends.astype(int) - 1),
        span=span.astype(np.int16),
        gain=gain.astype(np.float32),
        score_before=before.astype(np.float32),
    )


def _moved(totals: Float[np.ndarray, "3 step cell"], judged: int) -> Float[np.ndarray, "5 move"]:
    """From running totals of amounts, their variances and the lists' weights."""
    ends = np.arange(totals.shape[1] - judged, totals.shape[1])
    is_open, found = np.ones((judged, totals.shape[2]), bool), []
    for span in SPANS:
        middle, first = (totals[:, np.maximum(ends - back, 0)] for back in (span, 2 * span))
        (now, noise, size), (then, old_noise, old_size) = totals[:, ends] - middle, middle - first
        # If nothing had changed, each thread would fall in the later span with this chance.
        chance = size / np.maximum(size + old_size, 1e-9)
        dealt = (noise + old_noise) * chance * (1 - chance)
        variance = np.maximum(dealt, noise * (1 - chance) ** 2 + old_noise * chance**2)
        after, before = now / np.maximum(size, 1e-9), then / np.maximum(old_size, 1e-9)
        is_sure = (now - chance * (now + then)) ** 2 > SURE**2 * variance + 1e-9
        is_sure &= is_open & (np.minimum(size, old_size) > 1e-3) & (np.maximum(after, before) >= LEAST_SHARE)
        is_open &= ~is_sure
        end, cell = np.nonzero(is_sure)
        found.append([ends[end], cell, np.full(len(cell), span), (after - before)[is_sure], before[is_sure]])
    return np.concatenate(found, axis=1)
