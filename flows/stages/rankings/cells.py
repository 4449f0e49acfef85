"""A cell is one person on one topic in one interval: its scores, and the evidence behind them.

Each person also has a cell on ALL_TOPICS, for all their topics together.
"""

from datetime import date

import numpy as np
import polars as pl

from data_contracts.tables.adjacency import LIKES
from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, TOTALS
from data_contracts.tables.topics import ACTIVITY, POST_TOPICS, TOPIC_EDGES
from data_contracts.tables.ttim import SCORES, THREADS
from data_contracts.vectors import sum_rows, to_matrix
from flows.identity import is_among
from flows.stages.rankings.lists import IS_ENGAGEMENT, summed
from flows.stages.rankings.uncertainty import LEAST_SHARE, movements
from flows.stages.rankings.weights import pooled_weights, with_sums
from flows.store.results import Scan

_OWNER = ["interval", "user"]
CELL = [*_OWNER, "topic"]


def scored_cells(
    scores: pl.LazyFrame, weights: pl.DataFrame, restored: pl.Series | None = None
) -> pl.DataFrame:
    """Rows of SCORES as cells, with variances. The `restored` people get back what was discounted."""
    if restored is not None:
        regained = pl.col("discounted").fill_null(0) * is_among("user", restored)
        scores = scores.with_columns(pl.col("score", "forecast") + regained)
    rows = scores.select(*CELL, "score", "forecast", pl.col(THREADS).fill_null(1)).collect()
    threads = {"threads": pl.max("all_threads"), "forecast_threads": pl.max("forecast_threads")}
    return with_sums(rows, weights, "score", "forecast", **threads).select(
        pl.exclude(THREADS),
        variance=pl.col("score") ** 2 / pl.col("threads"),
        forecast_variance=pl.col("forecast") ** 2 / pl.col("forecast_threads"),
    )


def read_cells(
    scan: Scan, starts: list[date], topics: int, weights: pl.DataFrame, restored: pl.Series | None = None
) -> pl.DataFrame:
    """The cells of `starts`, with their evidence."""
    cells = scored_cells(scan(SCORES, starts), weights, restored)
    return cells.with_columns(**evidence_of(scan, starts, cells, topics))


def find_movements(
    scan: Scan, weights: pl.DataFrame, starts: list[date], judged: int, restored: pl.Series | None = None
) -> pl.DataFrame:
    """The changes beyond noise in the last `judged` of `starts`."""
    scores = scan(SCORES, starts)
    is_large = pl.sum_horizontal("score", "discounted") >= LEAST_SHARE
    notable = scores.filter(is_large).select("user").unique().collect()["user"]
    cells = scored_cells(scores.filter(is_among("user", notable)), weights, restored)
    return movements(cells, weights, starts, judged)


def with_past(
    cells: pl.DataFrame,
    earlier: pl.DataFrame,
    after: dict[date, date],
    totals: pl.DataFrame,
    moved: pl.DataFrame,
) -> pl.DataFrame:
    """Adds what came before, and the cells of those who have left or fallen.

    `after` leads from the intervals of the `earlier` cells to those of `cells`.
    """
    previous = earlier.filter(pl.col("interval").is_in(list(after))).select(
        pl.col("interval").replace(after), "user", "topic", previous_score="score"
    )
    return (
        cells.join(previous, on=CELL, how="full", coalesce=True)
        .join(moved, on=CELL, how="full", coalesce=True)
        .join(totals.select("user", "topic", "since"), on=["user", "topic"], how="left")
        .with_columns(pl.col(pl.Float32).fill_null(0), is_new=pl.col("since") == pl.col("interval"))
    )


def evidence_of(scan: Scan, starts: list[date], scores: pl.DataFrame, topics: int) -> dict[str, np.ndarray]:
    """Each kind of EVIDENCE, for some cells. Each one's owner has a cell on ALL_TOPICS among them."""
    owners = scores.filter(topic=ALL_TOPICS).select(_OWNER).with_row_index("owner")
    owner = scores.join(owners, on=_OWNER, how="left", maintain_order="left")["owner"].to_numpy()
    liked = scan(LIKES, starts).filter(pl.col("likes") > 0).collect()
    sources = {
        "posts": scan(ACTIVITY, starts).select(*_OWNER, vector="posts", times=1),
        "responses": scan(TOPIC_EDGES, starts)
        .filter(IS_ENGAGEMENT)
        .select("interval", user="influencer", vector="weights", times=1),
        "likes": liked.lazy()
        .join(scan(POST_TOPICS, liked["interval"].unique()), on="post_id", maintain_order="left")
        .select("interval", user="author", vector="shares", times="likes"),
    }
    evidence = {}
    for name, source in sources.items():
        rows = source.join(owners.lazy(), on=_OWNER, maintain_order="left").drop(_OWNER).collect()
        vectors, times = to_matrix(rows["vector"], topics), rows["times"].cast(pl.Float32).to_numpy()
        sums = sum_rows(vectors * times[:, None], rows["owner"].to_numpy().astype(np.intp), owners.height)
        # ALL_TOPICS reaches the last column.
        evidence[name] = np.column_stack([sums, sum(sums.T)])[owner, scores["topic"].to_numpy()]
    return evidence


def pooled(cells: pl.DataFrame, weights: pl.DataFrame, totals: pl.DataFrame | None = None) -> pl.DataFrame:
    """TOTALS over the intervals of `weights`, from the latest ones' `cells` and the others' `totals`."""
    latest, weight = weights["interval"].max(), pl.col("weight").cast(pl.Float64)
    later = cells.filter(pl.col("score") > 0).with_columns(
        since="interval", is_past=pl.col("interval") < latest
    )
    earlier = (TOTALS.empty() if totals is None else totals).with_columns(is_past=True)
    amount = pl.col("score") * weight
    return (
        pl.concat([part.select(earlier.drop("previous_score").columns) for part in (earlier, later)])
        .group_by("user", "topic")
        .agg(
            summed(*EVIDENCE),
            pl.min("since"),
            score=amount.sum(),
            previous_score=(amount * pl.col("is_past")).sum(),
            variance=(pl.col("variance") * weight**2).sum(),
        )
        .join(pooled_weights(weights), on="topic")
        .join(pooled_weights(weights.filter(pl.col("interval") < latest), "before"), on="topic", how="left")
        .with_columns(
            pl.col("score") / weight,
            (pl.col("previous_score") / pl.col("before")).fill_null(0),
            pl.col("variance") / weight**2,
        )
        .select(pl.col(name).cast(dtype) for name, dtype in TOTALS.columns.items())
    )
