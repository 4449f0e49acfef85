"""Everyone's cells, held in memory by number, so that any period is ranked without reading a file."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache
from threading import Lock
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from data_contracts.intervals import batches
from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, LEADERS, TOTALS
from data_contracts.tables.ttim import LIST_WEIGHTS
from flows.answers.filters import NO_FILTERS, Filters, apply_filters, suspects
from flows.stages.curation import curated_scan, curation_of
from flows.stages.rankings.cells import read_cells
from flows.stages.rankings.lists import LEAST_EVIDENCE
from flows.stages.rankings.uncertainty import rank_ranges
from flows.stages.rankings.weights import list_weights
from flows.store.results import Results

# About 2.5 GB. Beyond it, the intervals that were asked for longest ago are read again when needed.
MOST_CELLS = 100_000_000
# A list's later rows get no range for their rank, which costs more than the rest of a row.
MOST_RANGES = 200
_BATCH_POSTS = 300_000
_COLUMNS = ("user", "topic", "rank", "ranked", "score", *EVIDENCE, "rank_low", "rank_high")
_SCHEMA = pl.Schema({name: LEADERS.columns[name] for name in _COLUMNS})

# Some intervals in order, or None for the whole range.
Starts = Sequence[date] | None


class _Column(NamedTuple):
    """One topic's cells, in one interval or in the totals."""

    people: Int[np.ndarray, " cell"]  # ascending
    scores: Float[np.ndarray, " cell"]
    variances: Float[np.ndarray, " cell"]
    evidence: Float[np.ndarray, "cell kind"]


_Sheet = dict[int, _Column]


class _List(NamedTuple):
    """One topic over a period: everyone's share of it, and the columns that they come from."""

    topic: int
    scores: Float[np.ndarray, " person"]
    variances: Float[np.ndarray, " person"]
    columns: list[_Column]


class Scorebook:
    """Its rankings are those of `top`, which a test holds it to. Threads may share it."""

    def __init__(self, results: Results) -> None:
        self.results, self.curation, self.weights = results, curation_of(results), list_weights(results)
        self.topics: list[int] = [ALL_TOPICS, *self.curation.listed["topic"]]
        users = results.scan_fit(TOTALS).filter(topic=ALL_TOPICS).select("user")
        # Everyone who has had a score, in order of id.
        self.people = users.sort("user").collect()["user"]
        # Without them, the store is from before scores were shares with variances, and holds sums.
        self.has_weights = results.find(LIST_WEIGHTS) is not None
        self._weight = {(start, topic): weight for start, topic, weight in self.weights.iter_rows()}
        self._sheets: OrderedDict[date | None, _Sheet] = OrderedDict()
        self._lock = Lock()
        self._doubted = cache(self._find_doubted)

    def share(self, column: str = "score", *, is_whole: bool = False) -> pl.Expr:
        if self.has_weights:
            return pl.col(column)
        topics = pl.when(topic=ALL_TOPICS).then(self.curation.topics.height).otherwise(1)
        return pl.col(column) / topics / (len(self.results.intervals) if is_whole else 1)

    def leaders(
        self, starts: Starts, k: int, topics: Sequence[int] | None = None, filters: Filters = NO_FILTERS
    ) -> pl.DataFrame:
        """The first `k` people of each topic, in order. Suspects are never among them."""
        is_wanted, lists = self._passing(starts, filters), []
        for ranking in self._lists(starts, topics or self.topics):
            scores = ranking.scores
            chosen = np.flatnonzero((scores > 0) & is_wanted)
            if len(chosen) > k:
                chosen = chosen[scores[chosen] >= np.partition(scores[chosen], -k)[-k]]
            lists.append(self._rows(ranking, chosen[np.argsort(-scores[chosen], kind="stable")[:k]]))
        return self._shared(lists, starts)

    def places(self, starts: Starts, person: int) -> pl.DataFrame:
        """One person's row on each topic where they are ranked."""
        chosen, sheets = np.array([person]), self.sheets(starts)
        held = [
            t for t in self.topics if any(t in sheet and _find(sheet[t], chosen)[1][0] for sheet in sheets)
        ]
        lists = [self._rows(each, chosen) for each in self._lists(starts, held) if each.scores[person] > 0]
        return self._shared(lists, starts)

    def ranks(self, starts: Sequence[date], topic: int, users: pl.Series) -> pl.Series:
        """Those of some people over a range, null for anyone without a score in it."""
        (ranking,) = self._lists(starts, [topic], is_range=True)
        own = ranking.scores[self.people.search_sorted(users).to_numpy()]
        ahead = len(self.people) - np.searchsorted(np.sort(ranking.scores), own, "right")
        return pl.Series((1 + ahead) * (own > 0), dtype=pl.Int32).replace(0, None)

    def overall_ranks(self) -> pl.Series:
        """Everyone's, in step with `people`. A suspect has none."""
        (ranking,) = self._lists(None, [ALL_TOPICS])
        return pl.Series(ranking.scores).replace(0, None).rank("min", descending=True)

    def number(self, user: str) -> int | None:
        place = self.people.search_sorted(user)
        return place if place < len(self.people) and self.people[place] == user else None

    def sheets(self, starts: Starts) -> list[_Sheet]:
        """Reads those that it does not hold. A question that needs no reading waits for none."""
        keys: Sequence[date | None] = [None] if starts is None else starts
        held = [self._sheets.get(key) for key in keys]
        if None not in held:
            return [sheet for sheet in held if sheet is not None]
        with self._lock:
            if starts is None and None not in self._sheets:
                self._read([None], self.results.scan_fit(TOTALS).with_columns(interval=pl.lit(None, pl.Date)))
            for batch in self.batches([start for start in starts or () if start not in self._sheets]):
                scan = curated_scan(self.results)
                self._read(batch, read_cells(scan, batch, self.curation.width, self.weights).lazy())
            for key in keys:
                self._sheets.move_to_end(key)
            sheets = [self._sheets[key] for key in keys]
            size = sum(map(_size, self._sheets.values()))
            while size > MOST_CELLS:
                size -= _size(self._sheets.popitem(last=False)[1])
            return sheets

    def batches(self, starts: list[date]) -> Iterator[list[date]]:
        """Small intervals are read together."""
        return batches(starts, self.results.state.post_counts, _BATCH_POSTS)

    def _read(self, keys: Sequence[date | None], cells: pl.LazyFrame) -> None:
        variance = pl.col("variance").fill_null(pl.col("score") ** 2)
        cells = cells.filter(pl.col("score") > 0).join(
            self.people.to_frame().lazy().with_row_index(), on="user"
        )
        found = _by_interval(
            cells.select("interval", "topic", "index", "score", variance, *EVIDENCE).collect()
        )
        self._sheets.update({key: found.get(key, {}) for key in keys})

    def _find_doubted(self, at: date | None) -> Int[np.ndarray, " suspect"]:
        numbers = map(self.number, suspects(self.results, at)["user"])
        return np.array([number for number in numbers if number is not None], np.intp)

    def _passing(self, starts: Starts, filters: Filters) -> Bool[np.ndarray, " person"]:
        if not filters.is_narrowing:
            return np.ones(len(self.people), bool)
        people = self.people.to_frame().with_row_index()
        passing = apply_filters(self.results, people, filters, _single(starts))["index"].to_numpy()
        return np.bincount(passing, minlength=len(self.people)) > 0

    def _lists(self, starts: Starts, topics: Sequence[int], *, is_range: bool = False) -> Iterator[_List]:
        """One interval has a list of its own, with its own suspects, unless it is taken as a range."""
        sheets, at = self.sheets(starts), None if is_range else _single(starts)
        for topic in topics:
            weights = [1.0] if starts is None else [self._weight.get((day, topic), 0) for day in starts]
            whole = sum(weights)
            parts = [
                (sheet[topic], weight / whole)
                for sheet, weight in zip(sheets, weights, strict=True)
                if topic in sheet
            ]
            scores, variances = np.zeros(len(self.people)), np.zeros(len(self.people))
            for column, part in parts:
                is_counted = column.evidence.sum(axis=1) >= LEAST_EVIDENCE if at else True
                np.add.at(scores, column.people, np.float64(part) * column.scores * is_counted)
                np.add.at(variances, column.people, np.float64(part) ** 2 * column.variances)
            scores[self._doubted(at)] = 0
            yield _List(
                topic,
                scores.astype(np.float32),
                variances.astype(np.float32),
                [column for column, _ in parts],
            )

    def _rows(self, ranking: _List, chosen: Int[np.ndarray, " row"]) -> Float[np.ndarray, "column row"]:
        """The columns of `_SCHEMA`, with people by number."""
        topic, scores, variances, columns = ranking
        evidence, own = np.zeros((len(chosen), len(EVIDENCE))), scores[chosen]
        for column in columns:
            rows, is_there = _find(column, chosen)
            evidence += column.evidence[rows] * is_there[:, None]
        rivals = np.sort(scores[scores >= own.min(initial=np.inf)])
        ranks, ranges = (
            len(rivals) + 1 - np.searchsorted(rivals, own, "right"),
            np.full((2, len(own)), np.nan),
        )
        if self.has_weights:
            ranges[:, :MOST_RANGES] = rank_ranges(scores, variances, chosen[:MOST_RANGES])
        counts = (np.array(topic), ranks, np.array(np.count_nonzero(scores)))
        ends = (np.minimum(ranges[0], ranks), np.maximum(ranges[1], ranks))
        return np.array(np.broadcast_arrays(chosen, *counts, own, *evidence.T, *ends))

    def _shared(self, lists: list[Float[np.ndarray, "column _row"]], starts: Starts) -> pl.DataFrame:
        values = np.concatenate([np.empty((len(_SCHEMA), 0)), *lists], axis=1)
        rows = pl.DataFrame(dict(zip(_SCHEMA, values, strict=True))).fill_nan(None)
        rows = rows.with_columns(user=self.people.gather(values[0].astype(np.intp))).cast(_SCHEMA)
        return rows.with_columns(share=self.share(is_whole=starts is None))


def _single(starts: Starts) -> date | None:
    return starts[0] if starts and len(starts) == 1 else None


def _find(
    column: _Column, people: Int[np.ndarray, " row"]
) -> tuple[Int[np.ndarray, " row"], Bool[np.ndarray, " row"]]:
    # In the column's own type, or each search would convert all of it.
    rows = np.searchsorted(column.people, people.astype(column.people.dtype)).clip(max=len(column.people) - 1)
    return rows, column.people[rows] == people


def _by_interval(cells: pl.DataFrame) -> dict[date | None, _Sheet]:
    cells = cells.sort("interval", "topic", "index")
    whole = [cells[name].to_numpy() for name in ("index", "score", "variance")] + [
        cells[list(EVIDENCE)].to_numpy()
    ]
    sheets: dict[date | None, _Sheet] = {}
    first = 0
    for start, topic, count in cells.group_by("interval", "topic", maintain_order=True).len().iter_rows():
        sheets.setdefault(start, {})[topic] = _Column(*(values[first : first + count] for values in whole))
        first += count
    return sheets


def _size(sheet: _Sheet) -> int:
    return sum(len(column.people) for column in sheet.values())
