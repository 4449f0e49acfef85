"""The one definition of a step, and all that its function may touch."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import polars as pl

from data_contracts.errors import ContractError
from data_contracts.intervals import batches
from data_contracts.settings import Settings
from data_contracts.table import Table
from data_contracts.threads import in_threads
from flows import progress
from flows.engine.interpreter import return_memory
from flows.store.outputs import Draft, Output, Parcel, StoredFile
from flows.store.results import Results
from flows.store.scans import read_file, scan_intervals

# Files that stand for the fit at hand, and for the fit before it.
CURRENT, PREVIOUS = "current", "previous"
BATCH_SIZE = 50_000
# A part needs about half a gigabyte for each million.
_POSTS_AT_ONCE = 4_000_000
# The part of the settings that a step reads.
S = TypeVar("S")
P = TypeVar("P")
R = TypeVar("R")
# Like `map`, wherever the calls are carried out.
Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
Files = dict[tuple[str, date | str], StoredFile]


@dataclass(frozen=True)
class Reads:
    """An input: the table for the step's own intervals, and for up to `lookback` before them.

    For a table with one file per fit, any lookback adds the previous fit's. A step may read its own tables
    in this way, which is how state is carried from night to night.
    """

    table: Table
    lookback: int = 0


class Unit(NamedTuple):
    """What one job of a step covers: some intervals, or else a file or a service.

    `given` is handed to the step's function, and `facts` stands for it in the key.
    """

    name: str
    intervals: tuple[date, ...] = ()
    facts: Any = None
    given: Any = None
    # Inputs beside those that the step `reads`: tables that this job reads further back, and other files.
    reads: tuple[Reads, ...] = ()
    files: Files | None = None


def each_fit(results: Results) -> Iterable[Unit]:
    blocks = results.state.blocks
    return (Unit(f"{b[0]} to {b[-1]}" if len(b) > 1 else str(b[0]), b) for b in blocks)


def _add_to_state(results: Results, unit: Unit, output: Output) -> None:
    results.add(unit.intervals[-1], output)


@dataclass(frozen=True)
class Step(Generic[S]):
    """An output's key covers `version`, the content of `reads`, what `settings` returns, and its unit.

    `function` receives nothing else. It runs once for each of the `units`, in order, and each output is
    handed to `record`. It imports its model only when called, so that asking what is due stays quick.
    """

    name: str
    stage: str
    version: int
    function: Callable[["Work[S]"], None]
    settings: Callable[[Settings], S]
    reads: Callable[[Settings], Iterable[Reads]] = lambda _: ()
    # Empty for a step that writes as many parts as it needs.
    writes: tuple[Table, ...] = ()
    units: Callable[[Results], Iterable[Unit]] = each_fit
    record: Callable[[Results, Unit, Output], None] = _add_to_state
    # Steps that come first, though it reads no table of theirs.
    after: tuple[str, ...] = ()
    needs_partial: bool = False
    is_cached: bool = True
    # Whether its jobs may run in any order, which is so if none reads another's tables.
    is_independent: bool = False
    # JAX is slow to load and claims the GPU, so such a step's jobs do not move between local processes.
    uses_jax: bool = False
    # Of `writes`, those that only the step's next job and the latest answers read. Old units lose them, but
    # for a few: see `retention.py`. `kept_whole` has the places among the units of some that never do.
    models: tuple[Table, ...] = ()
    kept_whole: tuple[int, ...] = (-1,)


@dataclass
class Work(Generic[S]):
    """What a step's function receives. It can read only what the step declared.

    `intervals` is the whole range in a standard fit, and one interval in the online chain.
    `sizes` has their numbers of posts. `partial` lists intervals that the posts do not cover in full, for
    steps that ask.
    """

    settings: S
    intervals: tuple[date, ...]
    partial: tuple[date, ...]
    files: Files
    draft: Draft
    given: Any = None
    spread: Spread = map
    sizes: Mapping[date, int] = field(default_factory=dict)

    def batches(self, enough: int | None = None) -> list[list[date]]:
        """The intervals in order, small ones together: a query of several takes little longer than of one."""
        return list(batches(self.intervals, self.sizes, enough or BATCH_SIZE))

    @property
    def largest_batch(self) -> int:
        return max(self.sizes.values()) + BATCH_SIZE

    def map(
        self, function: Callable[["Work[S]", P], R], parts: Iterable[P], *, posts_each: int | None = None
    ) -> Iterator[R]:
        """`function(work, part)` for each part, in order: on the cluster if there is one, or else here.

        The function may read and write tables, and its result must not depend on where it runs. It travels
        once, so bind a model to it with `partial`, and let the parts name rows rather than hold them.
        It may call `map` in its turn, to share out a part that is large. Given `posts_each`, the most that a
        part holds, several run at a time here, as far as memory allows.
        """
        detached = replace(self, draft=Parcel(self.draft, is_local=self.spread is map))
        spread = self.spread
        if posts_each is not None and spread is map:
            spread = partial(in_threads, at_once=_POSTS_AT_ONCE // max(posts_each, 1))
        for result, contents in spread(partial(_do_part, function, detached), parts):
            self.draft.put(contents)
            contents.clear()
            return_memory(posts_each or 0)
            yield result

    def earlier(self, table: Table) -> list[date]:
        """The intervals before this work's own for which `table` can be read, oldest first."""
        starts = (at for name, at in self.files if name == table.name and isinstance(at, date))
        return sorted(start for start in starts if start < self.intervals[0])

    def read(self, table: Table, interval: date | None = None) -> pl.DataFrame:
        """An interval's table or, without `interval`, an earlier step's table for this same fit."""
        if (file := self.files.get((table.name, interval or CURRENT))) is None:
            raise ContractError(f"{self.draft.step} did not declare {table.name} for {interval or CURRENT}")
        return read_file(file)

    def previous(self, table: Table, fit: str = PREVIOUS) -> pl.DataFrame:
        """The table of the fit before this one; empty in the first."""
        file = self.files.get((table.name, fit))
        return read_file(file) if file else table.empty()

    @property
    def is_first_fit(self) -> bool:
        return all(at != PREVIOUS for _, at in self.files)

    def scan(self, table: Table, intervals: Iterable[date]) -> pl.LazyFrame:
        """A per-interval table over `intervals`, with an `interval` column."""
        return scan_intervals(table, {start: self.files[table.name, start] for start in intervals})

    def write(self, table: Table, data: pl.DataFrame | dict[str, Any], interval: date | None = None) -> None:
        self.draft.write(table, data if isinstance(data, pl.DataFrame) else pl.DataFrame(data), interval)

    def write_each(self, table: Table, rows: pl.DataFrame, intervals: Sequence[date]) -> None:
        """Write the table of each of `intervals`, from `rows` that have an `interval` column."""
        self.draft.write_each(table, rows, intervals)

    def note(self, **facts: Any) -> None:
        """Keep small JSON facts in the manifest. Users are shown a list of strings under `warnings`."""
        self.draft.notes.update(facts)

    def progress(self, text: str) -> None:
        progress.detail(text)


def _do_part(function: Callable[[Work[S], P], R], work: Work[S], part: P) -> tuple[R, dict[str, bytes | str]]:
    parcel = Parcel(work.draft)
    return function(replace(work, draft=parcel), part), parcel.contents
