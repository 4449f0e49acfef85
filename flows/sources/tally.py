"""The account of one reading: what the file was, and what was left out of it."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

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
    # What the user should know of the reading, in sentences that name no file.
    warnings: list[str] = field(default_factory=list)
    # The files that are read as one, by the line that each starts at.
    paths: dict[int, Path] = field(default_factory=dict)
    is_branch: bool = False

    def error(self, message: str) -> InputError:
        return InputError(f"{self.name}: {message}")

    def warn(self, sentence: str) -> None:
        if sentence not in self.warnings:
            self.warnings.append(sentence)

    def branch(self) -> Self:
        """For work on one chunk, which may be done elsewhere. It passes no verdict on the file."""
        return replace(self, skipped=Counter(), bad=[], warnings=[], is_branch=True)

    def absorb(self, branch: Self) -> None:
        self.skipped.update(branch.skipped)
        self.bad += branch.bad
        for sentence in branch.warnings:
            self.warn(sentence)
        self._judge_early()

    def places_of(self, lines: pl.Series) -> pl.Series:
        """For each line, its file's place among `paths`."""
        return pl.Series(list(self.paths) or [1], dtype=pl.Int64).search_sorted(lines, "right") - 1

    def paths_of(self, lines: pl.Series) -> pl.Series:
        """For each line, the path of its file. It is empty for a frame."""
        paths = [path.as_posix() for path in self.paths.values()] or [""]
        return pl.Series("path", paths).gather(self.places_of(lines))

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
        self._judge_early()

    def _judge_early(self) -> None:
        if len(self.bad) >= _EARLY_VERDICT and not self.is_branch:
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


# A chunk, or what makes it: work that needs nothing of the other chunks, and so may be done anywhere.
Chunk = pl.DataFrame | Callable[[Tally], pl.DataFrame]


def made(chunk: Chunk, tally: Tally) -> pl.DataFrame:
    return chunk if isinstance(chunk, pl.DataFrame) else chunk(tally)
