"""Writes a file for the user in one step, and never over something that the store depends on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from data_contracts.errors import InputError
from flows.store.files import DRAFT_PREFIX
from flows.store.results import Results


@contextmanager
def replacing(path: Path, results: Results) -> Iterator[Path]:
    """Yields a draft that becomes `path` if the block ends well."""
    path, state = path.resolve(), results.state
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    inputs = [Path(name).resolve() for name in (*state.archive.files, state.follows_file) if name]
    outputs = results.root.resolve()
    is_manifest = path.parent == outputs.parent and path.suffix == ".json"
    is_stored = any(path.is_relative_to(outputs.with_name(name)) for name in ("outputs", "archive", "inbox"))
    if path in inputs or is_stored or is_manifest:
        raise InputError(f"{path} is one of the store's own inputs or files. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=DRAFT_PREFIX) as folder:
        yield Path(folder, "draft")
        Path(folder, "draft").replace(path)
