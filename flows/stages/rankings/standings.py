"""From cells to the first places of each list, with their ranks."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from data_contracts.tables.rankings import LEADERS, Basis
from flows.stages.rankings.cells import Numbering
from flows.stages.rankings.lists import MEASURES, Listing
from flows.stages.rankings.ordering import Sorted
from flows.stages.rankings.uncertainty import rank_ranges

_PLACES = ("rank", "previous_rank", "rank_low", "rank_high")


def standings(
    cells: pl.DataFrame, numbering: Numbering, basis: Basis, listings: Iterable[Listing], depth: int
) -> pl.DataFrame:
    """LEADERS rows for the first `depth` places of every list, ties included, and for everyone who moved.

    `cells` have a `key`, a `variance` and those figures of LEADERS that the basis has.
    """
    lacking = (name for name in LEADERS.nullable if name not in cells and name not in _PLACES)
    cells = cells.with_columns(pl.lit(None, LEADERS.columns[name]).alias(name) for name in lacking)
    keys, scores, previous, variances = (
        cells[name].to_numpy() for name in ("key", "score", "previous_score", "variance")
    )
    lists = numbering.list_of(keys).astype(np.int32)
    now, is_kept = Sorted(scores, lists), cells["span"].is_not_null().to_numpy()
    for listing in listings:
        values = cells.select(MEASURES[listing]).to_series().to_numpy()
        is_kept = is_kept | (now if listing == "leaders" else Sorted(values, lists)).leads(
            values, lists, depth
        )
    rows = np.flatnonzero(is_kept)
    own, ranks = lists[rows], now.ranks(scores[rows], lists[rows])
    ranges = _around(ranks, rank_ranges(scores, variances, rows, lists, now))
    places = np.array([ranks, Sorted(previous, lists).ranks(previous[rows], own), *ranges], np.int32)
    found = cells[rows].with_columns(
        **{name: pl.Series(each).replace(0, None) for name, each in zip(_PLACES, places, strict=True)},
        **numbering.decoded(keys[rows]),
        basis=pl.lit(basis),
        ranked=now.sizes[own],
        average=np.bincount(lists, scores)[own] / np.maximum(now.sizes[own], 1),
    )
    # Keys are in order of name.
    order = np.lexsort([keys[rows], np.where(ranks > 0, ranks, len(keys) + 1), own])
    return found[order].select(pl.col(name).cast(dtype) for name, dtype in LEADERS.columns.items())


def _around(ranks: Int[np.ndarray, " row"], ranges: Float[np.ndarray, "2 row"]) -> Float[np.ndarray, "2 row"]:
    return np.array([np.minimum(ranges[0], ranks), np.maximum(ranges[1], ranks) * (ranks > 0)])


def places_of(
    scores: Float[np.ndarray, " cell"], variances: Float[np.ndarray, " cell"], rows: Int[np.ndarray, " row"]
) -> Float[np.ndarray, "4 row"]:
    """`rank`, `ranked`, `rank_low` and `rank_high` of some rows of one list, with 0 for none."""
    ordered, ranked = Sorted(scores), np.full(len(rows), np.count_nonzero(scores))
    ranks = ordered.ranks(scores[rows])
    return np.array([ranks, ranked, *_around(ranks, rank_ranges(scores, variances, rows, None, ordered))])
