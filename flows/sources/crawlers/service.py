"""What a service provides: for each target a walk, which gives one page for each cursor."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl

from data_contracts.settings import CrawlSettings
from data_contracts.tables.snapshot import RECORDS
from flows.sources.crawlers.audience import Audience, Sighting
from flows.sources.crawlers.client import Client
from flows.sources.crawlers.span import Span

# Whatever a walk needs to go on, as JSON. It is empty at the start, and never holds a secret.
Cursor = dict[str, Any]


class Shortfall(NamedTuple):
    """Days that the service cannot supply in full. Unless `is_final`, later runs ask again."""

    span: Span
    reason: str
    is_final: bool = True


class Page(NamedTuple):
    records: pl.DataFrame
    next: Cursor | None
    shortfalls: Sequence[Shortfall] = ()
    # The posts among `records` whose audience is to be fetched.
    seeds: Sequence[Sighting] = ()


class Target(NamedTuple):
    walk: Callable[[Span, Cursor], Page]
    audience: Audience | None = None
    # Whether every walk gives the same seeds, however old.
    is_lasting: bool = False


class Service(ABC):
    # Where each post costs money, nothing is fetched twice unless the user asks.
    is_billed = False

    def __init__(self, spec: CrawlSettings, client: Client) -> None:
        self.spec, self.client = spec, client
        # Endings of people's ids that the crawl has found to be wrong, with the right ones.
        self.renames: dict[str, str] = {}

    @abstractmethod
    def targets(self) -> dict[str, Target]:
        """By name. A name is its ledger's key, so it must never change."""

    @abstractmethod
    def take_secrets(self) -> None:
        """Hand the client what the environment has."""


def unavailable(span: Span, reason: str) -> Page:
    return Page(RECORDS.empty(), None, [Shortfall(span, reason, is_final=False)])
