"""The `[input]` and `[[crawl]]` settings."""

import codecs
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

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

_USUAL_URLS = {"bluesky": "https://public.api.bsky.app", "x": "https://api.x.com"}
_BLUESKY_ACCOUNT_URL = "https://bsky.social"
_TARGETS = {
    "mastodon": ("hashtags", "accounts", "threads"),
    "bluesky": ("accounts", "queries"),
    "x": ("queries",),
}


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
        description="The forum's address, for links to posts and profiles where an export does not give it.",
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


class CrawlSettings(Section):
    service: Literal["mastodon", "bluesky", "x"] = Field(description="The service to fetch from.")
    url: str | None = Field(None, description="The server. Mastodon needs it; the others have a usual one.")
    hashtags: tuple[str, ...] = Field((), description="Mastodon: hashtags whose timelines to fetch.")
    accounts: tuple[str, ...] = Field((), description="Mastodon, Bluesky: accounts whose posts to fetch.")
    threads: tuple[str, ...] = Field((), description="Mastodon: ids of statuses whose threads to fetch.")
    queries: tuple[str, ...] = Field((), description="Bluesky, X: searches, in the service's own syntax.")
    replies: bool = Field(True, description="Mastodon: also fetch the replies to each post found.")

    @property
    def server(self) -> str:
        # Bluesky's public host refuses searches.
        is_search = self.service == "bluesky" and self.queries
        return (self.url or (_BLUESKY_ACCOUNT_URL if is_search else _USUAL_URLS[self.service])).rstrip("/")

    @field_validator("url")
    @classmethod
    def _is_safe(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
        if not parts.hostname or not (parts.scheme == "https" or is_local) or parts.port == 0:
            raise ValueError("must start with https:// (http:// only for this machine)")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("must hold no password or query; secrets come from the environment")
        return url

    @model_validator(mode="after")
    def _fits_service(self) -> Self:
        allowed = _TARGETS[self.service]
        given = [kind for kind in ("hashtags", "accounts", "threads", "queries") if getattr(self, kind)]
        if not given or not set(given) <= set(allowed):
            raise ValueError(f"{self.service} takes one or more of: {', '.join(allowed)}")
        if not all(target.strip(" #@.") for kind in given for target in getattr(self, kind)):
            raise ValueError("a hashtag, account, thread or query is empty")
        if self.service == "mastodon" and not self.url:
            raise ValueError("mastodon needs the url of a server")
        return self
