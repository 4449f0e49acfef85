"""Which files an input names. Light to import, since an unchanged run needs nothing else from here."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from data_contracts.errors import InputError

# Files under this size are read jointly, if there are so many.
SMALL_BYTES, FEWEST_JOINED = 1 << 20, 8
PACKS = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")
SLACK_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
# Notes and scripts may spell out a table's header, and must not be taken for the table.
NO_POSTS_BY_NAME = re.compile(
    r"(?i)(?:readme|license|licence)(?:\.txt)?|.*\.(?:md|rst|toml|ya?ml|py|r|sql|sh|ipynb|pdf|docx?|pptx?"
    r"|jpe?g|png|gif|webp|svg|heic|mp[34]|m4a|mov|webm|ogg|tgs|css)"
)
_SLACK_LISTS = ("users", "org_users", "channels", "groups", "dms", "mpims")
_COMPRESSED = ("", ".gz", ".zst", ".bz2", ".xz")
# A file of posts, how many folders up its companions are, and their names.
_COMPANIONS = (
    (re.compile(r"(?i)(?:posts|comments)\.xml"), 0, {f"users.xml{end}" for end in _COMPRESSED}),
    (re.compile(r"(?i)utterances\.json"), 0, {f"conversations.json{end}" for end in _COMPRESSED}),
    (SLACK_DAY, 1, {f"{name}.json" for name in _SLACK_LISTS}),
)
COMPANION_NAMES = {name for _, _, names in _COMPANIONS for name in names}
# An export's other files, which may look like posts or be one line of gigabytes: the export, what follows
# its folder in their paths, and a file that the folder then has.
_OTHER_FILES = (
    ("ConvoKit", r"(?:speakers|users|conversations|corpus|index)\.json$", "utterances.json*"),
    (
        "Slack",
        rf"(?:{'|'.join(_SLACK_LISTS)}|\w+_logs|canvases|lists|file_conversations)\.json$",
        "channels.json",
    ),
    ("Slack", r"__uploads/", "channels.json"),
    ("Telegram", r"(?:chats/chat_\d+/)?(?:files|photos|stickers|\w+_messages)/", "result.json"),
    ("GitHub", r"(?:milestones|releases|labels|hooks)/[^/]+\.json$", "issues"),
    ("Facebook or Instagram", r"messages/(?:inbox|archived_threads|message_requests)/", "*"),
    ("Discord", r"[^/]+\.(?:json|csv)_Files/", "*"),
)
_OTHER_FILE = re.compile("/(?:" + "|".join(f"({pattern})" for _, pattern, _ in _OTHER_FILES) + ")")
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
    return sorted(found, key=turn_of)


def turn_of(path: Path) -> tuple[bool, tuple[str, ...]]:
    """Comments that are numbered apart find their posts in a file that was read before them."""
    return "comment" in path.name.lower(), path.parts


def is_passed_over(name: str) -> bool:
    return name.startswith((".", "~$")) or name in _LITTER


def is_missing(name: str) -> bool:
    """Whether an input's file or folder is gone. A pattern is judged by the folder that it starts in."""
    path = Path(name)
    fixed = next(folder for folder in (path, *path.parents) if not glob.has_magic(str(folder)))
    return not path.exists() and not fixed.exists()


def companions_place(name: str) -> tuple[int, set[str]] | None:
    """How many folders up a file of this name has companions, and their names."""
    return next(((levels, names) for pattern, levels, names in _COMPANIONS if pattern.match(name)), None)


class Companions:
    """The files near a file whose content its reader uses too. Each folder is listed once."""

    def __init__(self) -> None:
        self._found: dict[str, list[Path]] = {}

    def __call__(self, path: Path) -> tuple[Path, ...]:
        if (place := companions_place(path.name)) is None:
            return ()
        folder = str(path).rsplit(os.sep, place[0] + 1)[0] or os.sep
        if folder not in self._found:
            listed = sorted(Path(folder).glob("*"))
            self._found[folder] = [other for other in listed if other.name.lower() in COMPANION_NAMES]
        return tuple(other for other in self._found[folder] if other.name.lower() in place[1])


def companions(path: Path) -> tuple[Path, ...]:
    return Companions()(path.absolute())


def why_no_posts(path: Path) -> str | None:
    """A reason, if its name or place gives one."""
    if NO_POSTS_BY_NAME.fullmatch(path.name):
        return "by its name it is a note, a script or a picture"
    for export, folder, sign in signs_for(path.as_posix()):
        if any(Path(folder).glob(sign)):
            return f"it is a side file or a private chat of a {export} export"
    return None


def signs_for(path: str) -> Iterator[tuple[str, str, str]]:
    """Each export of which this may be a side file, with its folder and a file that the folder then has."""
    for found in _OTHER_FILE.finditer(path):
        export, _, sign = _OTHER_FILES[(found.lastindex or 0) - 1]
        yield export, path[: found.start() + 1], sign


def _is_store(folder: Path) -> bool:
    return (folder / "format.json").exists() and (folder / "writer.lock").exists()


def _walk(path: Path, seen: set[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and path.resolve() not in seen and not _is_store(path):
        seen.add(path.resolve())  # links may form a loop
        try:
            with os.scandir(path) as listing:
                children = sorted((child.name, child.is_file()) for child in listing)
        except PermissionError as error:
            raise InputError(f"Cannot list {path}: {error.strerror}.") from None
        for name, is_file in children:
            if not is_passed_over(name):
                yield from [path / name] if is_file else _walk(path / name, seen)
