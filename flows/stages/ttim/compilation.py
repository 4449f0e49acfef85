"""Keeps JAX's compiled programs on disk, so that only the first night compiles."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache
from platformdirs import user_cache_path

from flows.store.files import digest_of

_FOLDER, _LEAST_SECONDS = "jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"


@contextmanager
def keeping_compiled_programs() -> Iterator[None]:
    """A caller's own cache is used as it is, and their settings are put back."""
    # Each environment has its own, since JAX compresses with whichever library it finds.
    ours = {
        _FOLDER: str(user_cache_path("influence") / f"jax-{digest_of(sys.prefix)[:8]}"),
        _LEAST_SECONDS: 0,
    }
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
