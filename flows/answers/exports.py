"""Exports that hold one interval in memory at a time.

Pseudonymous rows are sorted by pseudonym, because their stored order would give away names and times.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import polars as pl

from data_contracts.errors import InputError
from data_contracts.intervals import DAY, next_interval
from data_contracts.tables.adjacency import EDGES, INTERACTION_TYPES
from data_contracts.tables.rankings import ALL_TOPICS
from data_contracts.tables.topics import POST_TOPICS, TOPIC_EDGES
from data_contracts.tables.ttim import SCORES
from flows.answers.lookup import with_names
from flows.answers.pseudonyms import Pseudonyms
from flows.answers.top import open_book
from flows.answers.writers import EXCEL_ROWS, WRITERS, write_gexf
from flows.stages.curation import Curation, curated_scan, curation_of
from flows.store.results import Results, Scan

# A smaller part of one act is not an edge on that topic.
LEAST_WEIGHT = 0.1
_CHUNK_POSTS = 100_000

Rows = Callable[[date], pl.LazyFrame]


@dataclass(frozen=True)
class Export:
    """Each method writes the file and returns its number of rows."""

    results: Results
    path: Path
    starts: list[date]
    topic: int
    pseudonyms: Pseudonyms | None
    types: Collection[str] = ()

    def scores(self) -> int:
        return self._write(self._scores, self._chunks(self._scores, "user"))

    def post_topics(self) -> int:
        def posts(start: date) -> pl.LazyFrame:
            return self._scan(POST_TOPICS, [start])

        def spread(frame: pl.LazyFrame) -> pl.LazyFrame:
            rows = frame.select(
                "post_id", topic=pl.int_ranges(pl.col("shares").list.len(), dtype=pl.Int16), share="shares"
            )
            return self._on_topic(rows.explode("topic", "share").filter(self._curation.is_listed))

        def chunks() -> Iterator[pl.DataFrame]:
            for start in self.starts:
                frame = posts(start).collect()
                if self.pseudonyms:
                    frame = frame.with_columns(self.pseudonyms.of(frame["post_id"], "post")).sort("post_id")
                for first in range(0, max(frame.height, 1), _CHUNK_POSTS):
                    yield spread(frame.slice(first, _CHUNK_POSTS).lazy()).collect()

        return self._write(lambda start: spread(posts(start)), chunks())

    def graph(self) -> int:
        edges = self._chunks(self._edges, "actor", "influencer")
        if self.path.suffix.lower() != ".gexf":
            return self._write(self._edges, edges, ".gexf")
        interval = self.results.settings.interval
        dated = (
            chunk.with_columns(last=next_interval(start, interval) - DAY)
            for start, chunk in zip(self.starts, edges, strict=True)
        )
        with self.results.exporting(self.path) as draft:
            write_gexf(self._nodes(), dated, draft)
        return self._count(self._edges)

    @cached_property
    def _types(self) -> list[str]:
        typed = self.types if isinstance(self.types, str) else ",".join(self.types)
        types = typed.lower().replace(",", " ").split()
        if unknown := set(types) - set(INTERACTION_TYPES):
            raise InputError(f"No edge is a {min(unknown)!r}. Choose from {', '.join(INTERACTION_TYPES)}.")
        return types or list(INTERACTION_TYPES)

    @cached_property
    def _scan(self) -> Scan:
        return curated_scan(self.results)

    @cached_property
    def _curation(self) -> Curation:
        return curation_of(self.results)

    def _on_topic(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows if self.topic == ALL_TOPICS else rows.filter(topic=self.topic)

    def _scores(self, start: date) -> pl.LazyFrame:
        rows = self._on_topic(self._scan(SCORES, [start]))
        rows = rows.with_columns(pl.when(self._curation.is_listed).then("topic"))
        return rows.select("user", "interval", "topic", "score", "forecast")

    def _edges(self, start: date) -> pl.LazyFrame:
        if self.topic == ALL_TOPICS:
            edges = self.results.scan(EDGES, [start]).with_columns(weight=pl.col("count").cast(pl.Float32))
        else:
            edges = self._scan(TOPIC_EDGES, [start]).with_columns(
                weight=pl.col("weights").list.get(self.topic)
            )
        edges = edges.filter(pl.col("weight") >= LEAST_WEIGHT, pl.col("type").is_in(self._types))
        return edges.select("actor", "influencer", "interval", pl.col("type").cast(pl.String), "weight")

    def _nodes(self) -> pl.DataFrame:
        ends = [
            self._edges(start).select(user=end) for start in self.starts for end in ("actor", "influencer")
        ]
        book, period = open_book(self.results), None if self.starts == self.results.intervals else self.starts
        scores = pl.LazyFrame({"user": book.people, "score": book.scores(period, self.topic)})
        nodes = (
            pl.concat(ends)
            .unique()
            .join(scores, on="user", how="left")
            .collect(engine="streaming")
            .fill_null(0)
        )
        if self.pseudonyms:
            return self._disguised(nodes, "user").with_columns(name="user")
        return with_names(self.results, nodes.sort("user"))

    def _disguised(self, frame: pl.DataFrame, *users: str) -> pl.DataFrame:
        if self.pseudonyms is None:
            return frame
        return frame.with_columns(self.pseudonyms.of(frame[name]) for name in users).sort(
            users, maintain_order=True
        )

    def _chunks(self, rows: Rows, *users: str) -> Iterator[pl.DataFrame]:
        return (self._disguised(rows(start).collect(), *users) for start in self.starts)

    def _count(self, rows: Rows) -> int:
        return sum(rows(start).select(pl.len()).collect(engine="streaming").item() for start in self.starts)

    def _write(self, rows: Rows, chunks: Iterator[pl.DataFrame], *other_suffixes: str) -> int:
        suffix = self.path.suffix.lower()
        if suffix not in WRITERS:
            raise InputError(
                f"{self.path.name}: the name must end in one of {', '.join([*other_suffixes, *WRITERS])}."
            )
        count = self._count(rows)
        if suffix == ".xlsx" and count > EXCEL_ROWS:
            raise InputError(
                f"That is {count:,} rows, and an Excel sheet holds {EXCEL_ROWS:,}. "
                "Export to .parquet or .csv, or narrow it with --topic, --from and --to."
            )
        with self.results.exporting(self.path) as draft:
            WRITERS[suffix](chunks, draft)
        return count
