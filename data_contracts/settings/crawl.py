"""The `[[crawl]]` settings."""

import re
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from data_contracts.settings.section import Section

_USUAL_URLS = {
    "bluesky": "https://public.api.bsky.app",
    "x": "https://api.x.com",
    "github": "https://api.github.com",
}
_BLUESKY_ACCOUNT_URL = "https://bsky.social"
_X_CAP = 2000
_REPOSITORY = re.compile(r"[\w-]+/(?!\.+$)[\w.-]+", re.ASCII)
_TARGETS = {
    "mastodon": ("hashtags", "accounts", "threads"),
    "bluesky": ("accounts", "queries"),
    "x": ("queries",),
    "discourse": (),
    "github": ("repositories",),
}


class CrawlSettings(Section):
    service: Literal["mastodon", "bluesky", "x", "discourse", "github"] = Field(
        description="The service to fetch from."
    )
    url: str | None = Field(
        None, description="The server. Mastodon and Discourse need it; the others have a usual one."
    )
    hashtags: tuple[str, ...] = Field((), description="Mastodon: hashtags whose timelines to fetch.")
    accounts: tuple[str, ...] = Field((), description="Mastodon, Bluesky: accounts whose posts to fetch.")
    threads: tuple[str, ...] = Field((), description="Mastodon: ids of statuses whose threads to fetch.")
    queries: tuple[str, ...] = Field((), description="Bluesky, X: searches, in the service's own syntax.")
    repositories: tuple[str, ...] = Field((), description="GitHub: repositories, each as `owner/name`.")
    replies: bool = Field(True, description="Mastodon, Bluesky: also fetch the replies to each post found.")
    reposts: bool | None = Field(
        None, description="Mastodon, Bluesky: also fetch their reposts and quotes. Unset, as `replies`."
    )
    revisit_days: int = Field(
        30, ge=0, description="Mastodon, Bluesky: quiet days after which a post is no longer revisited."
    )
    reread_days: int | None = Field(
        None,
        ge=0,
        le=3650,
        description="Recent days to fetch again. Unset, `run.reread_days`, but none on X.",
    )
    max_posts: int | None = Field(
        None,
        ge=100,
        description=f"Most posts to fetch in a night. Unset, {_X_CAP:,} on X and no cap elsewhere.",
    )

    @property
    def wants_reposts(self) -> bool:
        return self.replies if self.reposts is None else self.reposts

    @property
    def nightly_cap(self) -> int | None:
        return self.max_posts or (_X_CAP if self.service == "x" else None)

    @property
    def server(self) -> str:
        # Bluesky's public host refuses searches.
        is_search = self.service == "bluesky" and self.queries
        return (self.url or (_BLUESKY_ACCOUNT_URL if is_search else _USUAL_URLS[self.service])).rstrip("/")

    @property
    def is_usual_server(self) -> bool:
        return self.server in (
            _USUAL_URLS.get(self.service),
            self.service == "bluesky" and _BLUESKY_ACCOUNT_URL,
        )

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
        given = {kind for kinds in _TARGETS.values() for kind in kinds if getattr(self, kind)}
        if given and not allowed:
            raise ValueError(f"{self.service} fetches the whole site, and takes no {min(given)}")
        if allowed and (not given or not given <= set(allowed)):
            raise ValueError(f"{self.service} takes one or more of: {', '.join(allowed)}")
        if not all(map(_REPOSITORY.fullmatch, self.repositories)):
            raise ValueError("a repository is written as owner/name")
        if not all(target.strip(" #@.") for kind in given for target in getattr(self, kind)):
            raise ValueError("a hashtag, account, thread or query is empty")
        if self.service not in _USUAL_URLS and not self.url:
            raise ValueError(f"{self.service} needs the url of a server")
        return self
