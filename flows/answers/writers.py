"""Writes a table a chunk at a time, as Parquet, CSV or Excel."""

from collections.abc import Callable, Iterable
from datetime import date
from itertools import chain
from pathlib import Path

import polars as pl
import polars.selectors as cs

from flows.answers.cells import flattened, for_csv

EXCEL_ROWS = 1_048_575  # below the header

# There is always a first chunk, which gives the columns.
Chunks = Iterable[pl.DataFrame]


def _write_parquet(chunks: Chunks, path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = (chunk.to_arrow() for chunk in chunks)
    first = next(tables)
    with ParquetWriter(path, first.schema, compression="zstd") as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_csv(chunks: Chunks, path: Path) -> None:
    with path.open("wb") as file:
        for number, chunk in enumerate(chunks):
            for_csv(chunk).write_csv(file, include_header=number == 0)


def _write_excel(chunks: Chunks, path: Path) -> None:
    from xlsxwriter import Workbook

    with Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as book:
        sheet, day = book.add_worksheet(), book.add_format({"num_format": "yyyy-mm-dd"})
        sheet.freeze_panes(1, 0)
        line = 0
        for number, chunk in enumerate(chunks):
            if number == 0:
                sheet.set_column(0, chunk.width - 1, 18)
                sheet.write_row(0, 0, chunk.columns, book.add_format({"bold": True}))
            # By way of text, so that 0.1 does not become 0.10000000149.
            plain = flattened(chunk).with_columns(cs.float().cast(pl.String).cast(pl.Float64))
            for row in plain.iter_rows():
                line += 1
                for column, value in enumerate(row):
                    if isinstance(value, str):
                        sheet.write_string(line, column, _as_text(value))
                    elif isinstance(value, date):
                        sheet.write_datetime(line, column, value, day)
                    else:
                        sheet.write_number(line, column, value)


def _as_text(value: str) -> str:
    """XlsxWriter copies a string in <r> tags into the sheet as markup."""
    return f"'{value}" if value.startswith("<r>") else value


WRITERS: dict[str, Callable[[Chunks, Path], None]] = {
    ".parquet": _write_parquet,
    ".csv": _write_csv,
    ".xlsx": _write_excel,
}
