"""What has been fetched for one target, where its unfinished walk stands, and which posts it revisits."""

from datetime import date
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from data_contracts.intervals import DAY
from flows.store.files import replace_file

# For each kind and post, how many the service counts and how many came. The key names nobody.
Counts = dict[str, tuple[int, int]]


class Hole(BaseModel, frozen=True):
    reason: str
    is_final: bool
    # Whether the day may still count as a whole one.
    is_slight: bool = False


class Underway(BaseModel):
    first: date
    last: date
    cursor: dict[str, Any] = {}
    holes: dict[date, Hole] = {}


class Watch(BaseModel):
    """A post whose audience may still grow. The wait for each visit is as long as it has been quiet."""

    ref: str
    day: date
    # None once the visits are over.
    due: date | None
    counts: Counts = {}
    # When these counts were first seen, and when they last moved. Both are None before the first visit.
    counted: date | None = None
    moved: date | None = None
    # Visits in a row that have ended in a fault.
    faults: int = 0

    def note_visit(self, today: date, counts: Counts, latest_post: date | None, revisit_days: int) -> None:
        if self.moved is None:
            self.counted, self.moved = today, min(today, max(self.day, latest_post or self.day))
        elif counts != self.counts:
            self.counted = self.moved = today
        quiet = today - self.moved
        self.counts, self.faults = counts, 0
        self.due = today + max(DAY, quiet) if quiet.days < revisit_days else None

    def short_counts(self) -> Counts:
        return {key: (counted, came) for key, (counted, came) in self.counts.items() if came < counted}


class Ledger(BaseModel):
    # Each day that has been walked, with what it lacks.
    days: dict[date, Hole | None] = {}
    underway: Underway | None = None
    # By post id.
    watches: dict[str, Watch] = {}
    # Whether its days were fetched with their audience, as those of release 0.1.0 were not.
    has_audience: bool = False

    @classmethod
    def load(cls, path: Path) -> Self:
        """A missing or damaged ledger only means fetching again."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return cls()

    def save(self, path: Path) -> None:
        replace_file(path, self.model_dump_json().encode())

    def lacks(self, day: date) -> bool:
        hole = self.days.get(day)
        return day not in self.days or (hole is not None and not hole.is_final)

    def record(self, day: date, hole: Hole | None) -> None:
        """A day once fetched in full stays so, even when the service has since forgotten it."""
        is_whole = day in self.days and self.days[day] is None
        self.days[day] = None if is_whole else hole

    def lose(self, days: list[date]) -> None:
        self.days = {day: hole for day, hole in self.days.items() if day not in days}
        for watch in self.watches.values():
            if watch.day <= max(days):
                watch.due, watch.moved, watch.counts = watch.day, None, {}

    def take_up_audience(self) -> None:
        if not self.has_audience:
            reason = "fetched without reposts and late replies; delete these days' files to fetch them again"
            lacking = Hole(reason=reason, is_final=True, is_slight=True)
            self.days = {day: hole or lacking for day, hole in self.days.items()}
        self.has_audience = True
