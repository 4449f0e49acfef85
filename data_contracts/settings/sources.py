"""The `[input]` settings."""

import codecs
from typing import Literal

from pydantic import Field, field_validator

from data_contracts.settings.section import Section

Column = Literal[
    "post_id",
    "author",
    "author_name",
    "created_at",
    "title",
    "text",
    "reply_to",
    "repost_of",
    "quote_of",
    "reply_to_author",
    "repost_of_author",
    "quote_of_author",
    "mentions",
    "hashtags",
    "likes",
    "followers",
    "community",
    "url",
    "is_bot",
    "thread_id",
    "is_accepted",
    "is_question",
    "profile_url",
]


class InputSettings(Section):
    columns: dict[Column, str] = Field(
        {}, description="Our column name = the table's, where it is not matched. An empty name means none."
    )
    day_first: bool | None = Field(
        None, description="Whether 01/02/2024 is 1 February. Needed only where a file does not show it."
    )
    year_first: bool | None = Field(
        None, description="Whether 24-01-15 is in 2024. Needed only where a file does not show it."
    )
    encoding: str | None = Field(
        None, description="Code page of the CSV files of posts that are not Unicode."
    )
    site_url: str | None = Field(
        None,
        pattern=r"^https?://[^\s@?#]+$",
        description="The address of the Discourse or Stack Exchange site that the exports are from.",
    )
    every_row: bool = Field(
        False, description="Also read a plain table's rows that mark themselves as private or as notices."
    )
    posts_in: tuple[str, ...] = Field(
        (), description="The keys under which nested JSON holds its posts. Needed only where that is unclear."
    )

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f"{name} is not an encoding") from None
        return name and codecs.lookup(name).name
