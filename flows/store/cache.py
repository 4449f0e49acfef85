"""The private folder that holds local copies of stores on S3, and keeps them within bounds.

A file that is known to be in its bucket is *sealed*: its time of change is one that its digest gives.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from data_contracts.errors import InputError
from flows.store.addresses import Address
from flows.store.bucket import endpoint
from flows.store.files import digest_of
from flows.store.head import Indexed

DEFAULT_GB = 10
KEPT_SECONDS = 30 * 24 * 3600
# A file that was used this lately may be about to be read.
IN_USE_SECONDS = 600
# No real write is dated before this, in 2001.
_SEALS = 10**9


def cache_folder() -> Path:
    folder = os.environ.get("INFLUENCE_CACHE_DIR") or user_cache_path("influence")
    return Path(folder).expanduser().resolve() / "s3-copies"


def copy_folder(address: Address) -> Path:
    """It ends in the store's own name, by which reports and deployments may be called."""
    return cache_folder() / digest_of([endpoint(), address])[:16] / str(address).rstrip("/").rsplit("/", 1)[1]


def most_bytes() -> float:
    try:
        return float(os.environ.get("INFLUENCE_CACHE_GB") or DEFAULT_GB) * 1e9
    except ValueError:
        raise InputError("INFLUENCE_CACHE_GB must be a number.") from None


def _seal_of(entry: Indexed) -> int:
    return int(entry.digest, 16) % _SEALS


def seal(path: Path, entry: Indexed) -> None:
    os.utime(path, (time.time(), _seal_of(entry)))


def is_sealed(status: os.stat_result) -> bool:
    return status.st_mtime < _SEALS


def is_copy(status: os.stat_result, entry: Indexed | None) -> bool:
    return entry is not None and (status.st_size, status.st_mtime) == (entry.size, _seal_of(entry))


def has_copy(path: Path, entry: Indexed) -> bool:
    """Also notes that it is in use."""
    try:
        is_there = is_copy(status := path.stat(), entry)
        if is_there and status.st_atime < time.time() - IN_USE_SECONDS / 2:
            seal(path, entry)
        return is_there
    except FileNotFoundError:
        return False


def held_files(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                yield (path := Path(parent, name)), path.stat()


def drop(path: Path) -> None:
    """With its folder, if that is an output's and is now empty."""
    with suppress(OSError):
        path.unlink()
        if path.parents[2].name == "outputs":
            path.parent.rmdir()


def trim() -> None:
    """Drop what has long been unused, and then the sealed files that were used least lately."""
    held = [(max(s.st_atime, s.st_mtime), path, s) for path, s in held_files(cache_folder())]
    excess, now = sum(status.st_size for _, _, status in held) - most_bytes(), time.time()
    for used, path, status in sorted(held, key=lambda file: file[0]):
        is_spare = excess > 0 and is_sealed(status) and used < now - IN_USE_SECONDS
        if (is_spare or used < now - KEPT_SECONDS) and path.suffix != ".lock":
            drop(path)
            excess -= status.st_size
