"""The archive: every post that the store has taken in, once each. It is all that no run can rebuild.

Its parts are never edited. A change writes new ones, and takes effect when the catalogue is replaced.
"""

from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from pydantic import BaseModel

from data_contracts.tables.snapshot import ARCHIVE, IS_POST, RECORDS
from flows.store import files
from flows.store.ranges import Ranges, overlaps, ranges_of, union

CATALOGUE = "catalogue.json"


class Day(NamedTuple):
    """One UTC day's rows. The checksum does not depend on their order, or on how parts divide them.

    It leaves out likes and followers, which `counts` covers: an export renews those, old posts' too.
    """

    posts: int
    first: datetime
    last: datetime
    checksum: int
    counts: int = 0


class Part(BaseModel):
    digest: str
    stamp: str
    rows: int
    # Deletion notices belong to no day and no file, so these two leave them out.
    serials: Ranges
    days: dict[date, Day]
    notices: int


class SourceFile(BaseModel):
    """The latest reading of a file or frame."""

    stamp: str = ""
    content: str = ""
    # Covers the reader's version and settings.
    reader: str = ""
    summary: dict[str, Any] | None = None
    # Why it has no posts.
    refused: str | None = None
    holds: Ranges = []
    # Those that it held before and no longer does, and those of which a later reading has had the last word.
    lost: Ranges = []
    superseded: Ranges = []
    numbering: int | None = None
    # Where one file holds several forums, the numbering of each.
    communities: dict[str, int] = {}


class Catalogue(BaseModel):
    generation: int = 0
    next_serial: int = 0
    parts: dict[str, Part] = {}
    files: dict[str, SourceFile] = {}
    # The digest of the list of forgotten people that the parts were last cleaned by.
    forgotten: str | None = None
    # The sources and settings, for a store whose published.json is lost.
    asked: dict[str, Any] = {}

    def serials(self) -> Ranges:
        return union(part.serials for part in self.parts.values())

    def held_by(self, names: Iterable[str]) -> Ranges:
        return union(self.files[name].holds for name in names if name in self.files)

    def days(self) -> dict[date, Day]:
        days: dict[date, Day] = {}
        for part in self.parts.values():
            for day, new in part.days.items():
                if old := days.get(day):
                    span = min(old.first, new.first), max(old.last, new.last)
                    new = Day(
                        old.posts + new.posts, *span, old.checksum ^ new.checksum, old.counts ^ new.counts
                    )
                days[day] = new
        return dict(sorted(days.items()))


def checksums(rows: pl.DataFrame, *left_out: str) -> pl.Series:
    return rows.select(*RECORDS.columns).drop(left_out).hash_rows()


def describe_part(rows: pl.DataFrame, digest: str, stamp: str = "") -> Part:
    time, kept = pl.col("created_at"), rows.filter(~pl.col("is_deletion"))
    days = (
        kept.select(
            time, is_post=IS_POST, checksum=checksums(kept, "likes", "followers"), counts=checksums(kept)
        )
        .group_by(day=time.dt.date())
        .agg(
            pl.sum("is_post"),
            time.min().alias("first"),
            time.max(),
            pl.col("checksum", "counts").bitwise_xor(),
        )
        .sort("day")
    )
    return Part(
        digest=digest,
        stamp=stamp,
        rows=rows.height,
        serials=ranges_of(kept["serial"]),
        days={day: Day(*facts) for day, *facts in days.iter_rows()},
        notices=rows.height - kept.height,
    )


def scan_parts(paths: Iterable[Path]) -> pl.LazyFrame:
    paths = list(paths)
    return files.scan_parquet(paths, schema=ARCHIVE.schema) if paths else ARCHIVE.empty().lazy()


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has_catalogue(self) -> bool:
        return (self.folder / CATALOGUE).exists()

    def catalogue(self) -> Catalogue:
        try:
            return Catalogue.model_validate_json((self.folder / CATALOGUE).read_bytes())
        except (FileNotFoundError, ValueError):
            return self._catalogue_from_parts()

    def damaged(self, catalogue: Catalogue) -> list[str]:
        return [
            name
            for name, part in catalogue.parts.items()
            if not files.is_unchanged(self.folder / name, part.stamp, part.digest)
        ]

    def commit(self, catalogue: Catalogue, new_parts: Iterable[Path] = ()) -> None:
        """Move the parts in, make them count, and delete those that they replace."""
        files.make_folder(self.folder)
        if not self.has_catalogue():  # or parts left by a kill would be taken for survivors
            self._write(self.catalogue())
        for path in new_parts:
            files.move(path, self.folder / path.name)
            files.keep(self.folder, {path.name: catalogue.parts[path.name].digest})
            catalogue.parts[path.name].stamp = files.file_stamp(self.folder / path.name)
        files.sync_folder(self.folder)
        self._write(catalogue)
        for path in self.folder.glob("*.parquet"):
            if path.name not in catalogue.parts:
                files.remove(path)
        files.commit(self.folder)

    def _write(self, catalogue: Catalogue) -> None:
        files.replace_file(self.folder / CATALOGUE, catalogue.model_dump_json().encode())

    def _catalogue_from_parts(self) -> Catalogue:
        """The parts say all that matters. The files are then read again, and their posts recognised."""
        catalogue = Catalogue()
        for path in sorted(self.folder.glob("*.parquet"), reverse=True):
            try:
                rows = scan_parts([path]).collect()
            except pl.exceptions.PolarsError:
                # Listed as damaged, and as holding something that no file has.
                part = Part(digest="", stamp="", rows=0, serials=[(-1, 0)], days={}, notices=0)
            else:
                part = describe_part(rows, files.file_digest(path), files.file_stamp(path))
                catalogue.next_serial = max(catalogue.next_serial, rows.select(pl.max("serial")).item() + 1)
            catalogue.generation = max(catalogue.generation, int(path.name.split(".")[1]))
            if not overlaps(part.serials, catalogue.serials()):  # else a later part has replaced it
                catalogue.parts = {path.name: part} | catalogue.parts
        return catalogue
