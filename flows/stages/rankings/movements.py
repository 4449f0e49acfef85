"""Who has risen or fallen by more than the chance of which threads happened."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl
from jaxtyping import Float

from data_contracts.tables.ttim import SCORES
from data_contracts.threads import blocks
from flows.identity import is_among
from flows.stages.rankings.cells import Numbering, in_key_order, read_scores, run_starts, scored_cells, taken
from flows.stages.rankings.lists import SPANS
from flows.stages.rankings.register import Register
from flows.stages.ttim.columns import Columns
from flows.store.results import Scan

# A change counts from this many standard deviations. Many people are tested at once, so two would not do.
SURE = 3.0
# Nobody with less of a list than this, before and after, rises or falls.
LEAST_SHARE = 1e-3
# One thread that takes this part of its list, with this many acts, is news and not chance.
EVENT_SHARE, EVENT_ACTS = 0.1, 25.0
_BLOCK = 1 << 18


def find_movements(
    scan: Scan, weights: pl.DataFrame, starts: list[date], judged: int, restored: pl.Series | None = None
) -> pl.DataFrame:
    """The changes in the last `judged` of `starts`. The `restored` people get back what was discounted."""
    scores = scan(SCORES, starts)
    if restored is not None:
        regained = pl.col("discounted").fill_null(0) * is_among("user", restored)
        scores = scores.with_columns(pl.col("score") + regained)
    return movements_of(read_scores(scores, "score").collect(), weights, starts, judged)


def movements_of(
    rows: pl.DataFrame, weights: pl.DataFrame, starts: Sequence[date], judged: int
) -> pl.DataFrame:
    """From `read_scores`, of at least those who ever have LEAST_SHARE."""
    notable = rows.filter(pl.col("score") >= LEAST_SHARE)["user"].unique().sort()
    numbering = Numbering(starts, Register(notable), max(weights.select(pl.max("topic")).item() or 0, 0) + 1)
    sizes = numbering.weights(weights)
    moved = movements(scored_cells(rows, numbering, sizes), numbering, sizes, judged)
    return pl.DataFrame(numbering.decoded(moved.pop("key")) | moved)


def movements(
    cells: Columns, numbering: Numbering, weights: Float[np.ndarray, "step list"], judged: int
) -> Columns:
    """Who has risen or fallen by each of the last `judged` intervals, over the shortest span that shows it.

    The `gain` is the share of the last `span` intervals less `score_before`, that of as many before them.
    """
    score, weight = cells["score"].astype(np.float64), weights.take(numbering.list_of(cells["key"]))
    threads = score**2 / np.maximum(cells["score_variance"], 1e-60, dtype=np.float64)
    is_event = (threads < 2) & (score * weight >= EVENT_ACTS) & (score >= EVENT_SHARE)
    threads *= np.where(is_event, EVENT_ACTS, 1)
    step, cell = np.divmod(cells["key"], numbering.stride)
    # A change in fewer threads than this cannot be sure.
    can_move = np.bincount(cell, threads, numbering.stride) >= SURE**2
    can_move &= np.bincount(cell, score >= LEAST_SHARE, numbering.stride) > 0
    rows = {"key": cell, "step": step + 1, "amount": score * weight, "threads": threads}
    rows = in_key_order(taken(rows, can_move[cell] & (threads > 0)))
    movers, firsts = np.flatnonzero(can_move), np.append(run_starts(rows["key"]), len(rows["key"]))
    found = [np.zeros((5, 0))]
    for first, stop in blocks(len(movers), max(_BLOCK // len(weights), 1)):
        block = {name: values[firsts[first] : firsts[stop]] for name, values in rows.items()}
        sums = np.zeros((3, len(weights) + 1, stop - first))
        at = block["step"], np.searchsorted(movers[first:stop], block["key"])
        sums[0][at], sums[1][at] = block["amount"], block["amount"] ** 2 / block["threads"]
        sums[2, 1:] = weights[:, movers[first:stop] % numbering.lists]
        moved = _moved(sums.cumsum(axis=1), judged)
        moved[1] += first
        found.append(moved)
    ends, mover, span, gain, before = np.concatenate(found, axis=1)
    return {
        "key": (ends.astype(np.int64) - 1) * numbering.stride + movers[mover.astype(int)],
        "span": span.astype(np.int16),
        "gain": gain.astype(np.float32),
        "score_before": before.astype(np.float32),
    }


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
