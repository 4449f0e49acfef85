"""Typed, validated settings. A field's description is its line in the manual."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, ValidationError

from data_contracts.errors import InputError
from data_contracts.intervals import Interval
from data_contracts.settings.aliases import Aliases
from data_contracts.settings.crawl import CrawlSettings
from data_contracts.settings.notify import NotifySettings
from data_contracts.settings.section import Section
from data_contracts.settings.sictr import SictrSettings
from data_contracts.settings.sources import InputSettings
from data_contracts.settings.topics import TopicSettings
from data_contracts.settings.trust import TrustSettings
from data_contracts.settings.ttim import TtimSettings


class AdjacencySettings(Section):
    hashtag_links: int = Field(3, ge=0, le=20, description="Latest earlier users that a hashtag links to.")


class RunSettings(Section):
    orchestrator: Literal["auto", "prefect"] = Field(
        "auto", description="`auto` reports to Prefect when a server is configured; `prefect` always does."
    )
    dask: str | None = Field(None, description="A Dask scheduler's address, for the work on every post.")
    retries: int = Field(3, ge=0, description="Further tries after a transient fault.")
    retry_seconds: float = Field(2.0, ge=0, description="The first wait; each later one doubles.")
    reread_days: int = Field(2, ge=0, description="Recent days that crawlers fetch again, for late data.")
    repair_days: int = Field(
        3, ge=0, description="How late data may be and still find a recent model to resume from."
    )


class Settings(Section):
    name: str | None = Field(None, description="What the report, the app and the digest call the community.")
    interval: Interval = Field("week", description="Length of an interval, in UTC. Weeks start on Monday.")
    seed: int = Field(0, ge=0, lt=2**31, description="Seed of every random choice.")
    exclude: tuple[str, ...] = Field((), description="Users to leave out, by id or name, besides known bots.")
    aliases: Aliases = Field(
        {}, description="For each person's id, their other ids or names; or the path of a file with those."
    )
    mirrors: tuple[str, ...] = Field(
        (),
        description="Patterns of files or folders that hold every post, so that what they lose is deleted.",
    )
    input: InputSettings = InputSettings()
    crawl: tuple[CrawlSettings, ...] = ()
    adjacency: AdjacencySettings = AdjacencySettings()
    topics: TopicSettings = TopicSettings()
    trust: TrustSettings = TrustSettings()
    ttim: TtimSettings = TtimSettings()
    sictr: SictrSettings = SictrSettings()
    run: RunSettings = RunSettings()
    notify: NotifySettings = NotifySettings()

    @property
    def reading(self) -> InputSettings:
        """An export beside the crawl of one forum is of that forum, unless `site_url` names another."""
        forums = {spec.server for spec in self.crawl if spec.service == "discourse"}
        if self.input.site_url or len(forums) != 1:
            return self.input
        return self.input.model_copy(update={"site_url": forums.pop()})


def parse_settings(values: Mapping[str, Any]) -> Settings:
    """Validate nested `values`, or raise one `InputError` that names each fault."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            name = ".".join(map(str, fault["loc"]))
            is_unknown = fault["type"] == "extra_forbidden"
            faults.append(f"unknown setting {name}" if is_unknown else f"setting {name}: {fault['msg']}")
        raise InputError("; ".join(faults)) from None
