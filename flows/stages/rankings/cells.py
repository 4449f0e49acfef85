"""A cell is one person on one topic in one interval: its scores, and the evidence behind them.

Each person also has a cell on ALL_TOPICS, for all their topics together. Cells are held as NumPy columns in
order of a `key`, so that they are joined by searching and summed by runs.
"""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int, Integer

from data_contracts.tables.adjacency import LIKES
from data_contracts.tables.rankings import ALL_TOPICS
from data_contracts.tables.topics import ACTIVITY, POST_TOPICS, TOPIC_EDGES
from data_contracts.tables.ttim import SHARES
from data_contracts.vectors import to_matrix
from flows.stages.rankings.lists import IS_ENGAGEMENT
from flows.stages.rankings.register import Register
from flows.stages.ttim.columns import Columns
from flows.store.results import Scan

Keys = Int[np.ndarray, " cell"]
# The threads behind each share: on a topic, and on all.
_THREADS = {"score": ("threads", "all_threads"), "forecast": ("forecast_threads", "forecast_threads")}
# A table of every key is quicker than searching, if there are at most so many for each that is wanted.
_DENSE = 8


class Numbering(NamedTuple):
    """A key counts through the `starts`, the `people` in each, and then ALL_TOPICS and the topics."""

    starts: Sequence[date]
    people: Register
    topics: int

    @property
    def lists(self) -> int:
        return self.topics + 1

    @property
    def stride(self) -> int:
        """The keys of one interval."""
        return max(len(self.people), 1) * self.lists

    def steps(self, intervals: pl.Series) -> Keys:
        return np.searchsorted(
            np.array(self.starts, "datetime64[D]").astype(np.int32), intervals.to_physical()
        )

    def keys(self, rows: pl.DataFrame) -> Keys:
        """Below 0 for an unknown `user`. Without `interval` it is the first, and without `topic` all."""
        users = self.people.numbers(rows["user"]).astype(np.int64)
        keys = users * self.lists + (rows["topic"].to_numpy() - ALL_TOPICS if "topic" in rows else 0)
        if "interval" in rows and len(self.starts) > 1:
            keys += self.steps(rows["interval"]) * self.stride * (users >= 0)
        return keys

    def list_of(self, keys: Keys) -> Keys:
        """Each one's place in `weights`."""
        own = keys - keys // self.lists * self.lists  # NumPy divides five times as fast as it takes `%`
        return own if len(self.starts) == 1 else keys // self.stride * self.lists + own

    def weights(self, rows: pl.DataFrame) -> Float[np.ndarray, "step list"]:
        """From LIST_WEIGHTS."""
        rows = rows.filter(pl.col("interval").is_in(self.starts))
        weights = np.zeros((len(self.starts), self.lists), np.float32)
        weights[self.steps(rows["interval"]), rows["topic"].to_numpy() - ALL_TOPICS] = rows["weight"]
        return weights

    def parts(self, keys: Keys) -> tuple[Int[np.ndarray, " cell"], ...]:
        """Each one's topic, step and person."""
        owners, steps = keys // self.lists, (keys // self.stride).astype(np.int32)
        topics = (keys - owners * self.lists).astype(np.int16) + ALL_TOPICS
        return topics, steps, (owners - steps * np.int64(len(self.people))).astype(np.int32)

    def decoded(self, keys: Keys) -> dict[str, pl.Series]:
        topics, steps, people = self.parts(keys)
        return {
            "interval": pl.Series(self.starts, dtype=pl.Date).gather(steps),
            "user": self.people.names.gather(people),
            "topic": pl.Series(topics),
        }


def taken(columns: Columns, rows: np.ndarray) -> Columns:
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows
    return {name: values.take(rows) for name, values in columns.items()}


def in_key_order(columns: Columns) -> Columns:
    keys = columns["key"]
    return taken(columns, np.argsort(keys, kind="stable")) if (keys[1:] < keys[:-1]).any() else columns


def run_starts(ascending: Integer[np.ndarray, " row"]) -> Int[np.ndarray, " run"]:
    return np.flatnonzero(np.diff(ascending, prepend=-1))


def rows_of(keys: Keys, wanted: Int[np.ndarray, " wanted"]) -> Int[np.ndarray, " wanted"]:
    """Or -1."""
    if len(keys) and keys[-1] < _DENSE * len(wanted):
        rows = np.full(keys[-1] + 3, -1, np.int32)
        rows[keys + 1] = np.arange(len(keys), dtype=np.int32)
        return rows.take(wanted + 1, mode="clip")
    at = np.searchsorted(keys, wanted)
    return np.where(keys.take(at, mode="clip") == wanted, at, -1) if len(keys) else at - 1


def united(*parts: Columns) -> Columns:
    """The cells of any part, with the columns of all. What a part lacks is 0."""
    every = np.concatenate([part["key"] for part in parts])
    order, places = np.argsort(every, kind="stable"), np.empty(len(every), np.intp)
    is_first = np.diff(every := every[order], prepend=-1) > 0
    places[order] = np.cumsum(is_first) - 1
    columns, first = {"key": every[is_first]}, 0
    for part in parts:
        own, first = places[first : first + len(part["key"])], first + len(part["key"])
        for name in [name for name in part if name != "key"]:
            columns[name] = np.zeros(len(columns["key"]), part[name].dtype)
            columns[name][own] = part[name]
    return columns


def read_scores(scores: pl.LazyFrame, *shares: str) -> pl.LazyFrame:
    """The rows and columns of SCORES that `scored_cells` needs for these `shares`."""
    threads = pl.col(sorted({name for share in shares for name in _THREADS.get(share, ())})).fill_null(1)
    return scores.filter(pl.any_horizontal(pl.col(shares) > 0)).select(
        "interval", "user", "topic", pl.col(shares).fill_null(0), threads
    )


def scored_cells(
    rows: pl.DataFrame,
    numbering: Numbering,
    weights: Float[np.ndarray, "step list"],
    focused: Sequence[str] = (),
) -> Columns:
    """The SHARES in the `rows`, those with threads behind them with their `_variance`.

    The `focused` also have their `_focus`, the topic's part of it.
    """
    figures = {column.name: column.to_numpy() for column in rows if column.dtype == pl.Float32}
    own = {"key": numbering.keys(rows), **figures}
    own = in_key_order(taken(own, own["key"] >= 0) if (own["key"] < 0).any() else own)
    count = len(own["key"])
    firsts = run_starts(own["key"] // numbering.lists)
    owner = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=count))
    wholes = own["key"][firsts] // numbering.lists * numbering.lists
    at_parts, at_wholes = np.arange(count) + owner + 1, firsts + np.arange(len(firsts))

    def together(of_parts: np.ndarray, of_wholes: np.ndarray | int) -> np.ndarray:
        values = np.empty(count + len(firsts), of_parts.dtype)
        values[at_parts], values[at_wholes] = of_parts, of_wholes
        return values

    cells = {"key": together(own["key"], wholes)}
    weight, all_weight = (weights.take(numbering.list_of(keys)) for keys in (own["key"], wholes))
    for share in [name for name in SHARES if name in figures]:
        amounts = own[share].astype(np.float64) * weight
        sums = np.add.reduceat(amounts, firsts)
        cells[share] = together(own[share], sums / all_weight)
        if share in _THREADS:
            threads, all_threads = _THREADS[share]
            noise = together(own[threads], np.maximum.reduceat(own[all_threads], firsts))
            cells[f"{share}_variance"] = cells[share] ** 2 / noise
        if share in focused:
            focus = amounts / np.maximum(sums, 1e-300)[owner]
            cells[f"{share}_focus"] = together(focus.astype(np.float32), 1)
    return cells


def read_evidence(scan: Scan, starts: Sequence[date], numbering: Numbering, keys: Keys) -> Columns:
    """Each kind of EVIDENCE, for cells in order of key."""
    liked = scan(LIKES, starts).filter(pl.col("likes") > 0).collect()
    sources = {
        "posts": scan(ACTIVITY, starts).select("interval", "user", vector="posts"),
        "responses": scan(TOPIC_EDGES, starts)
        .filter(IS_ENGAGEMENT)
        .select("interval", user="influencer", vector="weights"),
        "likes": liked.lazy()
        .join(scan(POST_TOPICS, liked["interval"].unique().sort()), on="post_id", maintain_order="left")
        .select("interval", user="author", vector="shares", times=pl.col("likes").cast(pl.Float32)),
    }
    of_owner = keys // numbering.lists
    is_first = np.diff(of_owner, prepend=-1) > 0
    owners, evidence = of_owner[is_first], {}
    places = (keys - of_owner * numbering.lists) * (len(owners) + 1) + np.cumsum(is_first)
    for name, query in sources.items():
        rows = query.collect()
        vectors = to_matrix(rows["vector"], numbering.topics)
        vectors = vectors * rows["times"].to_numpy()[:, None] if "times" in rows else vectors
        # The first sum is of those who have no cell.
        groups = rows_of(owners, numbering.keys(rows) // numbering.lists).astype(np.intp) + 1
        sums = np.zeros((numbering.lists, len(owners) + 1), np.float32)
        for topic, column in enumerate(vectors.T):
            sums[topic - ALL_TOPICS] = np.bincount(groups, column, len(owners) + 1)
            sums[0] += sums[topic - ALL_TOPICS]
        evidence[name] = sums.take(places)
    return evidence


def evidence_of(scan: Scan, starts: list[date], cells: pl.DataFrame, topics: int) -> Columns:
    """The same, for rows of `interval`, `user` and `topic`."""
    numbering = Numbering(starts, Register(cells["user"].unique().sort()), topics)
    keys, cell = np.unique(numbering.keys(cells), return_inverse=True)
    return taken(read_evidence(scan, starts, numbering, keys), cell)
