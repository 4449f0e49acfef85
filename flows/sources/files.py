"""Which files an input names. Light to import, since an unchanged run needs nothing else from here."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from data_contracts.errors import InputError

_COMPRESSED = ("", ".gz", ".zst", ".bz2", ".xz")
_COMPANIONS = {"posts.xml": "users.xml", "comments.xml": "users.xml", "utterances.json": "conversations.json"}
_LITTER = ("__MACOSX", "Thumbs.db", "desktop.ini")


def find_files(inputs: Sequence[str], *, missing_ok: bool = False) -> list[Path]:
    """The files under `inputs` (files, folders or globs), absolute and in the order to read them.

    Hidden files and stores are passed over, unless a file is named directly.
    """
    found: set[Path] = set()
    for name in inputs:
        path = Path(os.path.abspath(Path(name).expanduser()))  # noqa: PTH100 - links stay unresolved
        if path.is_file():
            files = [path]
        elif path.is_dir():
            files = list(_walk(path, set()))
        else:
            found_here = glob.glob(os.path.expanduser(name), recursive=True)  # noqa: PTH111, PTH207
            matches = [Path(os.path.abspath(match)) for match in found_here]  # noqa: PTH100
            outside = [match for match in matches if not any(map(_is_store, match.parents))]
            files = [file for match in outside for file in _walk(match, set())]
        if not files and not missing_ok:
            raise InputError(f"{name} holds no files." if path.is_dir() else f"No file matches {name}.")
        found.update(files)
    # Comments that are numbered apart find their posts in a file that was read before them.
    return sorted(found, key=lambda path: ("comment" in path.name.lower(), path))


def is_missing(name: str) -> bool:
    """Whether an input's file or folder is gone. A pattern is judged by the folder that it starts in."""
    path = Path(name)
    fixed = next(folder for folder in (path, *path.parents) if not glob.has_magic(str(folder)))
    return not path.exists() and not fixed.exists()


def companions(path: Path) -> list[Path]:
    """The files beside `path` whose content its reader uses too."""
    name = path.name.lower()
    wanted = [
        companion + suffix
        for stem, companion in _COMPANIONS.items()
        if name.startswith(stem)
        for suffix in _COMPRESSED
    ]
    return sorted(other for other in path.parent.iterdir() if other.name.lower() in wanted) if wanted else []


def _is_store(folder: Path) -> bool:
    return (folder / "format.json").exists() and (folder / "writer.lock").exists()


def _walk(path: Path, seen: set[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and path.resolve() not in seen and not _is_store(path):
        seen.add(path.resolve())  # links may form a loop
        try:
            children = sorted(path.iterdir())
        except PermissionError as error:
            raise InputError(f"Cannot list {path}: {error.strerror}.") from None
        for child in children:
            if not child.name.startswith((".", "~$")) and child.name not in _LITTER:
                yield from _walk(child, seen)
