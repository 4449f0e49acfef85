"""Counts what each night asks of a server, and holds it to the cap. A night is a UTC day."""

from datetime import date
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from flows.sources.crawlers import clock
from flows.store.files import replace_file


class Spent(BaseModel):
    requests: int = 0
    # All that the service sent, repeats and posts that are not stored included.
    posts: int = 0


_NIGHTS = TypeAdapter(dict[date, Spent])
_NIGHTS_SHOWN = 7


class CapReachedError(Exception):
    """No fault: the crawl goes on next night."""


class Meter:
    def __init__(self, home: Path, cap: int | None = None) -> None:
        self._path, self._cap = home / ".usage.json", cap
        try:
            self.nights = _NIGHTS.validate_json(self._path.read_bytes())
        except (FileNotFoundError, ValueError):
            self.nights = {}
        # A run that passes midnight gets no second allowance.
        self._night = clock.today()

    def add(self, *, requests: int = 0, posts: int = 0) -> None:
        usage = self.nights.setdefault(self._night, Spent())
        usage.requests += requests
        usage.posts += posts

    def room(self, at_least: int = 1) -> float:
        """How many more posts the cap allows tonight."""
        if self._cap is None:
            return float("inf")
        room = self._cap - self.nights.get(self._night, Spent()).posts
        if room < at_least:
            raise CapReachedError(f"the night's cap of {self._cap:,} posts is reached (crawl.max_posts)")
        return room

    def save(self) -> None:
        replace_file(self._path, _NIGHTS.dump_json(self.nights))


def recent_nights(inbox: Path) -> list[str]:
    """A line for each server's latest nights, failed and killed ones included."""
    return [
        f"Crawl of {home.name} on {night}: {spent.requests:,} request(s), {spent.posts:,} post(s)."
        for home in sorted(inbox.glob("*/"))
        for night, spent in sorted(Meter(home).nights.items())[-_NIGHTS_SHOWN:]
    ]
