"""The tables that a prediction reads whole. It loads no NumPy, so they can be read while that is imported."""

from concurrent.futures import Future, ThreadPoolExecutor

import polars as pl

from data_contracts.table import Table
from data_contracts.tables import search, sictr
from flows.store.results import Results

_OF_PEOPLE = (sictr.USER_FACTORS, sictr.MEASURES, search.POPULARITY)
_OF_WORDS = (search.TERMS, search.WORD_VECTORS, sictr.VOCABULARY, sictr.FINE_TOPIC_WORDS)


class Shelf:
    def __init__(self, results: Results) -> None:
        self.results, self._ahead = results, dict[Table, tuple[Future[list[pl.DataFrame]], int]]()

    def read_ahead(self) -> None:
        tables = [table for table in (*_OF_WORDS, *_OF_PEOPLE) if self.results.find(table)]
        # One call, since a thread must wait for its turn in Python after each.
        frames = (pool := ThreadPoolExecutor(1)).submit(pl.collect_all, list(map(self._scan, tables)))
        pool.shutdown(wait=False)
        self._ahead = {table: (frames, place) for place, table in enumerate(tables)}

    def read(self, table: Table) -> pl.DataFrame:
        """Of people, only the shortlist."""
        if ahead := self._ahead.pop(table, None):
            return ahead[0].result()[ahead[1]]
        return self._scan(table).collect()

    def _scan(self, table: Table) -> pl.LazyFrame:
        rows = self.results.scan_fit(table)
        return rows.head(sictr.SHORTLIST) if table in _OF_PEOPLE else rows
