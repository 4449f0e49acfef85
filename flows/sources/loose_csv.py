"""CSV whose writer put quotes around cells, but did not double those inside them."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator

from flows.sources.tally import Tally

_MOST_LINES, _MOST_PIECES = 100, 500


def rows(lines: Iterable[str], delimiter: str, width: int, tally: Tally) -> Iterator[tuple[int, list[str]]]:
    """Each row and its line. A row is mended only if there is one way to give it `width` cells."""
    mark = re.escape(delimiter)
    # A quote ends a cell only ahead of a delimiter.
    find_pieces = re.compile(rf'(?s)(".*?"|[^{mark}]*){mark}').findall

    def as_written(record: str) -> list[str] | None:
        try:
            return next(csv.reader([record], delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            return None

    def whole(record: str) -> list[str] | None:
        row = as_written(record)
        if row is not None and len(row) == width:
            return row
        if len(record) > csv.field_size_limit() or record.count(delimiter + '"') > _MOST_PIECES + width:
            return None
        return _mended(find_pieces(record.rstrip("\r\n") + delimiter), delimiter, width)

    source, ahead, number = iter(lines), deque[str](), 1
    while first := ahead.popleft() if ahead else next(source, ""):
        record, row, taken = first, whole(first), 0
        if row is None and '"' not in record:
            row = as_written(record)
        while row is None and taken < _MOST_LINES:
            if taken == len(ahead):
                ahead.append(next(source, ""))
            # A row that is whole by itself never goes on another's text.
            if not ahead[taken] or (whole(ahead[taken]) and as_written(record + ahead[taken]) is None):
                break
            record, taken = record + ahead[taken], taken + 1
            row = whole(record)
        if row is None:
            row, taken = as_written(first), 0
        if row is None:
            tally.seen += 1
            tally.set_aside([number], "broken quoting")
        else:
            yield number, row
        for _ in range(taken):
            ahead.popleft()
        number += taken + 1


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
