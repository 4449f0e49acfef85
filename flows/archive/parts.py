"""Writes the archive's next parts. Those that a change does not touch stay as they are."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from data_contracts.tables.snapshot import ARCHIVE, IS_POST
from flows.store.archive import Catalogue, checksums, describe_part, scan_parts
from flows.store.outputs import Draft
from flows.store.ranges import Ranges, overlaps

# Rows are gathered into parts of this size. A part under the smaller one is joined to the next night's rows.
_FULL_ROWS, _FEW_ROWS = 200_000, 20_000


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
        rows = ARCHIVE.conform(pl.concat(self._waiting)).sort("created_at", "serial")
        path = self._draft.write(ARCHIVE, rows, f"{self.catalogue.generation:06}.{self._written:05}")
        self.catalogue.parts[path.name] = describe_part(path, rows, self._draft.digests[path.name])
        self.paths[path.name] = path
        self._waiting, self._written = [], self._written + 1


def _checked(paths: list[Path]) -> pl.DataFrame:
    parts = (scan_parts(some).filter(IS_POST).collect() for some in [[], *([path] for path in paths)])
    return pl.concat(part.select(id=pl.col("post_id").hash(), checksum=checksums(part)) for part in parts)
