"""What a request may say. An unknown parameter is an error, as an unknown option is."""

import re
from collections.abc import Mapping
from datetime import date
from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from data_contracts.errors import InputError
from data_contracts.tables.rankings import ALL_TOPICS
from flows.stages.rankings.lists import Listing

MOST_ROWS = 10_000
LONGEST_TEXT = 20_000


class Query(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def of(cls, parameters: Mapping[str, str]) -> Self:
        """Names may be spelt as the options are, and one without a value is a flag."""
        given: dict[str, Any] = {name.replace("-", "_"): value for name, value in parameters.items()}
        flags = {name for name, field in cls.model_fields.items() if field.annotation is bool}
        try:
            return cls(**given | {name: True for name in flags if given.get(name) == ""})
        except ValidationError as error:
            raise InputError(
                "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
            ) from None


class Filtered(Query):
    authors_only: bool = False
    active_since: date | None = None
    among: str | None = None
    min_followers: int | None = Field(None, lt=2**63)
    max_followers: int | None = Field(None, lt=2**63)
    with_suspects: bool = False

    @property
    def filters(self) -> dict[str, Any]:
        """`among` becomes a list here, since as text it would be the path of a file."""
        among = self.among and [
            name.strip() for name in re.split(r"\n" if "\n" in self.among else ",", self.among)
        ]
        return self.model_dump(include=set(Filtered.model_fields)) | {"among": among or None}


class Dated(Query):
    since: date | None = Field(None, validation_alias=AliasChoices("since", "from"))
    until: date | None = Field(None, validation_alias=AliasChoices("until", "to"))

    @property
    def period(self) -> dict[str, Any]:
        return {"since": self.since, "until": self.until}


class TopQuery(Filtered, Dated):
    topic: str | None = None
    about: str | None = Field(None, max_length=LONGEST_TEXT)
    at: date | None = None
    forecast: bool = False
    k: int = Field(10, ge=1, le=MOST_ROWS)
    risers: bool = False
    fallers: bool = False
    newcomers: bool = False
    specialists: bool = False

    @property
    def listing(self) -> Listing:
        lists: tuple[Listing, ...] = ("risers", "fallers", "newcomers", "specialists")
        chosen = [name for name in lists if getattr(self, name)]
        if len(chosen) > 1:
            raise InputError(f"Choose one of {', '.join(lists)}.")
        return chosen[0] if chosen else "leaders"


class BriefQuery(Filtered):
    text: str = Field(max_length=LONGEST_TEXT)
    k: int = Field(10, ge=1, le=MOST_ROWS)
    distinct: bool = False


class SubjectQuery(Filtered, Dated):
    about: str = Field(max_length=LONGEST_TEXT)
    user: str | None = None
    k: int = Field(20, ge=1, le=MOST_ROWS)


class ExplainQuery(Query):
    user: str
    topic: str | None = None
    about: str | None = Field(None, max_length=LONGEST_TEXT)
    at: date | None = None
    k: int = Field(5, ge=1, le=MOST_ROWS)


class OnTopic(Query):
    topic: int = ALL_TOPICS


class BoardQuery(Filtered, Dated, OnTopic):
    k: int = Field(20, ge=1, le=MOST_ROWS)


class ListingQuery(Filtered, OnTopic):
    name: Literal["forecast", "risers", "fallers", "newcomers"]
    at: date


class TiesQuery(Dated, OnTopic):
    pass


class SearchQuery(Query):
    text: str = Field(max_length=1000)


class PersonQuery(Dated):
    user: str


class PostsQuery(OnTopic):
    user: str
    at: date


class AsOf(Query):
    at: date | None = None
