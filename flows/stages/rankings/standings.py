"""Ranks cells without sorting them: only the rows that are kept get a rank."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, LEADERS, Basis
from flows.stages.rankings.lists import MEASURES

_FIGURES = ("score", "previous_score", *EVIDENCE)
_PLACES = ("rank", "previous_rank", "ranked", "average")


def standings(cells: pl.DataFrame, bases: Sequence[Basis], depth: int) -> pl.DataFrame:
    """LEADERS rows for the first `depth` places of every list, ties included."""
    lists = cells.with_row_index().group_by("interval", "topic").agg("index")["index"]
    groups = [rows.to_numpy() for rows in lists]
    wholes = cells.filter(topic=ALL_TOPICS).select(
        "interval", "user", pl.col("^(score|forecast)$").name.prefix("whole_")
    )
    cells = cells.join(wholes, on=["interval", "user"], how="left", maintain_order="left")
    parts = [LEADERS.empty()]
    for basis in bases if groups else ():
        view = cells
        if basis == "forecast":
            view = view.with_columns(score="forecast", previous_score="score", whole_score="whole_forecast")
        view = view.with_columns(focus=(pl.col("score") / pl.col("whole_score")).fill_nan(0))
        parts.append(LEADERS.conform(_kept(view, groups, depth).with_columns(basis=pl.lit(basis))))
    return pl.concat(parts).sort("basis", "interval", "topic", "rank", "user", nulls_last=True)


def _kept(view: pl.DataFrame, groups: list[np.ndarray], depth: int) -> pl.DataFrame:
    measures = [column.to_numpy() for column in view.select(**{str(name): m for name, m in MEASURES.items()})]
    scores, previous = view["score"].to_numpy(), view["previous_score"].to_numpy()
    kept, places = [], []
    for rows in groups:
        is_kept = np.logical_or.reduce([_leads(measure[rows], depth) for measure in measures])
        now, chosen = np.sort(scores[rows]), rows[is_kept]
        ranked = np.count_nonzero(now)
        columns = _ranks(scores[chosen], now), _ranks(previous[chosen], np.sort(previous[rows]))
        kept.append(chosen)
        places.append(np.broadcast_arrays(*columns, ranked, now.sum(dtype=np.float64) / max(ranked, 1)))
    found = pl.DataFrame(dict(zip(_PLACES, np.concatenate(places, axis=1), strict=True)))
    found = found.with_columns(pl.col("rank", "previous_rank").replace(0, None))
    return view[np.concatenate(kept)].select("interval", "user", "topic", "focus", *_FIGURES).hstack(found)


def _leads(values: Float[np.ndarray, " cell"], depth: int) -> Bool[np.ndarray, " cell"]:
    positive = values[values > 0]
    return values >= np.partition(positive, -depth)[-depth] if len(positive) > depth else values > 0


def _ranks(
    values: Float[np.ndarray, " kept"], ascending: Float[np.ndarray, " cell"]
) -> Int[np.ndarray, " kept"]:
    """0 for a value of 0."""
    return (len(ascending) + 1 - np.searchsorted(ascending, values, "right")) * (values > 0)
