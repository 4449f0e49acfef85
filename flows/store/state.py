"""Everything that one run decided and produced. Publishing it is the store's one atomic step."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from pydantic import BaseModel, Field, ValidationInfo, field_serializer, field_validator

from data_contracts.settings import Settings
from flows.store.archive import Catalogue
from flows.store.outputs import Output
from flows.store.packs import Member, Pack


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
    # Whether so little is missing that its intervals still count as whole.
    is_slight: bool = False


class Intake(BaseModel):
    """What one command may fetch, read and drop. It is never remembered, so no later run inherits a loss."""

    crawl_until: date | None = None
    refetch_from: date = date.max
    # From this day on, changed counts of likes and followers are a reason to fit again.
    recount_from: date = date.max
    # Why crawled targets stopped early. These fail the command, but only at its end.
    refusals: list[str] = []
    outages: list[str] = []
    reads_sources: bool = True
    # Whether the command names files or frames, and whether some source could not be read.
    has_inputs: bool = False
    has_faults: bool = False
    # Whether the archive is to keep only what the sources and these frames hold.
    is_restart: bool = False
    frames: list[str] = []
    # --replace: posts that only the store has may be dropped.
    accepts_loss: bool = False
    # Files and frames that are read, and not yet in the archive.
    readings: dict[str, Output] = {}
    changes: dict[str, int] = {"added": 0, "changed": 0, "removed": 0}


class Asked(BaseModel):
    """What was asked for."""

    sources: list[str] = []
    follows_file: str | None = None
    config: dict[str, Any] = {}
    flags: dict[str, Any] = {}
    settings: Settings = Settings()
    since: date | None = None
    until: date | None = None
    # Intervals up to this one are fitted together; each later one is a link of the online chain.
    joint_until: date | None = None
    # The last day that was asked for by date. Up to it, no post is a stray.
    wanted_until: date | None = None


class State(Asked):
    crawl_since: date | None = None
    intake: Intake = Field(default_factory=Intake, exclude=True)

    # What was read.
    archive: Catalogue = Catalogue()
    follows: Output | None = None
    gaps: list[Gap] = []

    # The intervals that have posts, and the days that are left out as strays.
    intervals: list[date] = []
    post_counts: dict[date, int] = {}
    partial: list[date] = []
    first_day: date | None = None
    last_day: date | None = None
    strays: dict[date, int] = {}
    # Each day's checksum of likes and followers, as of when it was first fitted or last asked for.
    counted: dict[date, int] = {}

    # Where small outputs are stored together, by key. A run looks here for those that it can reuse.
    packs: dict[str, Pack] = {}
    # What was computed: step, then the last interval that the output covers.
    outputs: dict[str, dict[date, Output]] = {}
    # The version of each step that made them.
    versions: dict[str, int] = {}
    # Earlier topics, whose ids and names a rebuilt chain takes over.
    anchor: Output | None = None

    finished_at: datetime | None = None
    failure: Failure | None = None

    @field_serializer("outputs")
    def _with_pack_keys(self, outputs: dict[str, dict[date, Output]]) -> dict[str, dict[date, Output | str]]:
        """A member is written as the key of its pack. Other threads may be adding outputs meanwhile."""
        return {
            step: {
                last: each.pack.key if isinstance(each, Member) else each for last, each in own.copy().items()
            }
            for step, own in outputs.copy().items()
        }

    @field_validator("outputs", mode="before")
    @classmethod
    def _with_members(cls, outputs: Any, info: ValidationInfo) -> Any:
        def found(last: str, each: Any) -> Any:
            return (
                info.data["packs"][each].members[date.fromisoformat(last)] if isinstance(each, str) else each
            )

        return {
            step: {last: found(last, each) for last, each in dict(own).items()}
            for step, own in dict(outputs).items()
        }

    @property
    def blocks(self) -> list[tuple[date, ...]]:
        """The groups of intervals that are fitted together, in order."""
        joint = tuple(start for start in self.intervals if self.joint_until and start <= self.joint_until)
        chain = [(start,) for start in self.intervals[len(joint) :]]
        return [joint, *chain] if joint else list(chain)

    def all_outputs(self) -> Iterator[Output]:
        yield from filter(None, (self.follows, self.anchor))
        yield from (pack.output for pack in self.packs.values())
        for outputs in self.outputs.values():
            yield from outputs.values()

    def asked(self) -> dict[str, Any]:
        """What the archive's catalogue keeps of it."""
        return self.model_dump(mode="json", include={*Asked.model_fields, "follows", "crawl_since"})
