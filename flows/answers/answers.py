"""The typed interface to a store's last published results."""

import polars as pl

from data_contracts.store import Store
from data_contracts.tables.topics import EMERGING, TOPICS


class Answers:
    """A consistent view: later runs do not change what it answers."""

    def __init__(self, store: Store) -> None:
        self.store, self.results = store, store.results()

    def topics(self) -> pl.DataFrame:
        return self.results.read(TOPICS)

    def emerging(self) -> pl.DataFrame:
        return self.results.scan(EMERGING).collect()
