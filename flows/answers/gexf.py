"""Writes the graph as dynamic GEXF, a chunk at a time. An edge runs from the actor to the influencer."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl
import polars.selectors as cs

from flows.answers.cells import flattened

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
_EDGE = (
    '<edge id="{}" source="{}" target="{}" weight="{}" start="{}" end="{}"><attvalues>'
    '<attvalue for="interaction" value="{}"/><attvalue for="interval" value="{}"/></attvalues></edge>'
)
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\ufffe": "", "\uffff": ""}
_CHUNK_ROWS = 100_000


def write_gexf(nodes: pl.DataFrame, edges: Iterable[pl.DataFrame], path: Path) -> None:
    """`nodes` has user, name and score; `edges` have the exported columns and their interval's `last` day."""
    with path.open("wb") as file:
        file.write(_HEAD.encode())
        _write_lines(file, nodes, pl.format(_NODE, "user", "name", "score"))
        file.write(b"</nodes>\n<edges>\n")
        line = pl.format(
            _EDGE, "index", "actor", "influencer", "weight", "interval", "last", "type", "interval"
        )
        written = 0
        for chunk in edges:
            _write_lines(file, chunk.with_row_index(offset=written), line)
            written += chunk.height
        file.write(b"</edges>\n</graph>\n</gexf>\n")


def _write_lines(file: BinaryIO, rows: pl.DataFrame, line: pl.Expr) -> None:
    for chunk in rows.iter_slices(_CHUNK_ROWS):
        escaped = flattened(chunk).with_columns(cs.string().str.replace_many(_ESCAPES))
        escaped.select(line).write_csv(file, include_header=False, quote_style="never")
