"""What a JSON format declares, and the expressions that formats share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from flows.sources import json_frames, json_trees
from flows.sources.json_frames import Shape
from flows.sources.json_trees import Record
from flows.sources.tally import Tally

Finisher = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True)
class JsonFormat:
    name: str
    # Whether one record, as a plain object, is of this format. It may lie at any depth of a document.
    recognises: Callable[[Record], bool]
    shape: Shape
    # From a chunk with `shape`'s columns to one with RECORDS columns.
    convert: Callable[[pl.DataFrame, Tally], pl.DataFrame]
    # Where most lines are no posts and not worth parsing, every wanted line holds one of these.
    marks: tuple[bytes, ...] = ()
    has_global_ids: bool = True
    # Makes a last step for one reading, which may draw on the files beside it and on earlier chunks.
    finisher: Callable[[Tally], Finisher] = lambda _: lambda chunk: chunk
    # From a record, and the fields of the objects around it, to one of `shape`.
    adapt: Callable[[Record, Record], Record] | None = None
    # Under a post, less may do to recognise another.
    recognises_reply: Callable[[Record], bool] | None = None
    # The keys under which a document holds only copies of posts.
    passed_over: tuple[str, ...] = ()

    def read(
        self, lines: Iterable[list[bytes]], tally: Tally, *, is_nested: bool = False
    ) -> Iterator[pl.DataFrame]:
        """Lines that are each one record are spared the search."""
        finish, unpack = self.finisher(tally), self._unpack if is_nested or self.adapt else None
        for chunk in json_frames.frames(lines, self.shape, tally, unpack=unpack, marks=self.marks):
            yield finish(self.convert(chunk, tally))

    def _unpack(self, document: Any) -> list[Record | None]:
        """A document's records, each of `shape`, or None if it is not laid out as the format says."""
        found = json_trees.find(
            document, self.recognises, self.recognises_reply or self.recognises, self.passed_over
        )
        return [self._shaped(record, around) for record, around in found]

    def _shaped(self, record: Record, around: Record) -> Record | None:
        if not self.adapt:
            return {key: record[key] for key in self.shape if key in record}
        try:
            return self.adapt(record, around)
        except (AttributeError, LookupError, TypeError, ValueError):
            return None


def at(route: str, root: pl.Expr | None = None) -> pl.Expr:
    """The field at a dotted route, from a column or from `root`."""
    keys = route.split(".")
    value = pl.col(keys.pop(0)) if root is None else root
    for key in keys:
        value = value.struct.field(key)
    return value


def each(items: pl.Expr, route: str) -> pl.Expr:
    """A field of every item of a list."""
    return items.list.eval(at(route, pl.element()))


def stack(*parts: pl.LazyFrame) -> pl.DataFrame:
    return pl.concat(parts, how="diagonal_relaxed").collect()
