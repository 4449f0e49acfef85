"""The list of those who must stay out of a store. It holds only digests, salted for that store."""

import secrets
from collections.abc import Iterable
from hashlib import blake2b
from typing import Literal

import polars as pl
import xxhash
from pydantic import BaseModel, Field

from flows.identity import handle
from flows.store.files import digest_of

# user: an id in any letter case; exact: one whose other spellings are other people's;
# name: bars no author, and only marks references to the person;
# member: a site's number for them, with their name;
# post: an id; copy: a post as it would come back under another author;
# quote: a post that repeats their words.
Kind = Literal["user", "exact", "name", "member", "post", "copy", "quote"]


class Forgotten(BaseModel):
    salt: str = Field(default_factory=lambda: secrets.token_hex(16))
    digests: set[str] = set()

    @property
    def version(self) -> str | None:
        return digest_of(sorted(self.digests)) if self.digests else None

    def salted(self, digest: str) -> str:
        return blake2b(digest.encode(), key=self.salt.encode(), digest_size=16).hexdigest()

    def add(self, kind: Kind, values: Iterable[str]) -> None:
        self.digests.update(self._digest(kind, value) for value in values)

    def among(self, kind: Kind, values: Iterable[str]) -> pl.Series:
        listed = [value for value in values if self._digest(kind, value) in self.digests]
        return pl.Series("value", listed, pl.String)

    def ids_among(self, values: pl.Series | list[str]) -> pl.Series:
        return pl.concat([self.among("user", values), self.among("exact", values)])

    def _digest(self, kind: Kind, value: str) -> str:
        value = (
            handle(value) if kind in ("user", "name") else value.removeprefix("@" if kind == "exact" else "")
        )
        return self.salted(xxhash.xxh3_128_hexdigest(f"{kind} {value}".encode()))
