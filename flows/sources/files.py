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
    # Comments that are numbered apart find their posts in a file that was read before them.
    return sorted(found, key=lambda path: ("comment" in path.name.lower(), path.parts))


def is_missing(name: str) -> bool:
    """Whether an input's file or folder is gone. A pattern is judged by the folder that it starts in."""
    path = Path(name)
    fixed = next(folder for folder in (path, *path.parents) if not glob.has_magic(str(folder)))
    return not path.exists() and not fixed.exists()


class Companions:
    """The files near a file whose content its reader uses too. Each folder is listed once."""

    def __init__(self) -> None:
        self._found: dict[tuple[int, str], tuple[Path, ...]] = {}

    def __call__(self, path: Path) -> tuple[Path, ...]:
        for rule, (pattern, levels, names) in enumerate(_COMPANIONS):
            if pattern.match(path.name):
                folder = str(path).rsplit(os.sep, levels + 1)[0] or os.sep
                if (rule, folder) not in self._found:
                    listed = sorted(Path(folder).glob("*"))
                    self._found[rule, folder] = tuple(
                        other for other in listed if other.name.lower() in names
                    )
                return self._found[rule, folder]
        return ()


def companions(path: Path) -> tuple[Path, ...]:
    return Companions()(path.absolute())


def why_no_posts(path: Path) -> str | None:
    """A reason, if its name or place gives one."""
    if NO_POSTS_BY_NAME.fullmatch(path.name):
        return "by its name it is a note, a script or a picture"
    for found in _OTHER_FILE.finditer(text := path.as_posix()):
        export, _, sign = _OTHER_FILES[(found.lastindex or 0) - 1]
        if any(Path(text[: found.start() + 1]).glob(sign)):
            return f"it is a side file or a private chat of a {export} export"
    return None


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
            if not name.startswith((".", "~$")) and name not in _LITTER:
                yield from [path / name] if is_file else _walk(path / name, seen)
