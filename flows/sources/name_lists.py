"""Reads a file that lists people: one on each line, or a table as a spreadsheet or `top` saves it."""

import codecs
import csv
import json
from pathlib import Path

from data_contracts.errors import InputError

# The headings under which a table lists people, the surest first.
_HEADINGS = ("user", "author", "user_id", "username", "screen_name", "handle", "account", "id", "name")
_DELIMITERS = "\t;,"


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
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith(("#", "sep="))]
    for delimiter in _DELIMITERS if lines else "":
        heads = [cell.strip().lower() for cell in next(csv.reader(lines, delimiter=delimiter))]
        if column := next(filter(heads.__contains__, _HEADINGS), None):
            place, table = heads.index(column), csv.reader(lines[1:], delimiter=delimiter)
            # A cell that might pass for a formula is saved behind an apostrophe.
            return [row[place].removeprefix("'") for row in table if len(row) > place]
    # With no heading, "Smith, Ann" may be one name or two.
    cells = [cell for mark in _DELIMITERS for row in csv.reader(lines, delimiter=mark) for cell in row]
    return list(dict.fromkeys([*lines, *cells]))
