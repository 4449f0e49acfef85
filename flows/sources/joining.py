"""Reads many small files of one layout as one file, since starting a reading costs more than 1,000 posts do.

The result is that of reading each alone. So a file with a fault, or whose ids are at odds with another's, is
taken out and read alone.
"""

import codecs
import io
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl

from data_contracts.errors import InputError
from data_contracts.settings.sources import InputSettings
from data_contracts.tables.snapshot import IS_POST
from flows.sources import files, json_frames, sheets, streams
from flows.sources.read import NoPostsError, Reading, json_format, read_source, text_format
from flows.sources.tally import LINE

_JOINED_BYTES = 32 << 20
_TOP = msgspec.json.Decoder(list[msgspec.Raw] | dict[str, msgspec.Raw])
_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_JSON, _PARQUET, _TABLE = "json", "parquet", "table"


class Joint(NamedTuple):
    """Files that are read already, or one that is to be read alone."""

    paths: list[Path]
    reading: Reading | None = None
    chunks: Sequence[pl.DataFrame] = ()
    refusal: NoPostsError | None = None


class _Piece(NamedTuple):
    path: Path
    content: bytes


def read_jointly(paths: Sequence[Path], settings: InputSettings) -> Iterator[Joint]:
    """The paths keep their order, but that each joins the first of its layout."""
    if len(paths) < files.FEWEST_JOINED:
        yield from (Joint([path]) for path in paths)
        return
    layouts, size = _Layouts(settings), 0
    groups: dict[Hashable, list[_Piece]] = defaultdict(list)
    for number, path in enumerate(paths, 1):
        layout, content = layouts.of(path) or (path, b"")
        groups[layout].append(_Piece(path, content))
        size += len(content)
        if size >= _JOINED_BYTES or number == len(paths):
            for pieces in groups.values():
                yield from _read(pieces, layouts)
            groups, size = defaultdict(list), 0


class _Layouts:
    def __init__(self, settings: InputSettings) -> None:
        self.settings, self._companions = settings, files.Companions()
        self._formats: dict[tuple[str, ...], tuple[str, bool] | None] = {}

    def of(self, path: Path) -> tuple[Hashable, bytes] | None:
        """What its equals share, and its content as a part of theirs. None if it cannot be joined."""
        try:
            content = b"" if files.why_no_posts(path) else streams.head(path, files.SMALL_BYTES)
        except InputError:
            return None
        content, kind = content.removeprefix(codecs.BOM_UTF8), None
        if len(content) >= files.SMALL_BYTES - len(codecs.BOM_UTF8):
            return None
        if content.startswith(sheets.PARQUET_MAGIC):
            return (_PARQUET, path.parent), content
        start = content[:64].lstrip()[:1]
        if b"\0" in content[:512]:
            return None
        if start in (b"[", b"{"):
            kind, content = self._json(content)
        elif text := text_format(content[:4096]):
            kind, content = (text.name, text.joined(content)) if text.joined else (None, content)
        # An open quote would run on into the next file, and one file's code page would hold for all.
        elif content.count(b'"') % 2 == 0 and content.count(b"\r") == content.count(b"\r\n"):
            is_utf8 = "\ufffd" not in content.decode(errors="replace")
            kind = (_TABLE, content[: content.find(b"\n")].rstrip(), is_utf8)
        ended = content if content.endswith(b"\n") else content + b"\n"
        return ((kind, self._companions(path)), ended) if kind and content else None

    def _json(self, content: bytes) -> tuple[Hashable, bytes]:
        """As JSON Lines. Files whose first records have the same keys are taken to be of one format."""
        try:
            try:
                top = _TOP.decode(content.replace(b"\n", b" "))
                content = b"\n".join(top) if isinstance(top, list) else content.replace(b"\n", b" ")
            except msgspec.DecodeError:
                pass
            keys = tuple(_KEYS.decode(content.partition(b"\n")[0])) if content else ()
        except (ValueError, RecursionError):
            return None, content
        if keys not in self._formats:
            self._formats[keys] = self.json_format(content)
        return (_JSON, self._formats[keys] or keys), content or b"\n"

    def json_format(self, content: bytes) -> tuple[str, bool] | None:
        kind, is_nested = json_format(json_frames.sample([content.splitlines()]), self.settings)
        return (kind.name, is_nested) if kind else None


def _read(pieces: list[_Piece], layouts: _Layouts) -> Iterator[Joint]:
    paths = [piece.path for piece in pieces]
    if len(pieces) < files.FEWEST_JOINED:
        yield from (Joint([path]) for path in paths)
        return
    parts = [pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :]]
    reading = None
    try:
        content, lines = _joined(pieces)
        starts = dict(zip(accumulate(lines, initial=1), paths, strict=False))
        reading = read_source(streams.Joined(str(paths[0]), content), starts, layouts.settings)
        chunks = list(reading)
    except NoPostsError as refusal:
        if reading and not reading.tally.bad and not _passed_over(pieces, reading, layouts):
            yield Joint(paths, reading, refusal=refusal)
            return
    except (InputError, pl.exceptions.PolarsError):
        pass
    else:
        apart = set(reading.tally.places_of(reading.set_aside["line"])) | _passed_over(
            pieces, reading, layouts
        )
        at_odds = set() if reading.tally.has_global_ids else _at_odds(chunks, reading.sizes)
        if not apart and not at_odds:
            yield Joint(paths, reading, chunks)
            return
        parts = _by_folder(pieces) if at_odds else []
        if len(parts) in (0, 1, len(pieces)):
            apart |= at_odds
            parts = [[piece for place, piece in enumerate(pieces) if place not in apart]]
            parts += [[pieces[place]] for place in sorted(apart)]
    for part in parts:
        yield from _read(part, layouts)


def _joined(pieces: list[_Piece]) -> tuple[bytes, list[int]]:
    """With the number of lines or rows in each."""
    if not pieces[0].content.startswith(sheets.PARQUET_MAGIC):
        return b"".join(piece.content for piece in pieces), [piece.content.count(b"\n") for piece in pieces]
    paths = [str(piece.path) for piece in pieces]
    table, joined = pl.read_parquet(paths, glob=False, include_file_paths=LINE), io.BytesIO()
    table.drop(LINE).rechunk().write_parquet(joined, compression="uncompressed")
    sizes = table[LINE].rle().struct.field("len").to_list()
    if len(sizes) < len(paths):
        raise InputError("An empty table would start where the next does.")
    return joined.getvalue(), sizes


def _passed_over(pieces: list[_Piece], reading: Reading, layouts: _Layouts) -> set[int]:
    """JSON files that gave nothing because they are of another format, after all."""
    return {
        place
        for place, (piece, size) in enumerate(zip(pieces, reading.sizes, strict=True))
        if not size
        and piece.content.startswith(b"{")
        and (found := layouts.json_format(piece.content))
        and found[0] != reading.tally.format
    }


def _at_odds(chunks: list[pl.DataFrame], sizes: list[int]) -> set[int]:
    """The files that number their posts or people in another way than some other does."""
    places = pl.int_range(len(sizes), eager=True).repeat_by(pl.Series(sizes)).explode().drop_nulls()
    posts = pl.concat(chunks).with_columns(place=places).filter(IS_POST)
    posts = posts.with_columns(words=pl.struct("author", "created_at", "text").hash())
    numbered = posts.filter(pl.col("author").str.contains(r"^\D{0,5}\d{1,9}$")).drop_nulls("author_name")
    renamed = _differing(numbered, "author", "author_name")
    # A few people change their names; another site changes most.
    is_other_site = 2 * renamed["author"].n_unique() > numbered["author"].n_unique()
    odd = [
        _differing(posts, "post_id", "words"),
        _differing(posts, "words", "post_id"),
        renamed if is_other_site else renamed.clear(),
    ]
    return set(pl.concat(odd)["place"].unique())


def _differing(posts: pl.DataFrame, key: str, value: str) -> pl.DataFrame:
    shared = posts.filter(pl.col(key).is_duplicated())
    return shared.filter((pl.col("place", value).n_unique().over(key) > 1).pipe(pl.all_horizontal))


def _by_folder(pieces: list[_Piece]) -> list[list[_Piece]]:
    """Divided where their paths first differ."""
    routes = [piece.path.parts for piece in pieces]
    depth = next(depth for depth, names in enumerate(zip(*routes, strict=False)) if len(set(names)) > 1)
    folders = defaultdict(list)
    for route, piece in zip(routes, pieces, strict=True):
        folders[route[depth]].append(piece)
    return list(folders.values())
