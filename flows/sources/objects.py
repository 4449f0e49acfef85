"""Inputs on S3. Listings tell which have changed; those are downloaded, read as files are, and deleted."""

import glob
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from data_contracts.errors import InfluenceError, InputError, TransientError
from flows.sources import files
from flows.store.addresses import SCHEME, Address, address_of, glob_as_regex, is_address
from flows.store.bucket import TRANSFERS, Bucket, Listed
from flows.store.files import digest_of, replica_of
from flows.store.head import FILES, HEAD, REPORT

_found: ContextVar[dict[str, list["S3File"]] | None] = ContextVar("found", default=None)


@dataclass(frozen=True)
class S3File:
    """A source that goes by `address`, and whose bytes are at `stored`. Its `stamp` changes with them."""

    address: Address
    stored: Address
    size: int
    stamp: str
    companions: tuple["S3File", ...] = ()
    # The keys of objects whose mere presence says that this one holds no posts.
    signs: tuple[str, ...] = ()

    def __str__(self) -> str:
        return str(self.address)

    def exists(self) -> bool:
        return Bucket(Address(self.stored.bucket, "")).describe(self.stored.key) is not None


InputFile = Path | S3File


def find_inputs(inputs: Sequence[str], *, missing_ok: bool = False) -> list[InputFile]:
    """`find_files`, for inputs of which some may be on S3."""
    found: list[InputFile] = [
        *files.find_files([name for name in inputs if not is_address(name)], missing_ok=missing_ok)
    ]
    if not (addresses := list(filter(is_address, inputs))):
        return found
    for name in addresses:
        if not (objects := find_objects(name)) and not missing_ok:
            raise InputError(f"No object matches {address_of(name)}.")
        found += objects
    return sorted({str(file): file for file in found}.values(), key=lambda f: files.turn_of(Path(str(f))))


def is_missing(name: str) -> bool:
    """On S3 a folder is gone with its last object, so one that ends in / or is a pattern is never missed."""
    if not is_address(name):
        return files.is_missing(name)
    return not (may_be_empty(name) or find_objects(name))


def may_be_empty(name: str) -> bool:
    return name.endswith("/") or glob.has_magic(name)


def size_of(file: InputFile) -> int:
    return file.size if isinstance(file, S3File) else file.stat().st_size


def named(name: str) -> InputFile | None:
    """The file or object of exactly this name, if it is there."""
    if not is_address(name):
        return path if (path := Path(name).expanduser()).is_file() else None
    return next((file for file in find_objects(name) if file.address == address_of(name)), None)


def of_store(path: Path) -> InputFile:
    """One of a store's own files, under a name that is the same on every machine."""
    if (replica := replica_of(path)) is None or (entry := replica.handing(path)[2]) is None:
        return path
    name = replica.name_of(path)
    return S3File(replica.address / name, replica.address / entry.key, entry.size, entry.digest)


@contextmanager
def listing_once() -> Iterator[None]:
    """Meanwhile each input is listed once, however often it is asked about."""
    token = _found.set({})
    try:
        yield
    finally:
        _found.reset(token)


def find_objects(name: str) -> list[S3File]:
    """The object of this name, or else those in this folder, or else those that match this pattern."""
    found = {} if (kept := _found.get()) is None else kept
    if name not in found:
        found[name] = _find(address_of(name))
    return found[name]


def _find(address: Address) -> list[S3File]:
    bucket, key = Bucket(Address(address.bucket, "")), address.key.rstrip("/")
    if key and key == address.key and (single := bucket.describe(key)):
        near = [single]
        if place := files.companions_place(PurePosixPath(key).name):
            near = bucket.listing("/".join(key.split("/")[: -place[0] - 1]), is_deep=False)
        return _as_files(address.bucket, [single], near)
    folder, near = key, bucket.listing(key)
    wanted = near
    if not near and glob.has_magic(key):
        folder = re.split(r"[*?[]", key)[0].rpartition("/")[0]
        near, matches = bucket.listing(folder), re.compile(glob_as_regex(key) + "(?:/|$)").match
        wanted = [listed for listed in near if matches(listed.key)]
    stores = _stores_among(near)
    # An empty object may only stand for a folder.
    return _as_files(
        address.bucket,
        [
            listed
            for listed in wanted
            if listed.size
            and not listed.key.startswith(stores)
            and not any(map(files.is_passed_over, listed.key[len(folder) :].split("/")))
        ],
        near,
    )


def _stores_among(near: list[Listed]) -> tuple[str, ...]:
    """What the keys of stores start with. The user's own objects may lie beside them."""
    homes = [listed.key.removesuffix(HEAD) for listed in near if PurePosixPath(listed.key).name == HEAD]
    return tuple(home + name for home in homes for name in (HEAD, f"{FILES}/", REPORT))


def _as_files(bucket: str, wanted: list[Listed], near: list[Listed]) -> list[S3File]:
    keys, companions = sorted(listed.key for listed in near), dict[str, list[Listed]]()
    for listed in near:
        if (path := PurePosixPath(listed.key)).name.lower() in files.COMPANION_NAMES:
            companions.setdefault(str(path.parent), []).append(listed)

    def first_key(start: str) -> str | None:
        at = bisect_left(keys, start)
        return keys[at] if at < len(keys) and keys[at].startswith(start) else None

    def as_file(listed: Listed) -> S3File:
        path, address, beside = PurePosixPath(listed.key), Address(bucket, listed.key), []
        if (place := files.companions_place(path.name)) and place[0] < len(path.parents):
            others = companions.get(str(path.parents[place[0]]), [])
            beside = [as_file(other) for other in others if PurePosixPath(other.key).name.lower() in place[1]]
        starts = [(folder + sign.rstrip("*"))[1:] for _, folder, sign in files.signs_for(f"/{listed.key}")]
        signs = filter(None, map(first_key, starts))
        stamp = digest_of([listed.etag, listed.size, *(other.stamp for other in beside)])
        return S3File(address, address, listed.size, stamp, tuple(beside), tuple(signs))

    return list(map(as_file, wanted))


class Downloads:
    """Local `paths` for inputs. Objects lie as in their bucket, so that readers find their companions."""

    def __init__(self, inputs: Sequence[InputFile], folder: Path) -> None:
        self._folder = folder
        self.paths = [self._path(file.address) if isinstance(file, S3File) else file for file in inputs]
        objects = [file for file in inputs if isinstance(file, S3File)]
        needed = {other.address: other for file in objects for other in (file, *file.companions)}
        for address in {*needed, *(file.address._replace(key=key) for file in objects for key in file.signs)}:
            self._path(address).parent.mkdir(parents=True, exist_ok=True)
            self._path(address).touch()
        with ThreadPoolExecutor(TRANSFERS) as pool:
            list(pool.map(self._download, needed.values()))

    def _path(self, address: Address) -> Path:
        return self._folder / address.bucket / address.key

    def _download(self, file: S3File) -> None:
        path, bucket = self._path(file.address), Bucket(Address(file.stored.bucket, ""))
        if not files.NO_POSTS_BY_NAME.fullmatch(path.name) and not bucket.download(file.stored.key, path):
            raise TransientError(f"{file} has gone since it was listed.")

    def shown(self, value: Any) -> Any:
        """A text, or JSON, with the objects' addresses in place of their paths."""
        if isinstance(value, dict):
            return {self.shown(key): self.shown(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.shown, value))
        return value.replace(f"{self._folder}/", SCHEME) if isinstance(value, str) else value


@contextmanager
def downloaded(inputs: Sequence[InputFile]) -> Iterator[Downloads]:
    with TemporaryDirectory(prefix="influence-") as folder:
        downloads = Downloads(inputs, Path(folder))
        try:
            yield downloads
        except InfluenceError as error:
            error.args = tuple(downloads.shown(error.args))
            raise
