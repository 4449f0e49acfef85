"""What has been fetched for one target, and where its unfinished walk stands."""

from datetime import date
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from flows.store.files import write_json


class Hole(BaseModel):
    reason: str
    is_final: bool


class Underway(BaseModel):
    first: date
    last: date
    cursor: dict[str, Any] = {}
    holes: dict[date, Hole] = {}


class Ledger(BaseModel):
    # Each day that has been walked, with what it lacks.
    days: dict[date, Hole | None] = {}
    underway: Underway | None = None

    @classmethod
    def load(cls, path: Path) -> Self:
        """A missing or damaged ledger only means fetching again."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return cls()

    def save(self, path: Path) -> None:
        write_json(path, self.model_dump(mode="json"))

    def lacks(self, day: date) -> bool:
        hole = self.days.get(day)
        return day not in self.days or (hole is not None and not hole.is_final)

    def record(self, day: date, hole: Hole | None) -> None:
        """A day once fetched in full stays so, even when the service has since forgotten it."""
        is_whole = day in self.days and self.days[day] is None
        self.days[day] = None if is_whole else hole
