"""Stable keyed pseudonyms. The key is kept outside the store, so that a store can be shared without it."""

import os
import secrets
from base64 import b32encode
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal

import polars as pl
from platformdirs import user_config_path

from data_contracts.errors import InputError

KEY_VARIABLE = "INFLUENCE_PSEUDONYM_KEY"
# Ids are often public, so a short key could be found by trying.
SHORTEST_KEY = 16
# 60 bits: three million people share no pseudonym, but for a chance of four in a million.
_LETTERS = 12


def key_file() -> Path:
    return user_config_path("influence") / "pseudonym.key"


def _read_key() -> str:
    if key := os.environ.get(KEY_VARIABLE):
        return key
    path = key_file()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # The temporary file is private, and a link never replaces a key that another process has just made.
        with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(secrets.token_hex(32), file=draft, flush=True)
            os.link(draft.name, path)
    return path.read_text(encoding="utf-8")


class Pseudonyms:
    def __init__(self) -> None:
        key = _read_key().strip()
        if len(key) < SHORTEST_KEY:
            raise InputError(
                f"The key in {KEY_VARIABLE} or {key_file()} needs {SHORTEST_KEY} characters or more."
            )
        self._key = blake2b(key.encode()).digest()

    def of(self, ids: pl.Series, kind: Literal["person", "post"] = "person") -> pl.Series:
        distinct = ids.drop_nulls().unique()
        keyed = blake2b(key=self._key, person=kind.encode(), digest_size=10)
        digests = bytearray()
        for value in distinct.to_list():
            hasher = keyed.copy()
            hasher.update(value.encode())
            digests += hasher.digest()
        # Ten bytes make sixteen letters, so one encoding serves them all.
        letters = b32encode(digests).decode().lower()
        names = [f"{kind}-{letters[start : start + _LETTERS]}" for start in range(0, len(letters), 16)]
        return ids.replace(distinct, pl.Series(names, dtype=pl.String))
