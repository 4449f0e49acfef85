"""Reads stored tables, each from a file of its own or from a pack."""

from collections.abc import Iterator, Mapping
from datetime import date
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from data_contracts.table import Table
from flows.store.files import drafting, fetch, parquet_bytes, read_parquet, scan_parquet
from flows.store.outputs import StoredFile

# In a pack, the interval of each row's file, or the last of its fit.
LINK = "link"
# Separate scans cost milliseconds each; a joint one costs a look-up for every row.
_FEW_FILES = 20

Stored = Mapping[date, StoredFile]


def read_file(file: StoredFile) -> pl.DataFrame:
    if file.pack is None:
        return read_parquet(file.path)
    return scan_parquet(file.pack.path).filter(pl.col(LINK) == file.link).drop(LINK).collect()


def scan_intervals(table: Table, stored: Stored) -> pl.LazyFrame:
    """One frame over a table's files, with an `interval` column added."""
    if not stored:
        return table.empty().lazy().with_columns(interval=pl.lit(None, pl.Date))
    return scan_files(stored, table.schema, "interval")


def scan_files(stored: Stored, schema: pl.Schema | None = None, label: str | None = None) -> pl.LazyFrame:
    """Their rows in order, in the files' own types unless given a `schema`. `label` adds each one's date."""
    fetch(file.holder.path for file in stored.values())
    scans = [scan for run in _runs(stored) for scan in _scans(run, schema, label)]
    return pl.concat(scans) if len(scans) > 1 else scans[0]


def _runs(stored: Stored) -> Iterator[Stored]:
    """Those that one scan gives in the order wanted."""
    run: dict[date, StoredFile] = {}
    for start, file in stored.items():
        if run and (run[last := next(reversed(run))].pack != file.pack or (file.pack and start < last)):
            yield run
            run = {}
        run[start] = file
    yield run


def _scans(run: Stored, schema: pl.Schema | None, label: str | None) -> Iterator[pl.LazyFrame]:
    paths = {start: file.path for start, file in run.items()}
    if pack := next(iter(run.values())).pack:
        rows = scan_parquet(pack.path, schema=schema and {**schema, LINK: pl.Date})
        rows = rows.filter(pl.col(LINK).is_in(pl.Series(list(run)).implode()))
        if label != LINK:
            rows = (rows.with_columns(pl.col(LINK).alias(label)) if label else rows).drop(LINK)
        yield rows
    elif label is None:
        yield scan_parquet(list(paths.values()), schema=schema)
    elif len(run) > _FEW_FILES:
        rows = scan_parquet(list(paths.values()), schema=schema, include_file_paths=label)
        starts = {str(path): start for start, path in paths.items()}
        yield rows.with_columns(pl.col(label).replace_strict(starts, return_dtype=pl.Date))
    else:
        for start, path in paths.items():
            yield scan_parquet(path, schema=schema).with_columns(pl.lit(start).alias(label))


def own_paths(stored: Stored) -> dict[date, Path]:
    """Files on this machine. Rows of a pack are copied into one that lasts as long as this process."""
    fetch(file.holder.path for file in stored.values())
    return {start: _unpacked(file) if file.pack else file.path for start, file in stored.items()}


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="influence-")


def _unpacked(file: StoredFile) -> Path:
    if not (path := Path(_scratch().name, file.digest, file.path.name)).exists():
        with drafting(path) as draft:
            draft.write_bytes(parquet_bytes(read_file(file)))
    return path
