"""What a table promises, and the check that the store applies before writing one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from data_contracts.errors import ContractError

Vector = pl.List(pl.Float32)
Timestamp = pl.Datetime("us", "UTC")


@dataclass(frozen=True, eq=False)
class Table:
    """A stored table. Columns hold no nulls unless `nullable`, and floats are always finite.

    A `per_interval` table has one file for each interval; any other has one for each fit.
    """

    name: str
    columns: Mapping[str, pl.DataType | type[pl.DataType]]
    key: tuple[str, ...] = ()
    nullable: tuple[str, ...] = ()
    per_interval: bool = True

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema(self.columns)

    def with_intervals(self) -> Self:
        """The table of several intervals at once."""
        return replace(
            self, columns={**self.columns, "interval": pl.Date}, key=self.key and (*self.key, "interval")
        )

    def empty(self) -> pl.DataFrame:
        return pl.DataFrame(schema=self.schema)

    def completed(self, frame: pl.DataFrame) -> pl.DataFrame:
        """With nulls for the columns that the table has gained since `frame` was stored."""
        lacking = {name: pl.lit(None, dtype) for name, dtype in self.columns.items() if name not in frame}
        return frame.with_columns(**lacking).select(*self.columns) if lacking else frame

    def conform(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Return `frame` in the declared column order and types, or raise `ContractError`."""
        if set(frame.columns) != set(self.columns):
            raise ContractError(f"{self.name}: expected columns {list(self.columns)}, got {frame.columns}")
        try:
            if frame.schema != self.schema:
                frame = frame.select(pl.col(name).cast(dtype) for name, dtype in self.columns.items())
        except pl.exceptions.PolarsError as error:
            raise ContractError(f"{self.name}: {error}") from error
        for column in frame:
            if column.name not in self.nullable and column.has_nulls():
                raise ContractError(f"{self.name}.{column.name} holds nulls")
            values = column.explode() if column.dtype == Vector else column
            if values.dtype.is_float() and not values.is_finite().all():
                raise ContractError(f"{self.name}.{column.name} holds values that are not finite")
        # Distinct hashes prove distinct rows, at a fraction of the cost of comparing strings.
        keys = frame.select(self.key)
        if self.key and keys.hash_rows().n_unique() < keys.height and keys.n_unique() < keys.height:
            raise ContractError(f"{self.name} repeats a value of its key {self.key}")
        return frame
