"""Reads stored tables, each from a file of its own or from a pack."""

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from functools import cache
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import polars as pl

from data_contracts.table import Table
from flows.store.files import drafting, fetch, parquet_bytes, read_parquet, replica_of, scan_parquet
from flows.store.outputs import LINK, StoredFile
from flows.store.recent import RECENT

# Separate scans cost half a millisecond each; a joint one costs a look-up for every row.
_LARGE_FILE = 1 << 20

Stored = Mapping[date, StoredFile]
Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def read_file(file: StoredFile) -> pl.DataFrame:
    fetch([file.holder.path])
    if (rows := RECENT.rows(file.holder)) is None:
        return (
            scan_parquet(file.pack.path).filter(_is_of([file])).drop(LINK).collect()
            if file.pack
            else read_parquet(file.path)
        )
    return rows.filter(_is_of([file])).drop(LINK) if file.pack else rows


def scan_intervals(table: Table, stored: Stored) -> pl.LazyFrame:
    """One frame over a table's files, with an `interval` column added."""
    if not stored:
        return table.empty().lazy().with_columns(interval=pl.lit(None, pl.Date))
    return scan_files(stored, table.schema, "interval")


def scan_files(stored: Stored, schema: pl.Schema | None = None, label: str | None = None) -> pl.LazyFrame:
    """Their rows in order, in the files' own types unless given a `schema`. `label` adds each one's date."""
    fetch(file.holder.path for file in stored.values())
    scans: list[pl.LazyFrame] = []
    for run in _runs(stored):
        if pack := next(iter(run.values())).pack:
            scans.append(_scan_pack(pack, run, schema, label))
            continue
        held = {start: rows for start, file in run.items() if (rows := _held(file, schema)) is not None}
        for is_held, starts in groupby(run, held.__contains__):
            if not is_held:
                scans += _scan_own({start: run[start].path for start in starts}, schema, label)
            else:
                scans.append(pl.concat(_labelled(held[start], start, label) for start in starts).lazy())
    return pl.concat(scans) if len(scans) > 1 else scans[0]


def _runs(stored: Stored) -> Iterator[Stored]:
    """Neighbours that have files of their own, or that one pack holds in the order wanted."""
    run: dict[date, StoredFile] = {}
    for start, file in stored.items():
        if run and (run[last := next(reversed(run))].pack != file.pack or (file.pack and start < last)):
            yield run
            run = {}
        run[start] = file
    yield run


def _held(file: StoredFile, schema: Mapping[str, Any] | None) -> pl.DataFrame | None:
    rows = RECENT.rows(file)
    return (
        rows
        if rows is not None
        and (schema is None or (rows.columns, rows.dtypes) == (list(schema), list(schema.values())))
        else None
    )


def _labelled(rows: Frame, start: date, label: str | None) -> Frame:
    return rows.with_columns(pl.lit(start).alias(label)) if label else rows


def _is_of(stored: Iterable[StoredFile]) -> pl.Expr:
    return pl.col(LINK).is_in(pl.Series([file.link for file in stored]).implode())


def _scan_pack(pack: StoredFile, run: Stored, schema: pl.Schema | None, label: str | None) -> pl.LazyFrame:
    columns = schema and {**schema, LINK: pl.Date}
    held = _held(pack, columns)
    rows = (scan_parquet(pack.path, schema=columns) if held is None else held.lazy()).filter(
        _is_of(run.values())
    )
    if label == LINK:
        return rows
    return (rows.with_columns(pl.col(LINK).alias(label)) if label else rows).drop(LINK)


def _scan_own(paths: dict[date, Path], schema: pl.Schema | None, label: str | None) -> list[pl.LazyFrame]:
    if label is None:
        return [scan_parquet(list(paths.values()), schema=schema)]
    if len(paths) < 3 or sum(path.stat().st_size for path in paths.values()) > _LARGE_FILE * len(paths):
        return [_labelled(scan_parquet(path, schema=schema), start, label) for start, path in paths.items()]
    rows = scan_parquet(list(paths.values()), schema=schema, include_file_paths=label)
    starts = {str(path): start for start, path in paths.items()}
    return [rows.with_columns(pl.col(label).replace_strict(starts, return_dtype=pl.Date))]


def own_paths(stored: Stored) -> dict[date, Path]:
    """Files on this machine. Rows that share a file are copied into one of their own."""
    fetch(file.holder.path for file in stored.values())
    return {start: _unpacked(file) if file.pack else file.path for start, file in stored.items()}


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="influence-")


def _unpacked(file: StoredFile) -> Path:
    """Beside the shared file where that can be, so that it lasts as long, and `forget` reaches it."""
    folder = file.holder.path.parent
    if replica_of(folder) or not os.access(folder, os.W_OK):
        folder = Path(_scratch().name, file.digest)
    if not (path := folder / f"{file.path.name.partition('.')[0]}.{file.link}.parquet").exists():
        with drafting(path) as draft:
            draft.write_bytes(parquet_bytes(read_file(file)))
    return path
