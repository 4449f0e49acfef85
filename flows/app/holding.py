"""Results whose busiest tables stay in memory, where a filter costs a fraction of what it does on disk."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import partial
from io import BytesIO

import polars as pl

from data_contracts.table import Table
from data_contracts.tables.rankings import LEADERS, NAMES
from data_contracts.tables.search import ENTRIES, POSTINGS, TIES
from data_contracts.tables.sictr import WORD_EVIDENCE
from data_contracts.tables.snapshot import POSTS
from data_contracts.tables.topics import TOPIC_EDGES
from data_contracts.tables.trust import PROFILES
from data_contracts.tables.ttim import SCORES
from flows.answers.explain import Records
from flows.store.results import Results

# About 1.5 GB. A larger store's posts and index are read from their files.
MOST_POSTS = 1_000_000
_GROUP_ROWS = 8192


class HeldResults(Results):
    def __init__(self, results: Results) -> None:
        super().__init__(results.root, results.state)
        # Each has an `interval` column, in order.
        self._dated: dict[Table, pl.DataFrame] = {}
        self._latest: dict[Table, pl.DataFrame] = {}

    def holdings(self) -> list[Callable[[], None]]:
        """A step for each table. Until it is taken, that table is read from its files."""

        def hold(
            place: dict[Table, pl.DataFrame], table: Table, scan: Callable[[Table], pl.LazyFrame]
        ) -> None:
            if self.find(table):
                place[table] = scan(table).collect().rechunk()

        steps = [
            partial(hold, self._latest, table, self.scan_fit)
            for table in (LEADERS, NAMES, PROFILES, WORD_EVIDENCE, TIES)
        ]
        if sum(self.state.post_counts.values()) <= MOST_POSTS:
            tables = (POSTS, SCORES, TOPIC_EDGES)
            steps += [partial(hold, self._dated, table, self.scan) for table in tables]
            batches = partial(self.scan_fits, fits=sorted(self.state.outputs["sictr"]))
            steps += [partial(hold, self._dated, table, batches) for table in (POSTINGS, ENTRIES)]
        return list(steps)

    def scan(self, table: Table, intervals: Iterable[date] | None = None) -> pl.LazyFrame:
        if table not in self._dated:
            return super().scan(table, intervals)
        return self._part(table, self.intervals if intervals is None else intervals)

    def scan_fits(self, table: Table, fits: Iterable[date]) -> pl.LazyFrame:
        return self._part(table, fits) if table in self._dated else super().scan_fits(table, fits)

    def scan_fit(self, table: Table, interval: date | None = None) -> pl.LazyFrame:
        if table in self._latest and (interval is None or interval in self.state.blocks[-1]):
            return self._latest[table].lazy()
        return super().scan_fit(table, interval)

    def _part(self, table: Table, intervals: Iterable[date]) -> pl.LazyFrame:
        """In the order asked for, and in one piece where the intervals follow one another."""
        rows, starts = self._dated[table], pl.Series(list(dict.fromkeys(intervals)), dtype=pl.Date)
        firsts, stops = (
            rows["interval"].search_sorted(starts, "left"),
            rows["interval"].search_sorted(starts, "right"),
        )
        if len(starts) and (firsts[1:] == stops[:-1]).all():
            return rows[firsts[0] : stops[-1]].lazy()
        return pl.concat(
            [rows.clear(), *(rows[first:stop] for first, stop in zip(firsts, stops, strict=True))]
        ).lazy()


class HeldRecords(Records):
    """Everyone's records as Parquet in memory, in order of person: one's own lie in a few row groups."""

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self._held: dict[date, tuple[bytes, ...]] = {}

    def hold(self, starts: Sequence[date]) -> None:
        encoded = []
        for read in (super().edges, super().posts):
            buffer = BytesIO()
            rows = read(starts, None).sort("user", maintain_order=True).collect()
            rows.write_parquet(buffer, row_group_size=_GROUP_ROWS, compression_level=1)
            encoded.append(buffer.getvalue())
        self._held |= dict.fromkeys(starts, tuple(encoded))

    def edges(self, starts: Sequence[date], user: str | None) -> pl.LazyFrame:
        return self._found(0, super().edges, starts, user)

    def posts(self, starts: Sequence[date], user: str | None) -> pl.LazyFrame:
        return self._found(1, super().posts, starts, user)

    def _found(
        self, kind: int, read: Callable[..., pl.LazyFrame], starts: Sequence[date], user: str | None
    ) -> pl.LazyFrame:
        held = [start for start in starts if start in self._held]
        files = {id(file): file for file in (self._held[start][kind] for start in held)}
        parts = [
            pl.scan_parquet(file).filter(pl.col("interval").is_in(held), user=user) for file in files.values()
        ]
        unread = sorted({*starts} - {*held})
        return pl.concat([*parts, read(unread, user)] if unread else parts)
