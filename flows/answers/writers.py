"""Writes tables a chunk at a time, as Parquet, CSV, Excel or GEXF. Users' text must stay text."""

from collections.abc import Callable, Iterable
from datetime import date
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl
import polars.selectors as cs

from flows.printable import REPLACEMENT, UNPRINTABLE

_FORMULA = r"^\s*[=+\-@＝＋－＠]"
_WHOLE_NUMBER = r"^-\d+$"
EXCEL_ROWS = 1_048_575  # below the header

# There is always a first chunk, which gives the columns.
Chunks = Iterable[pl.DataFrame]
_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">
<graph defaultedgetype="directed" mode="dynamic" timeformat="date">
<attributes class="node" mode="static">
<attribute id="score" title="score" type="double"/>
</attributes>
<attributes class="edge" mode="static">
<attribute id="interaction" title="interaction" type="string"/>
<attribute id="interval" title="interval" type="string"/>
</attributes>
<nodes>
"""
_NODE = '<node id="{}" label="{}"><attvalues><attvalue for="score" value="{}"/></attvalues></node>'
# Gephi merges the edges of a pair that have one `kind`, whatever their dates, and sums their weights.
_EDGE = (
    '<edge id="{}" source="{}" target="{}" kind="{} {}" weight="{}" start="{}" end="{}"><attvalues>'
    '<attvalue for="interaction" value="{}"/><attvalue for="interval" value="{}"/></attvalues></edge>'
)
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\ufffe": "", "\uffff": ""}
_CHUNK_ROWS = 100_000


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Lists joined into text, and no text left that a terminal would obey."""
    return frame.with_columns(cs.list().list.join(", ")).with_columns(
        cs.string()
        .str.replace_all("\r\n?", "\n")
        .str.replace_all("\t", " ")
        .str.replace_all(UNPRINTABLE, REPLACEMENT)
    )


def for_csv(frame: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = cs.string().as_expr()
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_WHOLE_NUMBER)
    return flattened(frame).with_columns(
        pl.when(~is_formula).then(text).otherwise(text.str.replace("^", "'"))
    )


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


def write_gexf(nodes: pl.DataFrame, edges: Iterable[pl.DataFrame], path: Path) -> None:
    """A dynamic graph, whose edges run from the actor to the influencer.

    `nodes` has user, name and score; `edges` have the exported columns and their interval's `last` day.
    """
    with path.open("wb") as file:
        file.write(_HEAD.encode())
        _write_lines(file, nodes, pl.format(_NODE, "user", "name", "score"))
        file.write(b"</nodes>\n<edges>\n")
        kind = ("type", "interval")
        line = pl.format(_EDGE, "index", "actor", "influencer", *kind, "weight", "interval", "last", *kind)
        written = 0
        for chunk in edges:
            _write_lines(file, chunk.with_row_index(offset=written), line)
            written += chunk.height
        file.write(b"</edges>\n</graph>\n</gexf>\n")


def _write_lines(file: BinaryIO, rows: pl.DataFrame, line: pl.Expr) -> None:
    for chunk in rows.iter_slices(_CHUNK_ROWS):
        escaped = flattened(chunk).with_columns(cs.string().str.replace_many(_ESCAPES))
        escaped.select(line).write_csv(file, include_header=False, quote_style="never")
