"""What a format declares that is not JSON. A reader yields chunks with `LINE` and any RECORDS columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from data_contracts.settings.sources import InputSettings
from flows.sources.sheets import Sheet
from flows.sources.streams import Source
from flows.sources.tally import Chunk, Tally


@dataclass(frozen=True)
class TableFormat:
    """A tool's table, in any container. It is known by its columns' names."""

    name: str
    recognises: Callable[[Sequence[str]], bool]
    read: Callable[[Sheet, InputSettings, Tally], Iterator[Chunk]]
    has_global_ids: bool = True


@dataclass(frozen=True)
class TextFormat:
    """A format with a syntax of its own. It is known by the start of its text."""

    name: str
    recognises: Callable[[str], bool]
    read: Callable[[Source, Tally], Iterator[pl.DataFrame]]
    has_global_ids: bool = True
    # What one small file contributes to a file that stands for many, if they can be joined.
    joined: Callable[[bytes], bytes] | None = None
