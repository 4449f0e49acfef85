"""TOTALS, added up a batch of intervals at a time. Until the end, its shares are held as amounts of acts."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from jaxtyping import Float

from data_contracts.tables.rankings import EVIDENCE
from flows.stages.rankings.cells import Numbering, in_key_order, rows_of, run_starts, taken
from flows.stages.ttim.columns import Columns

_SUMS = ("score", "previous_score", "variance", *EVIDENCE)


def amounts_in(
    cells: Columns, numbering: Numbering, weights: Float[np.ndarray, "step list"], is_past: Sequence[bool]
) -> Columns:
    """The sums of some scored cells over their intervals. `is_past` is false for the range's latest."""
    keys = cells["key"]
    step, weight = keys // numbering.stride, weights.take(numbering.list_of(keys))
    amounts = cells["score"] * weight
    parts = {
        "key": keys % numbering.stride,
        "since": np.array(numbering.starts, "datetime64[D]").astype(np.int32)[step],
        "score": amounts,
        "previous_score": amounts * np.array(is_past)[step],
        "variance": cells["score_variance"] * weight**2,
        **{name: cells[name] for name in EVIDENCE},
    }
    parts = in_key_order(parts)
    firsts = run_starts(parts["key"])
    sums = {
        name: np.add.reduceat(parts.pop(name), firsts, dtype=np.float64).astype(np.float32) for name in _SUMS
    }
    return taken(parts, firsts) | sums


def amounts_of(totals: pl.DataFrame, numbering: Numbering) -> Columns:
    """Those of an earlier fit, all of whose intervals are now past."""
    weight = pl.col("weight")
    columns = totals.select(
        pl.col("since").to_physical(),
        *EVIDENCE,
        score=pl.col("score") * weight,
        previous_score=pl.col("score") * weight,
        variance=pl.col("variance") * weight**2,
    )
    return in_key_order({"key": numbering.keys(totals)} | {each.name: each.to_numpy() for each in columns})


def add(amounts: Columns, later: Columns) -> None:
    """In place, a column at a time: the totals can be the largest thing in memory."""
    rows = rows_of(amounts["key"], later["key"])
    is_new = rows < 0
    at, rows = np.searchsorted(amounts["key"], later["key"][is_new]), rows[~is_new]
    is_old = np.ones(len(amounts["key"]) + len(at), bool)
    is_old[at + np.arange(len(at))] = False
    old, new = np.flatnonzero(is_old), np.flatnonzero(~is_old)
    for name, values in later.items():
        sums = np.empty(len(is_old), values.dtype)
        sums[old], sums[new] = amounts[name], values[is_new]
        if name in _SUMS:
            sums[old[rows]] += values[~is_new]
        amounts[name] = sums


def as_shares(amounts: Columns, weights: Float[np.ndarray, "step list"]) -> Columns:
    """In place, with each list's `weight`. The `weights` are those of every interval so far."""
    place = amounts["key"] % weights.shape[1]
    whole, before = (
        each.sum(axis=0, dtype=np.float64).astype(np.float32) for each in (weights, weights[:-1])
    )
    amounts["weight"] = whole[place]
    amounts["score"] = amounts["score"] / amounts["weight"]
    amounts["previous_score"] = amounts["previous_score"] / np.where(before > 0, before, np.inf)[place]
    amounts["variance"] = amounts["variance"] / amounts["weight"] ** 2
    return amounts


def focus_of(totals: Columns, lists: int) -> Float[np.ndarray, " cell"]:
    """Everyone's first cell is on ALL_TOPICS."""
    amounts, is_whole = totals["score"] * totals["weight"], totals["key"] % lists == 0
    return amounts / np.maximum(amounts[is_whole], 1e-30)[np.cumsum(is_whole, dtype=np.int32) - 1]
