"""Ranks a batch of intervals. What it needs of the others comes from a survey, so they have no order."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Int, UInt8

from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, Basis
from data_contracts.tables.topics import TOPICS
from data_contracts.tables.ttim import RECENT_WEIGHTS, SCORES
from flows.engine.step import Work
from flows.stages.curation import merging
from flows.stages.rankings.cells import (
    Numbering,
    read_evidence,
    read_scores,
    rows_of,
    scored_cells,
    taken,
    united,
)
from flows.stages.rankings.lists import HAS_EVIDENCE, Listing
from flows.stages.rankings.movements import LEAST_SHARE
from flows.stages.rankings.register import Register
from flows.stages.rankings.standings import standings
from flows.stages.rankings.totals import amounts_in
from flows.stages.rankings.weights import merged_weights
from flows.stages.ttim.columns import Columns
from flows.store.results import Scan


def merged_scan(work: Work[None]) -> Scan:
    """In the terms of the topics as the settings merge them."""
    if not work.given:
        return work.scan
    return merging(work.scan, work.given, work.read(TOPICS).height, work.read(RECENT_WEIGHTS))


class Survey(NamedTuple):
    """Who is in a batch, on which lists they have a score, and who has enough of one to rise or fall."""

    names: pl.Series  # once for each of their intervals
    is_scored: Bool[np.ndarray, "name list"]
    notable: pl.Series
    most_scores: int


def survey(work: Work[None], starts: list[date]) -> Survey:
    rows = merged_scan(work)(SCORES, starts).select("interval", "user", "topic", "score").collect()
    is_first = np.ones(rows.height, bool)
    is_first[1:] = (rows["user"][1:] != rows["user"][:-1]).to_numpy()
    names, is_above = rows["user"].filter(is_first), (rows["score"] > 0).to_numpy()
    is_scored = np.zeros((len(names), work.read(TOPICS).height + 1), bool)
    users = (np.cumsum(is_first) - 1)[is_above]
    is_scored[users, 0] = is_scored[users, rows["topic"].to_numpy()[is_above] - ALL_TOPICS] = True
    most = rows["interval"].rle().struct.field("len").to_numpy().max(initial=0)
    return Survey(names, is_scored, rows["user"].filter(rows["score"] >= LEAST_SHARE).unique(), int(most))


class Plan(NamedTuple):
    """What every batch is told. `moved` has the rows of `movements_of`."""

    people: Register
    suspects: Int[np.ndarray, " suspect"]
    moved: pl.DataFrame
    listings: Mapping[Basis, tuple[Listing, ...]]
    depth: int


class Batch(NamedTuple):
    """`was_scored` has a bit for each person and list, for the intervals before `starts`."""

    starts: list[date]
    was_scored: UInt8[np.ndarray, " byte"]


def is_listed(keys: Int[np.ndarray, " cell"], numbering: Numbering, plan: Plan) -> Bool[np.ndarray, " cell"]:
    if not len(plan.suspects):
        return np.ones(len(keys), bool)
    is_suspect = np.zeros(len(plan.people) + 1, bool)
    is_suspect[plan.suspects] = True
    return ~is_suspect[keys % numbering.stride // numbering.lists]


def rank_batch(plan: Plan, work: Work[None], part: Batch) -> tuple[pl.DataFrame, Columns]:
    """Its LEADERS, and its amounts for the totals."""
    scan, starts = merged_scan(work), part.starts
    before = [start for start in (*work.earlier(SCORES), *work.intervals) if start < starts[0]][-1:]
    numbering = Numbering(starts, plan.people, work.read(TOPICS).height)
    stored = merged_weights(work.read(RECENT_WEIGHTS), work.given)
    weights = numbering.weights(stored)
    shares = "score", "forecast"
    cells = scored_cells(read_scores(scan(SCORES, starts), *shares).collect(), numbering, weights, shares)
    cells |= read_evidence(scan, starts, numbering, cells["key"])

    names = {
        name.replace("forecast", "score").removeprefix("score_"): name for name in cells if "forecast" in name
    }
    view = {name: cells[name] for name in ("key", *EVIDENCE)} | {"previous_score": cells["score"]}
    view |= {name: cells.pop(source) for name, source in names.items()}
    listed = pl.DataFrame(view).filter(is_listed(view["key"], numbering, plan))
    forecasts = standings(listed, numbering, "forecast", plan.listings["forecast"], plan.depth)
    del view, listed

    cells = taken(cells, cells["score"] > 0)
    amounts = amounts_in(cells, numbering, weights, [start < work.intervals[-1] for start in starts])
    earlier = numbering._replace(starts=before)
    last = scored_cells(
        read_scores(scan(SCORES, before), "score").collect(), earlier, earlier.weights(stored)
    )
    listed = _with_past(cells, last, amounts, numbering, plan, part)
    del cells, last
    leaders = standings(listed, numbering, "interval", plan.listings["interval"], plan.depth)
    return pl.concat([leaders, forecasts]), amounts


def _with_past(
    cells: Columns, last: Columns, amounts: Columns, numbering: Numbering, plan: Plan, part: Batch
) -> pl.DataFrame:
    """Adds what came before, and the cells of those who have left or fallen. `last` precedes the batch."""
    keys, stride = cells["key"], numbering.stride
    cell, days = keys % stride, np.array(part.starts, "datetime64[D]").astype(np.int32)
    is_first = amounts["since"][rows_of(amounts["key"], cell)] == days[keys // stride]
    is_new = is_first & ~np.unpackbits(part.was_scored).view(bool)[cell]
    followed = np.searchsorted(keys, (len(days) - 1) * stride)
    previous = {
        "key": np.concatenate([last["key"], keys[:followed] + stride]),
        "previous_score": np.concatenate([last["score"], cells["score"][:followed]]),
    }
    moved = plan.moved.filter(pl.col("interval").is_in(part.starts))
    moves = {"key": numbering.keys(moved)} | {
        n: moved[n].to_numpy() for n in ("span", "gain", "score_before")
    }
    every = united(cells | {"is_new": is_new}, previous, moves)
    return (
        pl.DataFrame(every)
        .filter(is_listed(every["key"], numbering, plan))
        .rename({"score_variance": "variance", "score_focus": "focus"})
        .with_columns(pl.col("score", "focus") * HAS_EVIDENCE, span=pl.when(pl.col("span") > 0).then("span"))
    )
