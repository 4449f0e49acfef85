"""From cells to the first places of each list, with their ranks."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, LEADERS, MOVEMENT, Basis
from flows.identity import is_among
from flows.stages.rankings.cells import CELL
from flows.stages.rankings.lists import HAS_EVIDENCE, MEASURES
from flows.stages.rankings.uncertainty import rank_ranges

_FIGURES = ("score", "previous_score", *EVIDENCE, "focus", "is_new", *MOVEMENT)
_PLACES = ("rank", "previous_rank", "ranked", "average", "rank_low", "rank_high")


def standings(
    cells: pl.DataFrame, bases: Sequence[Basis], depth: int, among: pl.Series | None = None
) -> pl.DataFrame:
    """LEADERS rows for the first `depth` places of every list, ties included, or of those `among` on it.

    The cells are not sorted: only the rows that are kept get a rank.
    """
    lists = cells.with_row_index().group_by("interval", "topic").agg("index")["index"]
    groups = [rows.to_numpy() for rows in lists]
    weight = pl.col("weight").fill_null(1)
    wholes = cells.filter(topic=ALL_TOPICS).select(
        "interval", "user", (pl.col("^(score|forecast)$") * weight).name.prefix("whole_")
    )
    cells = cells.join(wholes, on=["interval", "user"], how="left", maintain_order="left")
    timeless = {name: pl.lit(None, LEADERS.columns[name]) for name in ("is_new", *MOVEMENT)}
    views = {
        "interval": {"score": pl.col("score") * HAS_EVIDENCE},
        "range": timeless,
        "forecast": timeless
        | {"previous_score": pl.col("score")}
        | {name: pl.col(name.replace("score", "forecast")) for name in ("score", "whole_score")}
        | {"variance": pl.col("forecast_variance")},
    }
    parts = [LEADERS.empty()]
    for basis in bases if groups else ():
        view = cells.with_columns(**views[basis]).with_columns(
            pl.col("variance").fill_null(pl.col("score") ** 2),
            focus=(pl.col("score") * weight / pl.col("whole_score")).fill_nan(0),
            is_wanted=True if among is None else is_among("user", among),
        )
        parts.append(LEADERS.conform(_kept(view, groups, depth).with_columns(basis=pl.lit(basis))))
    return pl.concat(parts).sort("basis", "interval", "topic", "rank", "user", nulls_last=True)


def _kept(view: pl.DataFrame, groups: list[np.ndarray], depth: int) -> pl.DataFrame:
    wanted = {str(name): measure * pl.col("is_wanted") for name, measure in MEASURES.items()}
    measures = [column.to_numpy() for column in view.select(**wanted)]
    has_moved = (view["span"].is_not_null() & view["is_wanted"]).to_numpy()
    scores, previous, variances = (view[name].to_numpy() for name in ("score", "previous_score", "variance"))
    kept, places = [], []
    for rows in groups:
        is_kept = np.logical_or.reduce([has_moved[rows], *(_leads(each[rows], depth) for each in measures)])
        kept.append(chosen := rows[is_kept])
        ranks, ranked, *ranges = places_of(scores[rows], variances[rows], np.flatnonzero(is_kept))
        before, average = ranks_among(previous[chosen], previous[rows]), scores[rows].sum(dtype=np.float64)
        places.append([ranks, before, ranked, average / ranked.clip(1), *ranges])
    found = pl.DataFrame(dict(zip(_PLACES, np.concatenate(places, axis=1), strict=True)))
    found = found.with_columns(pl.exclude("ranked", "average").replace(0, None))
    return view[np.concatenate(kept)].select(*CELL, *_FIGURES).hstack(found)


def _leads(values: Float[np.ndarray, " cell"], depth: int) -> Bool[np.ndarray, " cell"]:
    positive = values[values > 0]
    return values >= np.partition(positive, -depth)[-depth] if len(positive) > depth else values > 0


def ranks_among(
    values: Float[np.ndarray, " row"], scores: Float[np.ndarray, " cell"]
) -> Int[np.ndarray, " row"]:
    """Equal values share a rank, and a value of 0 has the rank 0."""
    rivals = np.sort(scores[scores > values[values > 0].min(initial=np.inf)])
    return (len(rivals) + 1 - np.searchsorted(rivals, values, "right")) * (values > 0)


def places_of(
    scores: Float[np.ndarray, " cell"], variances: Float[np.ndarray, " cell"], rows: Int[np.ndarray, " row"]
) -> Float[np.ndarray, "4 row"]:
    """`rank`, `ranked`, `rank_low` and `rank_high` of some rows of one list, with 0 for none."""
    ranks, (low, high) = ranks_among(scores[rows], scores), rank_ranges(scores, variances, rows)
    ranked = np.full(len(rows), np.count_nonzero(scores))
    return np.array([ranks, ranked, np.minimum(low, ranks), np.maximum(high, ranks) * (ranks > 0)])
