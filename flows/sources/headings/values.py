"""What a column's first values look like."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from flows.sources.cells import FALSE, MISSING, TRUE

Sample = Mapping[str, Sequence[str | None]]

_JUDGED = 60
_MISSING = frozenset(MISSING)
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = (
    r"\d{1,4} ?[-/.年년] ?\d\d? ?[-/.月월] ?\d"
    rf"|\b{_MONTH}\W+\d.*\d\d|\d\w{{0,2}}\W*{_MONTH}\W+\d\d"
    r"|^(?:[1-9]\d{8,9}(?:\d{3}){0,3}|[34]\d{4})(?:[.,]\d+)?$|^(?:19|20)\d{6}(?:T?\d{6}Z?)?$"
)
_KINDS = {
    "time": rf"(?=.{{5,60}}$)(?:\D{{0,12}}|\d\d?[:.]\d\d.{{0,10}}?)(?:{_DAY}).*",
    "day": r"[^:]{6,30}(?<!\d{5})",
    "clock": r"\d\d?:\d\d(?::[\d.]+)?(?: ?[APap][Mm])?(?: ?[A-Z]{1,4}| ?[+-][\d:]+)?",
    "number": r"-?\d[\d.,' \xa0\u202f]*[kKmM]?",
    "digits": r"-?\d+",
    "flag": f"(?i:{'|'.join(map(re.escape, TRUE + FALSE))})",
    "link": r"(?:https?://|www\.|/)\S*",
    "token": r"[^\s\[{]\S*",
    "spaced": r".*\s.*",
    "id": r"[^\s\d]*\d\S*",
    "short": r"[^\[{][^\n]{0,80}",
    "words": r"(?s)(?![\[{]['\"{\]}]|https?://\S*$).*?[^\W\d_].*",
    "prose": r"(?s)(?![\[{]['\"{])(?:\S+\s+){2}\S.*|.*?[\u0e00-\u0eff\u3040-\u9fff]{4}.*",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _KINDS.items()}


class Values:
    def __init__(self, cells: Sequence[str | None]) -> None:
        self._cells = cells

    @cached_property
    def rows(self) -> list[str]:
        """One for each row; empty where it has none."""
        trimmed = ((cell or "").strip() for cell in self._cells)
        return ["" if cell in _MISSING else cell.removesuffix(".0") for cell in trimmed]

    @cached_property
    def filled(self) -> list[str]:
        return list(filter(None, self.rows))

    @cached_property
    def distinct(self) -> int:
        return len(set(self.filled))

    def share(self, kind: str) -> float:
        """Of the filled cells, those that look like `kind`."""
        judged = self.filled[:: len(self.filled) // _JUDGED + 1]
        return sum(bool(_PATTERNS[kind].fullmatch(cell[:200])) for cell in judged) / max(len(judged), 1)

    def are(self, kind: str) -> bool:
        return self.share(kind) > 0.7


class Columns(dict[str | None, Values]):
    """A column that the sample lacks has no values."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self.height = max(map(len, sample.values()), default=0)

    def __missing__(self, name: str | None) -> Values:
        cells = None if name is None else self._sample.get(name)
        return self.setdefault(name, Values(cells or [None] * self.height))
