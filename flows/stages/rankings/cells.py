"""A cell is one person on one topic in one interval: its scores, and the evidence behind them.

Each person also has a cell on ALL_TOPICS, with their sums.
"""

from collections.abc import Sequence
from datetime import date
from itertools import pairwise

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from data_contracts.tables.adjacency import LIKES
from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, LEADERS, TOTALS, Basis
from data_contracts.tables.topics import ACTIVITY, POST_TOPICS, TOPIC_EDGES
from data_contracts.tables.ttim import SCORES
from data_contracts.vectors import sum_rows, to_matrix
from flows.stages.rankings.lists import IS_ENGAGEMENT, MEASURES, summed
from flows.store.results import Scan

_OWNER = ["interval", "user"]
_FIGURES = ("score", "previous_score", *EVIDENCE)
_PLACES = ("rank", "previous_rank", "ranked", "average")


def read_cells(scan: Scan, readable: list[date], starts: list[date], topics: int) -> pl.DataFrame:
    """The cells of `starts`, and those vacated since the `readable` interval before each."""
    scores = _with_sums(scan(SCORES, starts), "score", "forecast")
    scores = scores.with_columns(**_evidence(scan, starts, scores, topics))
    after = {earlier: start for earlier, start in pairwise(readable) if start in starts}
    previous = _with_sums(scan(SCORES, after), "score").select(
        pl.col("interval").replace(after), "user", "topic", previous_score="score"
    )
    return scores.join(previous, on=[*_OWNER, "topic"], how="full", coalesce=True).fill_null(0)


def _with_sums(scores: pl.LazyFrame, *figures: str) -> pl.DataFrame:
    cells = scores.select(*_OWNER, "topic", *figures).collect()
    sums = cells.group_by(_OWNER).agg(pl.lit(ALL_TOPICS, pl.Int16).alias("topic"), summed(*figures))
    return pl.concat([cells, sums])


def _evidence(scan: Scan, starts: list[date], scores: pl.DataFrame, topics: int) -> dict[str, np.ndarray]:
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


def add_to_totals(totals: pl.DataFrame, cells: pl.DataFrame, latest: date) -> pl.DataFrame:
    score, interval = pl.col("score"), pl.col("interval")
    later = cells.filter(score > 0).with_columns(previous_score=score * (interval < latest))
    return (
        pl.concat([totals.with_columns(previous_score=score), later.select(TOTALS.schema.names())])
        .group_by("user", "topic")
        .agg(summed("score", "previous_score", *EVIDENCE))
    )


def standings(cells: pl.DataFrame, bases: Sequence[Basis], depth: int) -> pl.DataFrame:
    """LEADERS rows for the first `depth` places of every list, ties included.

    The cells are not sorted: only the rows that are kept get a rank.
    """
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
