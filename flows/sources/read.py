"""Reading posts from a file or a frame, in whatever format they are."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from data_contracts.settings.sources import InputSettings
from data_contracts.tables.snapshot import RECORDS
from flows.sources import containers, json_frames, json_lines, records, sheets, streams
from flows.sources.formats import convokit, table
from flows.sources.formats.file_formats import TableFormat
from flows.sources.formats.json_format import JsonFormat
from flows.sources.formats.registry import JSON_FORMATS, TABLE_FORMATS, TEXT_FORMATS
from flows.sources.tally import LINE, NoPostsError, Tally

__all__ = ["NoPostsError", "Reading", "read_frame", "read_posts"]

_RECORDS_FORMAT = "records"
# Notes and scripts may spell out a table's header, and must not be taken for the table.
_NOTES = re.compile(
    r"(?:readme|license|licence)(?:\.txt)?|.*\.(?:md|rst|toml|ya?ml|py|r|sql|sh|ipynb|pdf|doc)"
)


class Reading:
    """Iterates chunks of RECORDS. `summary` and `set_aside` are complete once the last has been taken.

    Nothing is read before then, so iterating is what raises `NoPostsError` or another `InputError`.
    """

    def __init__(self, name: str, chunks: Callable[[Tally], Iterator[pl.DataFrame]]) -> None:
        self._chunks = chunks
        self._tally = Tally(name)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        tally = self._tally = Tally(self._tally.name)
        posts = 0
        with containers.explaining(tally):
            for chunk in self._chunks(tally):
                chunk = chunk if tally.format == _RECORDS_FORMAT else records.finish(chunk, tally)
                posts += chunk.height
                if chunk.height:
                    yield chunk
        tally.refuse_if_many_bad()
        # A crawler's quiet day is an empty file of records.
        if not posts and tally.format != _RECORDS_FORMAT:
            raise NoPostsError(f"{tally.name} holds no posts.")

    @property
    def summary(self) -> dict[str, Any]:
        tally = self._tally
        summary: dict[str, Any] = {
            "format": tally.format,
            "columns": tally.columns,
            "skipped": dict(tally.skipped),
            "has_global_ids": tally.has_global_ids,
            "warnings": tally.warnings,
        }
        return summary | ({"encoding": tally.encoding} if tally.encoding else {})

    @property
    def set_aside(self) -> pl.DataFrame:
        """The bad lines' numbers and faults; never their content."""
        schema: dict[str, Any] = {"line": pl.Int64, "reason": pl.String}
        return pl.DataFrame(sorted(self._tally.bad), schema=schema, orient="row")


def read_posts(path: str | Path, settings: InputSettings) -> Reading:
    return Reading(str(path), lambda tally: _from_file(Path(path), settings, tally))


def read_frame(frame: Any, settings: InputSettings) -> Reading:
    """A Polars or pandas frame, read as a plain table."""
    return Reading(
        "The frame", lambda tally: _from_sheets([sheets.frame_sheet(frame, tally)], settings, tally)
    )


def _from_file(path: Path, settings: InputSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    if convokit.is_other_file(path):
        raise NoPostsError(f"{path} holds no posts: those of a ConvoKit corpus are in its utterances.")
    if _NOTES.fullmatch(path.name.lower()):
        raise NoPostsError(f"{path} holds no posts: by its name it is a note or a script.")
    head, tally.paths = streams.head(path), {1: path}
    start = json_lines.as_text(head[: 1 << 16]).lstrip()
    if not start and len(head) <= 1 << 16:
        raise NoPostsError(f"{path} holds no posts: it is empty.")
    for text_format in TEXT_FORMATS:
        if text_format.recognises(start):
            tally.format, tally.has_global_ids = text_format.name, text_format.has_global_ids
            return text_format.read(path, tally)
    if json_lines.is_json(head):
        sample = json_frames.sample(json_lines.record_lines(path, head))
        for json_format in JSON_FORMATS:
            if any(map(json_format.recognises, sample)):
                return _from_json(path, head, json_format, (), tally)
        wrapped = json_frames.envelopes(sample)
        for json_format in JSON_FORMATS:
            keys = [key for key, items in wrapped.items() if any(map(json_format.recognises, items))]
            if keys and len(table.match(list(sample[0]), settings)) < 4:
                # A list that is empty on the first pages may fill on later ones.
                keys += [key for key, items in wrapped.items() if not items and key.isidentifier()]
                return _from_json(path, head, json_format, keys, tally)

    def score(names: Sequence[str]) -> int:
        return len(table.match(names, settings))

    return _from_sheets(containers.open_sheets(path, head, settings.encoding, score, tally), settings, tally)


def _from_json(
    path: Path, head: bytes, json_format: JsonFormat, inside: Sequence[str], tally: Tally
) -> Iterator[pl.DataFrame]:
    tally.format, tally.has_global_ids = json_format.name, json_format.has_global_ids
    complete = json_format.beside(path) if json_format.beside else lambda chunk: chunk
    lines = json_lines.record_lines(path, head)
    for chunk in json_frames.frames(lines, json_format.shape, tally, inside=inside, mark=json_format.mark):
        yield complete(json_format.convert(chunk, tally))


def _from_sheets(
    found: Iterable[sheets.Sheet], settings: InputSettings, tally: Tally
) -> Iterator[pl.DataFrame]:
    refusals = []
    for sheet in found:
        if sheet.container == "parquet" and list(sheet.names) == list(RECORDS.columns):
            tally.format, tally.has_global_ids = _RECORDS_FORMAT, True
            yield from (RECORDS.conform(chunk.drop(LINE)) for chunk in sheet.read(sheet.names, ()))
            continue
        try:
            plain = TableFormat(f"table ({sheet.container})", bool, table.read, has_global_ids=False)
            kind = next((kind for kind in TABLE_FORMATS if kind.recognises(sheet.names)), plain)
            for chunk in kind.read(sheet, settings, tally):
                tally.format, tally.has_global_ids = kind.name, kind.has_global_ids
                yield chunk
        except NoPostsError as refusal:
            refusals.append(refusal)
    if refusals and not tally.format:
        raise refusals[0]
    tally.skip("sheet without posts", len(refusals))
