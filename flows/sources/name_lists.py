"""Reads the small files that list people or their aliases, as editors and spreadsheets save them."""

import codecs
import csv
import json
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from data_contracts.errors import InputError

# The headings under which a table lists people, the surest first.
_HEADINGS = ("user", "author", "user_id", "username", "screen_name", "handle", "account", "id", "name")
_ALIAS_HEADINGS, _TITLE_LINES = ("alias", "aliases"), 5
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
    if table := _table(lines, _HEADINGS):
        heads, body = table
        place = heads.index(next(filter(heads.__contains__, _HEADINGS)))
        return [row[place] for row in body]
    # With no heading, "Smith, Ann" may be one name or two.
    cells = [cell for mark in _DELIMITERS for row in csv.reader(lines, delimiter=mark) for cell in row]
    return list(dict.fromkeys([*lines, *cells]))


def read_aliases(path: Path) -> Any:
    """What `influence aliases` prints, as TOML, JSON or CSV; or any table of users and aliases."""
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
    """Without headings, a column of remarks would pass for aliases, and join everyone who shares a remark."""
    if not (table := _table(lines, _ALIAS_HEADINGS)):
        if lines:
            raise ValueError("a table needs the columns user and alias")
        return []
    heads, cells = table
    others = [head for head in (*_HEADINGS, *heads) if head in heads and head not in _ALIAS_HEADINGS]
    if not others:
        raise ValueError("the table has no column user")
    rows = []
    for row in cells:
        listed = [(head, cell) for head, cell in zip(heads, row, strict=False) if head in _ALIAS_HEADINGS]
        names = [
            name
            for head, cell in listed
            for name in (cell.split(_LIST_MARK) if head == "aliases" else [cell])
        ]
        if any(names):
            rows.append([row[heads.index(others[0])], *filter(None, names)])
    return rows


def _table(lines: list[str], wanted: Collection[str]) -> tuple[list[str], list[list[str]]] | None:
    """The first row with one of the `wanted` headings, which may be under a title, and the rows after it."""
    for first, line in enumerate(lines[:_TITLE_LINES]):
        for mark in _DELIMITERS:
            heads = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=mark))]
            # Further down, a lone word is someone's name.
            if any(head in wanted for head in heads) and (len(heads) > 1 or not first):
                rows = csv.reader(lines[first + 1 :], delimiter=mark)
                # A cell that might pass for a formula is saved behind an apostrophe.
                return heads, [
                    [cell.strip().removeprefix("'") for cell in row] + [""] * len(heads) for row in rows
                ]
    return None


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip() and not line.startswith(("# ", "sep=", "```"))]
