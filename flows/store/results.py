"""Reads the tables of one state of a store."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from datetime import date
from pathlib import Path
from typing import Any, ClassVar, Self
from weakref import WeakSet

import polars as pl

from data_contracts.errors import InputError, StoreError
from data_contracts.table import Table
from data_contracts.tables.snapshot import FOLLOWS
from flows.store.addresses import is_address
from flows.store.files import drafting, keep, replica_of, uploader_of
from flows.store.head import REPORT
from flows.store.outputs import Output, StoredFile, file_name, stood_for
from flows.store.scans import own_paths, read_file, scan_files, scan_intervals
from flows.store.state import State

Scan = Callable[[Table, Iterable[date]], pl.LazyFrame]


def keep_output(root: Path, output: Output) -> None:
    if not output.is_packed and uploader_of(root):
        keep(output.folder(root), {name: output.digests[name] for name in output.stamps})


class Results:
    """A consistent view: later runs change nothing that it reads.

    A table that is not `per_interval` is found under the last interval of its fit, by default the latest.
    """

    # Those that this process holds. A run deletes nothing that one of them may read.
    held: ClassVar[WeakSet["Results"]] = WeakSet()

    def __init__(self, root: Path, state: State) -> None:
        self.root, self.state = root, state
        self.settings = state.settings
        self._wait: Callable[[Table, date], None] | None = None
        self._holders: dict[tuple[str, date | None], tuple[Output, str]] = {}
        for outputs in state.outputs.values():
            for last, output in outputs.items():
                self._index(last, output)

    @property
    def intervals(self) -> list[date]:
        return self.state.intervals

    def awaiting(self, wait: Callable[[Table, date], None]) -> Self:
        """The same results while other threads add to them: `wait` returns once a table is there."""
        view = copy(self)
        view._wait = wait
        return view

    def _index(self, last: date, output: Output) -> None:
        for name in output.digests:
            # A per-interval file's name holds its date; any other is told apart by its fit.
            for wanted in stood_for(name, self.intervals):
                self._holders[wanted, None if name.count(".") > 1 else last] = output, name

    def add(self, last: date, output: Output) -> None:
        """Record an output in the state that a run is building."""
        keep_output(self.root, output)
        self.state.outputs.setdefault(output.step, {})[last] = output
        self._index(last, output)

    def find(self, table: Table, interval: date | None = None) -> StoredFile | None:
        file = self.locate(table, interval)
        return file if file and file.stamp else None

    def locate(self, table: Table, interval: date | None = None) -> StoredFile | None:
        """Also a file that has been thinned out."""
        if table is FOLLOWS:
            return self.state.follows.file(self.root, file_name(table)) if self.state.follows else None
        interval = interval or self.intervals[-1]
        if self._wait:
            self._wait(table, interval)
        name = file_name(table, interval if table.per_interval else None)
        if not (holder := self._holders.get((name, None if table.per_interval else interval))):
            return None
        file = holder[0].file(self.root, holder[1])
        return (
            file
            if holder[1] == name
            else file._replace(path=file.path.with_name(name), pack=file, link=interval)
        )

    def path(self, table: Table, interval: date | None = None) -> Path:
        """A file on this machine, which any program may open."""
        (path,) = own_paths({date.min: self._sound(table, interval)}).values()
        return path

    def paths(self, table: Table, intervals: Iterable[date]) -> dict[date, Path]:
        return own_paths(self.files(table, intervals))

    def files(self, table: Table, intervals: Iterable[date]) -> dict[date, StoredFile]:
        return {start: self._sound(table, start) for start in intervals}

    def _sound(self, table: Table, interval: date | None) -> StoredFile:
        if (file := self.find(table, interval)) is None or not file.is_intact():
            name = file.path.name if file else file_name(table)
            raise StoreError(f"The store's {name} is missing or damaged. Repeat the last run to rebuild it.")
        return file

    def read(self, table: Table, interval: date | None = None) -> pl.DataFrame:
        return table.completed(read_file(self._sound(table, interval)))

    def scan(self, table: Table, intervals: Iterable[date] | None = None) -> pl.LazyFrame:
        """A per-interval table over `intervals` (default: all), with an `interval` column."""
        starts = self.intervals if intervals is None else intervals
        return scan_intervals(table, self.files(table, starts))

    def end_of_fit(self, interval: date) -> date:
        """The last interval of the fit that covers this one."""
        return next(block[-1] for block in self.state.blocks if interval in block)

    def scan_fit(self, table: Table, interval: date | None = None) -> pl.LazyFrame:
        """A table of the fit that covers `interval`, by default the latest."""
        last = self.end_of_fit(interval) if interval else self.intervals[-1]
        return scan_files(self.files(table, [last]), table.schema)

    def scan_fits(self, table: Table, fits: Iterable[date]) -> pl.LazyFrame:
        """A table of several fits, each named by its last interval, which is added as `interval`."""
        return scan_intervals(table, self.files(table, fits))

    def notes(self, step: str, interval: date | None = None) -> dict[str, Any]:
        return self.state.outputs[step][interval or self.intervals[-1]].notes

    def last_report(self) -> bytes:
        """The store's report as this machine has it, or else its bucket. It may be that of any run."""
        try:
            return self.root.with_name(REPORT).read_bytes()
        except OSError:
            found = (replica := replica_of(self.root)) and replica.lease.bucket.get(REPORT)
            return found[0] if found else b""

    @contextmanager
    def exporting(self, path: Path) -> Iterator[Path]:
        """A draft of a file for the user, which must replace nothing that the store depends on."""
        if is_address(path):
            raise InputError("Reports and exports are written on this machine. Name a local file.")
        path, state, outputs = path.resolve(), self.state, self.root.resolve()
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file.")
        inputs = [Path(name).resolve() for name in (*state.archive.files, state.follows_file) if name]
        is_manifest = path.parent == outputs.parent and path.suffix == ".json"
        folders = map(outputs.with_name, ("outputs", "archive", "inbox"))
        if path in inputs or is_manifest or any(map(path.is_relative_to, folders)):
            raise InputError(f"{path} is one of the store's own inputs or files. Choose another name.")
        with drafting(path) as draft:
            yield draft
        if (replica := replica_of(path)) and path == outputs.with_name(REPORT):
            replica.share_report(state.finished_at)
