"""CSV whose writer put quotes around cells, but did not double those inside them."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import count, islice

from flows.sources.tally import Tally

# Mending tries each way to join lines and pieces, so their numbers are bounded.
_MOST_LINES, _MOST_QUOTED_LINES, _MOST_PIECES = 100, 8, 500


def rows(lines: Iterable[str], delimiter: str, width: int, tally: Tally) -> Iterator[tuple[int, list[str]]]:
    """Each row and its line. A row is mended only if there is one way to give it `width` cells."""
    mark = re.escape(delimiter)
    # A quote ends a cell only ahead of a delimiter.
    find_pieces = re.compile(rf'(?s)(".*?"|[^{mark}]*){mark}').findall

    source, ahead = iter(lines), deque[str]()

    def coming() -> Iterator[str]:
        """The lines from here on. They stay in `ahead` until a row has taken them."""
        for place in count():
            if place == len(ahead):
                ahead.extend(islice(source, 1))
            if place == len(ahead):
                return
            yield ahead[place]

    def as_written(lines: Iterable[str]) -> tuple[list[str] | None, int]:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            return next(reader), reader.line_num
        except csv.Error:
            return None, 1

    def mend(record: str) -> list[str] | None:
        if len(record) > csv.field_size_limit() or record.count(delimiter) > _MOST_PIECES + width:
            return None
        return _mended(find_pieces(record.rstrip("\r\n") + delimiter), delimiter, width)

    def mended() -> tuple[list[str], int] | None:
        record, tries = "", 0
        for taken, line in enumerate(islice(coming(), _MOST_LINES), 1):
            record += line
            if '"' not in line:
                continue
            # A line with a row's cells and quotes of its own is not the rest of another's text.
            if (tries := tries + 1) > _MOST_QUOTED_LINES or (taken > 1 and mend(line)):
                break
            if row := mend(record):
                return row, taken
        return None

    number = 1
    while first := next(coming(), ""):
        row, taken = as_written(coming())
        if '"' in first and (row is None or len(row) != width):
            row, taken = mended() or (row, taken)
        if row is None:
            tally.seen += 1
            tally.set_aside([number], "broken quoting")
        else:
            yield number, row
        for _ in range(taken):
            ahead.popleft()
        number += taken


def _is_quoted(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == cell[-1] == '"'


def _mended(pieces: list[str], delimiter: str, width: int) -> list[str] | None:
    """Pieces beyond `width` are parts of one quoted cell, cut where a delimiter followed a quote."""
    surplus = len(pieces) - width
    if surplus < 0:
        return None
    ways = []
    for start in range(width if surplus else 1):
        end = start + surplus + 1
        cells = [*pieces[:start], delimiter.join(pieces[start:end]), *pieces[end:]]
        if all(_is_quoted(cell) or '"' not in cell[:1] + cell[-1:] for cell in cells) and (
            not surplus or _is_quoted(cells[start])
        ):
            ways.append(cells)
    if len(ways) > 1:
        ways = [cells for cells in ways if all(cell.count('"') % 2 == 0 for cell in cells)]
    return [cell[1:-1] if _is_quoted(cell) else cell for cell in ways[0]] if len(ways) == 1 else None
