"""Keeps JAX's programs on disk, so that only the first night traces and compiles them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from threading import Lock

import jax
import numpy as np
from jax.experimental.compilation_cache.compilation_cache import reset_cache
from platformdirs import user_cache_path

import ttim_core
from data_contracts.settings.ttim import TtimSettings
from flows.store.files import digest_of, drafting, file_digest
from ttim_core import constants
from ttim_core.training import Programs, example_arguments, structure_of

_FOLDER, _LEAST_SECONDS = "jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"
# The modules of `ttim_core` that shape the programs.
SOURCES = (
    "programs",
    "network",
    "attention",
    "lstm",
    "objective",
    "training",
    "episodes",
    "frames",
    "neighbourhood",
)
_NAMES = Programs._fields[1:]
_LOADING = Lock()


def _folder() -> Path:
    # Each environment has its own, since JAX compresses with whichever library it finds.
    return user_cache_path("influence") / f"jax-{digest_of(sys.prefix)[:8]}"


@contextmanager
def keeping_compiled_programs() -> Iterator[None]:
    """A caller's own cache is used as it is, and their settings are put back."""
    ours = {_FOLDER: str(_folder()), _LEAST_SECONDS: 0}
    theirs = {name: getattr(jax.config, name) for name in ours}
    _configure(theirs if theirs[_FOLDER] else ours)
    try:
        yield
    finally:
        _configure(theirs)


def _configure(values: dict) -> None:
    for name, value in values.items():
        jax.config.update(name, value)
    reset_cache()


def kept_programs(settings: TtimSettings, top_words: int) -> Programs:
    """Tracing them takes longer than a night's training does."""
    numbers = [np.ravel(value).tolist() for name, value in vars(constants).items() if name.isupper()]
    with _LOADING:
        return _load(structure_of(settings), top_words, digest_of(numbers))


@cache
def _load(structure: TtimSettings, top_words: int, numbers: str) -> Programs:
    code = [file_digest(Path(ttim_core.__file__).with_name(f"{name}.py")) for name in SOURCES]
    libraries = [jax.default_backend(), *map(version, ("jax", "jaxlib", "flax", "optax"))]
    key = digest_of([structure, top_words, numbers, code, libraries])
    paths = [_folder() / f"{key}.{name}" for name in _NAMES]
    try:
        contents = list(map(_read, paths))
    except (OSError, ValueError):
        contents = _traced(structure, top_words)
        with suppress(OSError):  # no folder can be written to, as in a read-only container
            for path, content in zip(paths, contents, strict=True):
                with drafting(path) as draft:
                    draft.write_bytes(_checksum(content) + content)
    return Programs(top_words, *(jax.jit(jax.export.deserialize(bytearray(each)).call) for each in contents))


def _checksum(content: bytes) -> bytes:
    return digest_of(content.hex()).encode()


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        checksum, content = file.read(len(_checksum(b""))), file.read()
    if checksum != _checksum(content):
        raise ValueError(f"{path} is damaged")
    return content


def _traced(structure: TtimSettings, top_words: int) -> list[bytes]:
    from ttim_core.programs import build_programs

    programs = build_programs(structure, top_words)
    return [
        bytes(jax.export.export(getattr(programs, name))(*arguments).serialize())
        for name, arguments in zip(_NAMES, example_arguments(programs, structure), strict=True)
    ]
