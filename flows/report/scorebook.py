"""Everyone's cells, held in memory by number, so that any period is ranked without reading a file."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from threading import RLock
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, TOTALS
from flows.answers.filters import suspects
from flows.stages.curation import curated_scan, curation_of
from flows.stages.rankings.cells import read_cells
from flows.store.results import Results

# About 3 GB. Beyond it, the intervals that were asked for longest ago are read again when needed.
MOST_CELLS = 150_000_000
_BATCH_POSTS = 300_000
_SCHEMA = pl.Schema(
    {
        "user": pl.String,
        "topic": pl.Int16,
        "rank": pl.Int32,
        "ranked": pl.Int32,
        "score": pl.Float32,
        **EVIDENCE,
    }
)

# Some intervals in order, or None for the whole range.
Starts = Sequence[date] | None


class _Column(NamedTuple):
    """One topic's cells, in one interval or in the totals."""

    people: Int[np.ndarray, " cell"]  # ascending
    scores: Float[np.ndarray, " cell"]
    evidence: Float[np.ndarray, "cell kind"]


_Sheet = dict[int, _Column]


class Scorebook:
    """Its rankings are those of `top`. Threads may share it."""

    def __init__(self, results: Results) -> None:
        self.results, self.curation = results, curation_of(results)
        self.topics: list[int] = [ALL_TOPICS, *self.curation.listed["topic"]]
        self._sheets: OrderedDict[date | None, _Sheet] = OrderedDict()
        self._lock = RLock()

    @cached_property
    def people(self) -> pl.Series:
        """Everyone who has had a score, in order of id."""
        users = self.results.scan_fit(TOTALS).filter(topic=ALL_TOPICS).select("user")
        return users.sort("user").collect()["user"]

    def share(self, intervals: int) -> pl.Expr:
        """A `score` over so many intervals, as a part of all the influence that there was to have."""
        scored = self.curation.topics.filter(~pl.col("is_blank"), pl.col("retired").is_null()).height
        return pl.col("score") / intervals / pl.when(topic=ALL_TOPICS).then(max(1, scored)).otherwise(1)

    def leaders(self, starts: Starts, k: int, topics: Sequence[int] | None = None) -> pl.DataFrame:
        """The first `k` people of each topic, in order."""
        sheets, lists = self.sheets(starts), []
        is_hidden = self._is_suspect(starts)
        for topic in topics or self.topics:
            scores = self._scores(sheets, topic)
            chosen = np.flatnonzero((scores > 0) & ~is_hidden)
            if len(chosen) > k:
                chosen = chosen[scores[chosen] >= np.partition(scores[chosen], -k)[-k]]
            chosen = chosen[np.argsort(-scores[chosen], kind="stable")[:k]]
            lists.append(self._rows(sheets, topic, scores, chosen))
        return self._shared(lists, starts)

    def places(self, starts: Starts, user: str) -> pl.DataFrame:
        """One person's row on each topic where they have a score."""
        sheets, lists = self.sheets(starts), []
        if (number := self.number(user)) is not None:
            for topic in self.topics:
                scores = self._scores(sheets, topic)
                if scores[number] > 0:
                    lists.append(self._rows(sheets, topic, scores, np.array([number])))
        return self._shared(lists, starts)

    def ranks(self, starts: Starts, topic: int) -> pl.Series:
        """Everyone's, in step with `people`."""
        return pl.Series(self._scores(self.sheets(starts), topic)).rank("min", descending=True)

    def number(self, user: str) -> int | None:
        place = self.people.search_sorted(user)
        return place if place < len(self.people) and self.people[place] == user else None

    def sheets(self, starts: Starts) -> list[_Sheet]:
        """Reads those that it does not hold."""
        keys: Sequence[date | None] = [None] if starts is None else starts
        held = [self._sheets.get(key) for key in keys]
        if None not in held:
            return [sheet for sheet in held if sheet is not None]
        with self._lock:
            if starts is None and None not in self._sheets:
                self._sheets[None] = self._sheet(self._numbered(self.results.scan_fit(TOTALS).collect()))
            for batch in self.batches([start for start in starts or () if start not in self._sheets]):
                cells = read_cells(curated_scan(self.results), [], batch, self.curation.width)
                parts = self._numbered(cells).partition_by("interval", as_dict=True)
                self._sheets.update({start: self._sheet(parts.get((start,))) for start in batch})
            for key in keys:
                self._sheets.move_to_end(key)
            sheets = [self._sheets[key] for key in keys]
            size = sum(map(_size, self._sheets.values()))
            while size > MOST_CELLS:
                size -= _size(self._sheets.popitem(last=False)[1])
            return sheets

    def batches(self, starts: list[date]) -> Iterator[list[date]]:
        """Small intervals are read together."""
        batch, posts = [], 0
        for start in starts:
            batch.append(start)
            posts += self.results.state.post_counts[start]
            if posts >= _BATCH_POSTS or start == starts[-1]:
                yield batch
                batch, posts = [], 0

    def _numbered(self, cells: pl.DataFrame) -> pl.DataFrame:
        numbers = self.people.to_frame().with_row_index("person")
        return cells.filter(pl.col("score") > 0).join(numbers, on="user").drop("user")

    def _sheet(self, cells: pl.DataFrame | None) -> _Sheet:
        parts = {} if cells is None else cells.partition_by("topic", as_dict=True)
        return {
            topic: _Column(
                rows["person"].to_numpy(), rows["score"].to_numpy(), rows[list(EVIDENCE)].to_numpy()
            )
            for (topic,), part in parts.items()
            for rows in [part.sort("person")]
        }

    def _is_suspect(self, starts: Starts) -> Bool[np.ndarray, " person"]:
        doubted = suspects(self.results, starts[-1] if starts else None)["user"]
        return self.people.is_in(doubted.implode()).to_numpy()

    def _scores(self, sheets: list[_Sheet], topic: int) -> Float[np.ndarray, " person"]:
        scores = np.zeros(len(self.people))
        for column in (sheet[topic] for sheet in sheets if topic in sheet):
            scores[column.people] += column.scores
        return scores.astype(np.float32)

    def _rows(
        self,
        sheets: list[_Sheet],
        topic: int,
        scores: Float[np.ndarray, " person"],
        chosen: Int[np.ndarray, " row"],
    ) -> pl.DataFrame:
        evidence, own = np.zeros((len(chosen), len(EVIDENCE))), scores[chosen]
        chosen = chosen.astype(np.uint32)  # of the same type, or each search would convert a whole column
        for column in (sheet[topic] for sheet in sheets if topic in sheet):
            rows = np.searchsorted(column.people, chosen).clip(max=len(column.people) - 1)
            evidence += column.evidence[rows] * (column.people[rows] == chosen)[:, None]
        rivals = np.sort(scores[scores >= own.min(initial=np.inf)])
        ranks = len(rivals) + 1 - np.searchsorted(rivals, own, "right")
        constant = [np.full(len(chosen), value) for value in (topic, np.count_nonzero(scores))]
        columns = [self.people.gather(chosen), constant[0], ranks, constant[1], own, *evidence.T]
        return pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True)), _SCHEMA)

    def _shared(self, lists: list[pl.DataFrame], starts: Starts) -> pl.DataFrame:
        rows = pl.concat([_SCHEMA.to_frame(), *lists])
        return rows.with_columns(share=self.share(len(starts or self.results.intervals)))


def _size(sheet: _Sheet) -> int:
    return sum(len(column.people) for column in sheet.values())
