"""Everything that one run decided and produced. Publishing it is the store's one atomic step."""

from datetime import date, datetime
from typing import Any

from pydantic import BaseModel

from data_contracts.outputs import Output
from data_contracts.settings import Settings


class Failure(BaseModel):
    step: str
    interval: date | None
    message: str
    at: datetime


class Gap(BaseModel):
    """Days that a service could not supply, which must not be read as quiet ones."""

    source: str
    first: date
    last: date
    reason: str


class State(BaseModel):
    # What was asked for.
    sources: list[str] = []
    follows_file: str | None = None
    config: dict[str, Any] = {}
    flags: dict[str, Any] = {}
    settings: Settings = Settings()
    since: date | None = None
    until: date | None = None
    crawl_since: date | None = None
    # Intervals up to this one are fitted together; each later one is a link of the online chain.
    joint_until: date | None = None

    # What was read: each source file's records, oldest reading first.
    batches: dict[str, Output] = {}
    follows: Output | None = None
    gaps: list[Gap] = []
    intervals: list[date] = []
    partial: list[date] = []
    last_day: date | None = None
    # Partitions are stored under their content; these keys cover what each was made from.
    snapshot_keys: dict[date, str] = {}

    # What was computed: step, then the last interval that the output covers.
    outputs: dict[str, dict[date, Output]] = {}
    # Earlier topics, whose ids and names a rebuilt chain takes over.
    anchor: Output | None = None

    finished_at: datetime | None = None
    failure: Failure | None = None

    @property
    def blocks(self) -> list[tuple[date, ...]]:
        """The groups of intervals that are fitted together, in order."""
        joint = tuple(start for start in self.intervals if self.joint_until and start <= self.joint_until)
        chain = [(start,) for start in self.intervals[len(joint) :]]
        return [joint, *chain] if joint else list(chain)
