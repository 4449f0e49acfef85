"""Tables as spreadsheets save them: CSV in any dialect, and workbooks. The header may follow a title."""

import codecs
import csv
import io
import json
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from operator import itemgetter
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from flows.sources import loose_csv, streams
from flows.sources.sheets import SAMPLE_ROWS, Sheet
from flows.sources.streams import Source
from flows.sources.tally import LINE, NoPostsError, Tally

# How much a row looks like the header that the caller hopes for.
Score = Callable[[Sequence[str]], int]
Rows = Iterator[tuple[int, list[str]]]

_HEADER_ROWS = 30
_MAX_CELL_CHARACTERS = 1 << 20
_BLOCK_CHARACTERS = 1 << 15
_BATCH_ROWS = 1000
_TRIAL_LINES = 4000
_OTHER_ENCODING = (
    'Save a table as "CSV UTF-8". For tables of posts you can instead name the code page under [input]: '
    'encoding = "cp1252" is what Excel writes in Western countries.'
)


def _encoding(path: Source, head: bytes, named: str | None) -> str:
    """A code page is never guessed: a few accented letters fit several, and a wrong one alters names.

    The one that is named serves a whole folder, so it yields to any file that is Unicode.
    """
    detected = json.detect_encoding(head)
    if not named or detected != "utf-8":
        return detected
    # Text in these can pass as UTF-8, but for its zero bytes or escapes.
    if named.startswith(("utf-16", "utf-32")):
        return named if b"\0" in head else detected
    if named.startswith("iso2022") and head.isascii() and b"\x1b" in head:
        return named
    return detected if _is_utf8(path) else named


def _is_utf8(path: Source) -> bool:
    decoder, is_ascii = codecs.getincrementaldecoder("utf-8")(), True
    try:
        for block in streams.blocks(path):
            is_ascii &= decoder.decode(block).isascii()
        # UTF-8 that was cut off within a letter is damaged, and no code page mends it.
        decoder.decode(b"", final=is_ascii)
    except UnicodeDecodeError:
        return False
    return True


def csv_sheet(path: Source, head: bytes, named_encoding: str | None, score: Score, tally: Tally) -> Sheet:
    encoding = tally.encoding = _encoding(path, head, named_encoding)
    # Naming a code page does not help a file that has shown itself to be Unicode.
    is_unicode = encoding.startswith("utf") and (encoding != "utf-8" or named_encoding not in (None, "utf-8"))
    advice = "It is damaged, or joined from files in different encodings." if is_unicode else _OTHER_ENCODING
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    sample = head.decode(encoding, errors="replace").removeprefix("\ufeff")
    dialect = _dialect(sample, score, is_cut=len(head) == streams.HEAD_BYTES)

    def rows(faults: Tally) -> Rows:
        # Only a table that is read must decode; a folder's other files are merely looked at.
        errors = "strict" if faults is tally else "replace"
        try:
            yield from _csv_rows(chain.from_iterable(_text_blocks(path, encoding, errors)), dialect, faults)
        except UnicodeError:
            raise tally.error(f"not all of it is {encoding} text. {advice}") from None

    sheet = _sheet("csv", rows, score, tally)
    if not score(sheet.names) and "\ufffd" in sample[:-1]:
        raise NoPostsError(f"{path} is not {encoding} text, Parquet or a workbook. {_OTHER_ENCODING}")
    return sheet


def _dialect(sample: str, score: Score, *, is_cut: bool) -> dict[str, Any]:
    """The delimiter that gives the best header; unusual quoting only if the usual one leaves faults."""
    lines = list(islice(io.StringIO(sample, newline=""), _TRIAL_LINES))

    def rows(dialect: dict[str, Any], faults: Tally, count: int) -> list[tuple[int, list[str]]]:
        faults.seen = sys.maxsize  # a trial never gives up
        return list(islice(_csv_rows(lines, dialect, faults), count))

    def header_fit(dialect: dict[str, Any]) -> tuple[int, int]:
        header = _header(rows(dialect, Tally(""), _HEADER_ROWS), score)[1]
        return score(header), len(header)

    usual = max(({"delimiter": mark, "skipinitialspace": True} for mark in ",;\t|"), key=header_fit)
    width = header_fit(usual)[1]

    # A row that the sample cuts in two is no fault.
    judged = len(lines) // 2 if len(lines) == _TRIAL_LINES or is_cut else len(lines)

    def faults_of(dialect: dict[str, Any]) -> int:
        faults = Tally("")
        wide = [line for line, row in rows(dialect, faults, judged) if any(row[width:])]
        return sum(line <= judged for line in (*wide, *(line for line, _ in faults.bad)))

    others = [{**usual, "escapechar": "\\"}] if '\\"' in sample else []
    others += [{**usual, "quoting": csv.QUOTE_NONE}] if usual["delimiter"] == "\t" else []
    if '"' not in sample or not (faults := faults_of(usual)):
        return usual
    loose = {"delimiter": usual["delimiter"], "width": width}
    return next((other for other in others if not faults_of(other)), None) or (
        loose if 2 * faults_of(loose) < faults else usual
    )


def _text_blocks(path: Source, encoding: str, errors: str) -> Iterator[Iterable[str]]:
    """Whole lines, many at a time."""
    with streams.open_bytes(path) as stream:
        text = io.TextIOWrapper(stream, encoding, errors, newline="")
        block = text.read(_BLOCK_CHARACTERS).removeprefix("\ufeff")
        while block:
            rest = text.readline(streams.MAX_LINE_BYTES)
            if len(rest) + len(block) - block.rfind("\n") > streams.MAX_LINE_BYTES:
                raise streams.too_long(str(path))
            yield io.StringIO(block + rest, newline="")
            block = text.read(_BLOCK_CHARACTERS)


def _csv_rows(lines: Iterable[str], dialect: dict[str, Any], tally: Tally) -> Rows:
    if "width" in dialect:
        yield from loose_csv.rows(lines, tally=tally, **dialect)
        return
    reader = csv.reader(lines, strict=True, **dialect)
    done = 0
    while True:
        try:
            for row in reader:
                yield done + 1, row
                done = reader.line_num
            return
        except csv.Error as error:
            # An unclosed quote takes the following lines with it; each counts as lost.
            tally.seen += reader.line_num - done
            reason = "cell over the size limit" if "limit" in str(error) else "broken quoting"
            tally.set_aside(range(done + 1, reader.line_num + 1), reason)
            done = reader.line_num


def is_workbook(head: bytes) -> bool:
    is_zipped = head.startswith(b"PK\x03\x04") and (b"xl/work" in head or b"opendocument.spreadsheet" in head)
    return is_zipped or head.startswith(b"\xd0\xcf\x11\xe0")


def workbook_sheets(path: Source, score: Score, tally: Tally) -> list[Sheet]:
    try:
        with streams.seekable(path) as file:
            book = CalamineWorkbook.from_filelike(file)
            pages = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    except CalamineError as error:
        raise tally.error(f"not a workbook that can be opened ({error}).") from None

    def sheet(page: Any) -> Sheet:
        return _sheet(
            "excel",
            lambda _: enumerate(([_spelt(cell) for cell in row] for row in page.iter_rows()), 1),
            score,
            tally,
        )

    return [sheet(page) for page in pages if page.height]


def _spelt(cell: Any) -> str:
    if isinstance(cell, float | int) and not isinstance(cell, bool):
        # A workbook keeps 15 digits, so a longer number shows as the rounded one that it is.
        return f"{cell:.14E}" if abs(cell) >= 1e15 else str(cell).removesuffix(".0")
    return str(cell)


def _header(rows: Sequence[tuple[int, list[str]]], score: Score) -> tuple[int, list[str]]:
    line, row = max(rows, key=lambda pair: (score(pair[1]), any(pair[1])), default=(0, []))
    return line, [name.strip() for name in row]


def _sheet(container: str, rows: Callable[[Tally], Rows], score: Score, tally: Tally) -> Sheet:
    top = list(islice(rows(Tally(tally.name, seen=sys.maxsize)), SAMPLE_ROWS))
    header_line, names = _header(top[:_HEADER_ROWS], score)
    width = len(names)

    def tidied(batch: list[tuple[int, list[str]]]) -> Rows:
        for line, row in batch:
            if any(row[width:]):
                tally.seen += 1
                tally.set_aside([line], "more cells than columns")
            elif any(row) and row != names:  # joined files repeat their header
                yield line, row + [""] * (width - len(row))

    def read(columns: Sequence[str], _: Collection[str]) -> Iterator[pl.DataFrame]:
        body = dropwhile(lambda pair: pair[0] <= header_line, rows(tally))
        picks = {name: itemgetter(names.index(name)) for name in columns}
        schema: dict[str, Any] = {**dict.fromkeys(picks, pl.String), LINE: pl.Int64}
        parts: list[pl.DataFrame] = []
        size = 0.0
        while batch := list(islice(body, _BATCH_ROWS)):
            lines, kept = zip(*batch, strict=True)
            if set(map(len, kept)) != {width} or not all(map(any, kept)) or names in kept:
                batch = list(tidied(batch))
                lines, kept = zip(*batch, strict=True) if batch else ((), ())
            tally.seen += len(kept)
            cells = {name: list(map(pick, kept)) for name, pick in picks.items()}
            parts.append(pl.DataFrame({**cells, LINE: lines}, schema=schema))
            size += parts[-1].estimated_size()
            if len(parts) * _BATCH_ROWS >= streams.CHUNK_ROWS or size >= streams.CHUNK_BYTES:
                parts, size = [pl.concat(parts).rechunk()], 0.0
                yield parts.pop()
        if parts:
            parts = [pl.concat(parts).rechunk()]
            yield parts.pop()

    first = [row + [""] * (width - len(row)) for line, row in top if line > header_line and any(row)]
    sample = {name: [row[names.index(name)] for row in first] for name in names}
    return Sheet(container, names, sample, read)
