"""What validation chose, as a table that a night without validation hands on."""

from typing import NamedTuple

import polars as pl

from data_contracts.tables.search import BLEND
from sictr_core.blend import Blend
from sictr_core.model import Choice


class Chosen(NamedTuple):
    """`now` is the fit's last moment, in days from 1970."""

    choice: Choice
    blend: Blend
    now: float

    @staticmethod
    def read(table: pl.DataFrame) -> "Chosen":
        values = dict(table.iter_rows())
        choice = Choice(*(values[name] for name in Choice._fields))
        return Chosen(choice, Blend.read(values), values["now"])

    def table(self) -> pl.DataFrame:
        values = self.choice._asdict() | self.blend.values | {"now": self.now}
        return pl.DataFrame(list(values.items()), BLEND.schema, orient="row")
