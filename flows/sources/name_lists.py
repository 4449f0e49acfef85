"""Reads the small files that list people or their aliases, as editors and spreadsheets save them."""

import codecs
import csv
import json
import re
import tomllib
from pathlib import Path
from typing import Any

from data_contracts.errors import InputError

# The headings under which a table lists people, the surest first.
_HEADINGS = ("user", "author", "user_id", "username", "screen_name", "handle", "account", "id", "name")
_DELIMITERS, _LIST_MARK = "\t;,", ", "


def read_text(path: Path) -> str:
    """UTF-8 or UTF-16 as marked, and otherwise what Windows saves."""
    try:
        content = path.expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not text. Save it as a text or CSV file.")
    return text


def read_names(path: Path) -> list[str]:
    text = read_text(path)
    try:
        names = _listed(text)
    except csv.Error as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    if not (names := [name.strip() for name in names if name.strip()]):
        raise InputError(f"{path} lists nobody. Give one id or name on each line.")
    return names


def _listed(text: str) -> list[str]:
    try:
        rows = json.loads(text)
    except (ValueError, RecursionError):
        rows = None
    if isinstance(rows, list):
        return [str(row.get("user", "") if isinstance(row, dict) else row) for row in rows]
    lines = _lines(text)
    for delimiter in _DELIMITERS if lines else "":
        heads = [cell.strip().lower() for cell in next(csv.reader(lines, delimiter=delimiter))]
        if column := next(filter(heads.__contains__, _HEADINGS), None):
            place, table = heads.index(column), csv.reader(lines[1:], delimiter=delimiter)
            # A cell that might pass for a formula is saved behind an apostrophe.
            return [row[place].removeprefix("'") for row in table if len(row) > place]
    # With no heading, "Smith, Ann" may be one name or two.
    cells = [cell for mark in _DELIMITERS for row in csv.reader(lines, delimiter=mark) for cell in row]
    return list(dict.fromkeys([*lines, *cells]))


def read_aliases(path: Path) -> Any:
    """What `influence aliases` prints, in any format but a table; or rows of ids, the one to keep first."""
    text = read_text(path)
    try:
        if path.suffix.lower() == ".json" or re.match(r"\s*(\{|\[\s*[]\[{])", text):
            value = json.loads(text)
        elif path.suffix.lower() == ".toml" or re.search(r"(?m)^\s*\[aliases\]|^[^#\n]+=\s*\[", text):
            value = tomllib.loads(text)
        else:
            return _alias_rows(_lines(text))
    except (ValueError, RecursionError, csv.Error) as error:
        raise InputError(f"Cannot read the aliases in {path}: {error}.") from None
    return value.get("aliases", value) if isinstance(value, dict) else value


def _alias_rows(lines: list[str]) -> list[list[str]]:
    delimiter = next((mark for mark in _DELIMITERS if lines and mark in lines[0]), ",")
    rows = [
        [cell.strip().removeprefix("'") for cell in row] for row in csv.reader(lines, delimiter=delimiter)
    ]
    heads = [cell.lower() for cell in rows[0]] if rows else []
    if columns := [place for place, head in enumerate(heads) if head.startswith("alias")]:
        kept = min(set(range(len(heads) + 1)) - set(columns))
        cells = [row + [""] * (len(heads) + 1) for row in rows[1:]]
        # A list is saved in one cell.
        rows = [[row[kept], *(name for at in columns for name in row[at].split(_LIST_MARK))] for row in cells]
    return [names for row in rows if (names := list(filter(None, row)))]


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip() and not line.startswith(("#", "sep="))]
