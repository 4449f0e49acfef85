"""The account of one reading: what the file was, and what was left out of it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from data_contracts.errors import InputError

# Every raw frame carries this column: the line that a row came from.
LINE = "__line"

_FEW_LINES = 5
_FEW_SHARE = 0.05
# So many bad lines are judged at once, without reading on.
_EARLY_VERDICT = 5000


class NoPostsError(InputError):
    """A sound file that holds something other than posts. In a folder it is passed over."""


@dataclass
class Tally:
    name: str
    format: str = ""
    encoding: str | None = None
    # Whether a service gave the ids, so that no other source can mean another post by them.
    has_global_ids: bool = False
    columns: dict[str, str] = field(default_factory=dict)
    seen: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    bad: list[tuple[int, str]] = field(default_factory=list)

    def error(self, message: str) -> InputError:
        return InputError(f"{self.name}: {message}")

    def skip(self, reason: str, count: int = 1) -> None:
        """Count records that are sound but not wanted."""
        if count:
            self.skipped[reason] += count

    def keep(self, frame: pl.DataFrame, wanted: pl.Expr, otherwise: str) -> pl.DataFrame:
        kept = frame.filter(wanted)
        self.skip(otherwise, frame.height - kept.height)
        return kept

    def set_aside(self, lines: Iterable[int], reason: str) -> None:
        """Note lines that are broken."""
        before = len(self.bad)
        self.bad.extend((line, reason) for line in lines)
        self.skip(reason, len(self.bad) - before)
        if len(self.bad) >= _EARLY_VERDICT:
            self.refuse_if_many_bad()

    def refuse_if_many_bad(self) -> None:
        bad = len(self.bad)
        is_few = bad <= _FEW_SHARE * self.seen or (bad <= _FEW_LINES and 2 * bad <= self.seen)
        if not is_few:
            reason = Counter(reason for _, reason in self.bad).most_common(1)[0][0]
            first = min(line for line, why in self.bad if why == reason)
            raise self.error(
                f"{bad:,} of {max(self.seen, bad):,} records are bad, too many to set aside. "
                f"The commonest fault is '{reason}', first at line {first:,}."
            )
