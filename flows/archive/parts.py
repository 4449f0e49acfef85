"""Writes the archive's next parts. Those that a change does not touch stay as they are."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from data_contracts.tables.snapshot import ARCHIVE, IS_POST
from flows.archive.upserting import Upsert
from flows.store.archive import Catalogue, Part, checksums, describe_part, scan_parts
from flows.store.files import content_digest, parquet_bytes
from flows.store.outputs import Draft, file_name
from flows.store.ranges import Ranges, is_within, overlaps

# Rows are gathered into parts of this size. A part under the smaller one is joined to the next night's rows.
_FULL_ROWS, _FEW_ROWS = 200_000, 20_000


class _Encoded(NamedTuple):
    content: bytes
    part: Part


class _Task(NamedTuple):
    """A part of new rows; or else the one at `path`, with its rows as read since, less those `dropped`."""

    upserts: Sequence[Upsert]
    path: Path | None = None
    dropped: Ranges = []  # noqa: RUF012


class _Done(NamedTuple):
    name: str | None
    # None if the part stays as it is. A few rows come as they are, to be joined with others.
    rows: _Encoded | pl.DataFrame | None
    has_notices: bool


def _encoded(rows: pl.DataFrame) -> _Encoded:
    rows = ARCHIVE.conform(rows).sort("created_at", "serial")
    return _Encoded(content := parquet_bytes(rows), describe_part(rows, content_digest(content)))


def _carry_out(task: _Task) -> _Done:
    if task.path is None:
        rows = fresh = pl.concat(upsert.rows().select(*ARCHIVE.columns) for upsert in task.upserts)
    else:
        stored = scan_parts([task.path]).collect()
        fresh = pl.concat(
            [ARCHIVE.empty(), *(ARCHIVE.conform(upsert.changed(stored)) for upsert in task.upserts)]
        )
        serial = pl.col("serial")
        kept = stored.filter(~serial.is_in(fresh["serial"].implode()), ~is_within(serial, task.dropped))
        if kept.height == stored.height:
            return _Done(task.path.name, None, False)
        rows = pl.concat([kept, fresh])
    has_notices = fresh["is_deletion"].any() or fresh["other_ids"].is_not_null().any()
    return _Done(
        task.path.name if task.path else None,
        _encoded(rows) if rows.height >= _FEW_ROWS else rows,
        has_notices,
    )


def _gathered(upserts: Iterable[Upsert]) -> Iterator[_Task]:
    group: list[Upsert] = []
    size = 0
    for upsert in upserts:
        group.append(upsert)
        if (size := size + upsert.wanted.height) >= _FULL_ROWS:
            yield _Task(group)
            group, size = [], 0
    yield from [_Task(group)] if group else []


class Parts:
    """`catalogue` and `paths` describe the archive as it will be once the draft's parts are moved in."""

    def __init__(self, folder: Path, catalogue: Catalogue, draft: Draft) -> None:
        self.catalogue = catalogue.model_copy(
            update={"generation": catalogue.generation + 1, "parts": dict(catalogue.parts)}
        )
        self.paths = {name: folder / name for name in catalogue.parts}
        self._before, self._draft = dict(self.paths), draft
        self._waiting: list[pl.DataFrame] = []
        self._written = 0

    def scan(self, names: list[str] | None = None) -> pl.LazyFrame:
        return scan_parts(self.paths[name] for name in (self.paths if names is None else names))

    def holding(self, serials: Ranges) -> list[str]:
        return [name for name, part in self.catalogue.parts.items() if overlaps(part.serials, serials)]

    def new(self) -> list[str]:
        return [name for name in self.paths if name not in self._before]

    def upsert(
        self, new: Iterable[Upsert], stored: Mapping[str, list[Upsert]], dropped: Ranges, spread: Callable
    ) -> bool:
        """A changed row stays in its part, whose serials so remain few ranges. Returns whether any row that
        came in deletes or edits another."""
        rewrites = [
            _Task(stored.get(name, ()), self.paths[name], dropped)
            for name, part in self.catalogue.parts.items()
            if name in stored or overlaps(part.serials, dropped)
        ]
        has_notices = False
        for name, rows, brings_notices in spread(_carry_out, chain(rewrites, _gathered(new))):
            has_notices |= brings_notices
            if name and rows is not None:
                self._remove(name)
            if isinstance(rows, _Encoded):
                self._put(rows)
            elif rows is not None:
                self.add(rows)
        return has_notices

    def add(self, rows: pl.DataFrame) -> None:
        self._waiting += [rows.select(*ARCHIVE.columns)] if rows.height else []
        if sum(map(len, self._waiting)) >= _FULL_ROWS:
            self._write()

    def rewrite(self, name: str, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        rows = self.scan([name]).collect()
        changed = change(rows)
        if not changed.equals(rows):
            self._remove(name)
            self.add(changed)

    def flush(self) -> None:
        if self._waiting:
            for name in [name for name, part in self.catalogue.parts.items() if part.rows < _FEW_ROWS]:
                self._waiting.append(self.scan([name]).collect())
                self._remove(name)
            self._write()

    def changes(self) -> dict[str, int]:
        """The posts that are added, changed and removed."""
        replaced = [path for name, path in self._before.items() if name not in self.paths]
        if not replaced:
            days = [day for name in self.new() for day in self.catalogue.parts[name].days.values()]
            return {"added": sum(day.posts for day in days), "changed": 0, "removed": 0}
        old, new = (_checked(paths) for paths in (replaced, [self.paths[name] for name in self.new()]))
        both = old.join(new, on="id")
        changed = (both["checksum"] != both["checksum_right"]).sum()
        return {"added": len(new) - len(both), "changed": int(changed), "removed": len(old) - len(both)}

    def _remove(self, name: str) -> None:
        del self.catalogue.parts[name], self.paths[name]
        if name not in self._before:
            self._draft.discard(name)

    def _write(self) -> None:
        self._put(_encoded(pl.concat(map(ARCHIVE.conform, self._waiting))))
        self._waiting = []

    def _put(self, encoded: _Encoded) -> None:
        name = file_name(ARCHIVE, f"{self.catalogue.generation:06}.{self._written:05}")
        self._draft.put({name: encoded.content})
        self.catalogue.parts[name], self.paths[name] = encoded.part, self._draft.folder / name
        self._written += 1


def _checked(paths: list[Path]) -> pl.DataFrame:
    parts = (scan_parts(some).filter(IS_POST).collect() for some in [[], *([path] for path in paths)])
    return pl.concat(part.select(id=pl.col("post_id").hash(), checksum=checksums(part)) for part in parts)
