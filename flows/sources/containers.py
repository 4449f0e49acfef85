"""Opening a table without being told how it is stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import polars as pl

from flows.sources import grids, json_frames, json_lines, sheets
from flows.sources.json_sheets import json_sheet
from flows.sources.json_trees import Record, dig
from flows.sources.sheets import Sheet
from flows.sources.streams import Source
from flows.sources.tally import NoPostsError, Tally


def open_sheets(
    path: Source, head: bytes, encoding: str | None, score: grids.Score, tally: Tally
) -> list[Sheet]:
    """The tables in a file. `score` tells a header from a title."""
    if head.startswith(sheets.PARQUET_MAGIC):
        return [sheets.parquet_sheet(path, tally)]
    if grids.is_workbook(head):
        return grids.workbook_sheets(path, score, tally)
    if head.startswith((b"7z\xbc\xaf", b"Rar!\x1a")):
        raise NoPostsError(
            f"{path} is a 7z or RAR archive. If it holds posts, unpack it and give the folder."
        )
    if not json_lines.is_json(head):
        return [grids.csv_sheet(path, head, encoding, score, tally)]
    records = json_frames.sample(json_lines.record_lines(path, head))
    lists = dict.fromkeys(key for record in records for key in record if _listed(record, key))
    candidates = [json_sheet(path, head, records, tally)]
    for key in lists:
        unpack = partial(_listed, key=key)
        candidates.append(json_sheet(path, head, [row for r in records for row in unpack(r)], tally, unpack))
    if not records:
        # Reading on tells an empty list from lines that are all broken.
        for _ in json_frames.frames(json_lines.record_lines(path, head), {"id": pl.String}, tally):
            pass
        tally.refuse_if_many_bad()
    return [max(candidates, key=lambda sheet: score(sheet.names))]


def _listed(record: Any, key: str) -> list[Record]:
    items = dig(record, key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


@contextmanager
def explaining(tally: Tally) -> Iterator[None]:
    """Turn Polars' complaints about a damaged file into one message."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise tally.error(f"cannot be read: {str(error).strip().splitlines()[0][:200]}") from error
