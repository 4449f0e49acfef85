"""Any JSON file as lines, one record each: JSON Lines as it is, arrays and indented documents recut."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from data_contracts.errors import InputError
from flows.sources import json_pages, streams
from flows.sources.streams import Source

MAX_DEPTH = 1000
_SAMPLE_LINES = 50
# A title such as "[Draft] export" is no array. The first line may be a comment, or the tail of a cut one.
_JSON_START = re.compile(r"""\s*(?:\[\s*(?:[{\[\]]|$)|\{|[^\n]*\n(?:\{\s*"|\[\s*\{\s*"))""")


def as_text(head: bytes) -> str:
    return head.decode(json.detect_encoding(head), errors="replace")


def is_json(head: bytes) -> bool:
    return _JSON_START.match(as_text(head[: 1 << 16])) is not None


def record_lines(path: Source, head: bytes) -> Iterator[list[bytes]]:
    """The file's lines, a block at a time."""
    pieces = streams.blocks(path, json.detect_encoding(head))
    if not _is_line_by_line(as_text(head)):
        pieces = _recut(pieces, path)
    for block in streams.whole_lines(json_pages.paged(pieces), str(path)):
        yield io.BytesIO(block).readlines()


def whole_records(path: Source) -> list[dict[str, Any]]:
    """All the objects of a list that goes with an export, such as its members."""
    try:
        lines = chain.from_iterable(record_lines(path, streams.head(path)))
        return [record for record in map(json.loads, filter(bytes.strip, lines)) if isinstance(record, dict)]
    except (ValueError, RecursionError):
        raise InputError(f"{path} is cut off or is not valid JSON.") from None


def _is_line_by_line(text: str) -> bool:
    lines = [line.strip() for line in text.lstrip().split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]]
    if not lines[0].startswith(("{", "[")):
        lines = lines[1:] or lines
    if lines[0].startswith("[") or lines[0].endswith(("{", "[")) or "\r{" in lines[0]:
        return False
    # A document that has a line for each item ends those lines with commas.
    ends = [line[-2:] for line in lines if line.startswith("{") and line != "{}"]
    return sum(end.endswith("}") for end in ends) > sum(end in ("},", "],") for end in ends)


def _recut(pieces: Iterator[bytes], path: Source) -> Iterator[bytes]:
    """Blank out line ends and the outermost arrays' punctuation, and end a line after each record."""
    depth, in_string, in_array, held = 0, 0, False, b""
    for piece in pieces:
        piece = held + piece
        # An escape is never parted from what it escapes.
        held = b"\\" * ((len(piece) - len(piece.rstrip(b"\\"))) % 2)
        piece = piece[: len(piece) - len(held)]
        brackets, steps, in_string = json_pages.brackets(piece, in_string)
        depths = depth + np.cumsum(steps)
        if depths.max(initial=0) > MAX_DEPTH:
            raise InputError(f"{path} is nested more than {MAX_DEPTH:,} levels deep, the limit.")
        if depths.min(initial=0) < 0:
            raise InputError(f"{path} is not valid JSON: it closes a bracket that was never opened.")

        outer = np.flatnonzero(depths - (steps > 0) <= 1)
        flat = piece.replace(b"\n", b" ")
        parts, start = [], 0
        in_record = depth > in_array
        for at, after, step in zip(*(a[outer].tolist() for a in (brackets, depths, steps)), strict=True):
            if step > 0 and after == 1:
                in_array = piece[at] == ord("[")
            if step > 0 and after == 1 + in_array:
                start, in_record = at, True
            elif step < 0 and after == in_array and in_record:
                parts += [flat[start : at + 1], b"\n"]
                in_record = False
        yield b"".join([*parts, flat[start:] if in_record else b""])
        depth += int(steps.sum())
    if depth or in_string:
        raise InputError(f"{path} is cut off or is not valid JSON: it ends inside a value.")
