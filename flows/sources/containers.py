"""Opening a table without being told how it is stored."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from flows.sources import grids, json_frames, json_lines, sheets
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
    if head.startswith((b"PK\x03\x04", b"7z\xbc\xaf")) or head[257:262] == b"ustar":
        raise NoPostsError(f"{path} is an archive. If it holds posts, unpack it and give the folder.")
    if not json_lines.is_json(head):
        return [grids.csv_sheet(path, head, encoding, score, tally)]
    records = json_frames.sample(json_lines.record_lines(path, head))
    wrapped = json_frames.envelopes(records)
    candidates = [sheets.json_sheet(path, head, records, tally)]
    candidates += [sheets.json_sheet(path, head, items, tally, [key]) for key, items in wrapped.items()]
    if not records:
        # Reading on tells an empty list from lines that are all broken.
        for _ in json_frames.frames(json_lines.record_lines(path, head), {"id": pl.String}, tally):
            pass
        tally.refuse_if_many_bad()
    return [max(candidates, key=lambda sheet: score(sheet.names))]


@contextmanager
def explaining(tally: Tally) -> Iterator[None]:
    """Turn Polars' complaints about a damaged file into one message."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise tally.error(f"cannot be read: {str(error).strip().splitlines()[0][:200]}") from error
