"""The one definition of a step, and all that its function may touch."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from data_contracts.errors import ContractError
from data_contracts.outputs import Draft, StoredFile
from data_contracts.results import scan_intervals
from data_contracts.settings import Settings
from data_contracts.table import Table
from flows import progress

# Files that stand for the fit at hand, the fit before it, and the topics of a replaced chain.
CURRENT, PREVIOUS, ANCHOR = "current", "previous", "anchor"
Files = dict[tuple[str, date | str], StoredFile]


@dataclass(frozen=True)
class Reads:
    """An input: the table for the step's own intervals, and for up to `lookback` before them.

    For a table with one file per fit, any lookback adds the previous fit's. A step may read its own tables
    in this way, which is how state is carried from night to night.
    """

    table: Table
    lookback: int = 0


@dataclass(frozen=True)
class Step:
    """An output's key covers `version`, the content of `reads`, and what `settings` returns.

    `function` is a "module:name" path, so that asking what is due imports no model. A step runs once
    for each fit, in order, or, if `is_independent`, once for each interval, in any order and anywhere.
    """

    name: str
    stage: str
    version: int
    function: str
    reads: Callable[[Settings], Iterable[Reads]]
    settings: Callable[[Settings], Any]
    writes: tuple[Table, ...]
    is_independent: bool = False
    needs_partial: bool = False


@dataclass
class Work:
    """What a step's function receives. It can read only what the step declared.

    `intervals` is the whole range in a standard fit, and one interval in the online chain.
    `partial` lists intervals that the posts do not cover in full, for steps that ask.
    """

    settings: Settings
    intervals: tuple[date, ...]
    partial: tuple[date, ...]
    files: Files
    draft: Draft

    def earlier(self, table: Table) -> list[date]:
        """The intervals before this work's own for which `table` can be read, oldest first."""
        starts = (at for name, at in self.files if name == table.name and isinstance(at, date))
        return sorted(start for start in starts if start < self.intervals[0])

    def read(self, table: Table, interval: date | None = None) -> pl.DataFrame:
        """An interval's table or, without `interval`, an earlier step's table for this same fit."""
        frame = self.read_optional(table, interval or CURRENT)
        if frame is None:
            raise ContractError(f"{self.draft.step} did not declare {table.name} for {interval or CURRENT}")
        return frame

    def previous(self, table: Table) -> pl.DataFrame | None:
        """The table of the fit before this one; None in the first."""
        return self.read_optional(table, PREVIOUS)

    def read_optional(self, table: Table, at: date | str) -> pl.DataFrame | None:
        file = self.files.get((table.name, at))
        return pl.read_parquet(file.path, glob=False) if file else None

    def scan(self, table: Table, intervals: Iterable[date]) -> pl.LazyFrame:
        """A per-interval table over `intervals`, with an `interval` column."""
        return scan_intervals(table, {start: self.files[table.name, start].path for start in intervals})

    def write(self, table: Table, frame: pl.DataFrame, interval: date | None = None) -> None:
        self.draft.write(table, frame, interval)

    def note(self, **facts: Any) -> None:
        """Keep small JSON facts in the manifest. Users are shown a list of strings under `warnings`."""
        self.draft.notes.update(facts)

    def progress(self, text: str) -> None:
        progress.detail(text)
