"""Reading posts from a file or a frame, in whatever format they are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl

from data_contracts.settings.sources import InputSettings
from data_contracts.tables.snapshot import IS_POST, RECORDS, REFERENCES, REFERRED_AUTHORS
from flows.sources import (
    containers,
    files,
    json_frames,
    json_lines,
    json_places,
    json_trees,
    records,
    sheets,
    streams,
)
from flows.sources.formats import table
from flows.sources.formats.file_formats import TableFormat, TextFormat
from flows.sources.formats.json_format import JsonFormat
from flows.sources.formats.registry import JSON_FORMATS, OF_SITE, TABLE_FORMATS, TEXT_FORMATS
from flows.sources.json_trees import Record
from flows.sources.streams import Source
from flows.sources.tally import LINE, Chunk, NoPostsError, Tally, made

__all__ = ["NoPostsError", "Reading", "read_frame", "read_posts"]

_RECORDS_FORMAT = "records"
_REFERS = pl.any_horizontal(pl.col(*REFERENCES.values(), *REFERRED_AUTHORS).is_not_null())
_REFERS |= pl.col("mentions").list.len() > 0


T = TypeVar("T")


class _Finished(NamedTuple):
    result: Any
    tally: Tally
    # How many records each file gave, by its place.
    sizes: dict[int, int]
    posts: int
    referring: int


def _finish(then: Callable[[pl.DataFrame], Any], site: str | None, part: tuple[Chunk, Tally]) -> _Finished:
    with containers.explaining(tally := part[1]):
        chunk = made(part[0], tally)
        chunk = chunk if tally.format == _RECORDS_FORMAT else records.finish(chunk, tally, site)
        if site and tally.format in OF_SITE:
            chunk = OF_SITE[tally.format](chunk, site)
        if chunk.is_empty():
            return _Finished(None, tally, {}, 0, 0)
        places = tally.places_of(chunk[LINE])
        chunk = chunk if places.is_sorted() else chunk.sort(pl.lit(places), maintain_order=True)
        chunk = RECORDS.conform(RECORDS.completed(chunk.drop(LINE)))
        counts = chunk.select(posts=IS_POST.sum(), referring=(IS_POST & _REFERS).sum()).row(0)
    return _Finished(then(chunk), tally, dict(places.value_counts().iter_rows()), *counts)


class Reading:
    """Iterates chunks of RECORDS. All else is complete once the last has been taken.

    Nothing is read before then, so iterating is what raises `NoPostsError` or another `InputError`.
    """

    def __init__(
        self,
        name: str,
        chunks: Callable[[Tally], Iterator[Chunk]],
        site: str | None,
        paths: dict[int, Path],
    ) -> None:
        self._chunks, self._site = chunks, site and site.rstrip("/")
        self.tally = Tally(name, paths=paths)
        # How many of the records each file gave. They come in the files' order.
        self.sizes: list[int] = []
        self._posts = self._referring = 0

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (records for records, _ in self.mapped(pl.DataFrame.clone))

    def mapped(self, then: Callable[[pl.DataFrame], T], spread: Callable = map) -> Iterator[tuple[T, int]]:
        """`then` of each chunk, with the chunk's size. `spread` may have the chunks finished elsewhere."""
        tally = self.tally = Tally(self.tally.name, paths=self.tally.paths)
        self.sizes, self._posts, self._referring = [0] * max(1, len(tally.paths)), 0, 0
        with containers.explaining(tally):
            parts = ((chunk, tally.branch()) for chunk in self._chunks(tally))
            for done in spread(partial(_finish, then, self._site), parts):
                tally.absorb(done.tally)
                for place, size in done.sizes.items():
                    self.sizes[place] += size
                self._posts, self._referring = self._posts + done.posts, self._referring + done.referring
                if done.sizes:
                    yield done.result, sum(done.sizes.values())
        tally.has_global_ids |= bool(self._site) and tally.format in OF_SITE
        tally.refuse_if_many_bad()
        # A crawler's quiet day is an empty file of records.
        if not any(self.sizes) and tally.format != _RECORDS_FORMAT:
            left_out = f" Left out: {', '.join(tally.skipped)}." if tally.skipped else ""
            raise NoPostsError(f"{tally.name} holds no posts.{left_out}")

    @property
    def summary(self) -> dict[str, Any]:
        tally = self.tally
        summary: dict[str, Any] = {
            "format": tally.format,
            "columns": tally.columns,
            "skipped": dict(tally.skipped),
            "has_global_ids": tally.has_global_ids,
            "warnings": tally.warnings,
            "posts": self._posts,
            "referring": self._referring,
        }
        return summary | ({"encoding": tally.encoding} if tally.encoding else {})

    @property
    def set_aside(self) -> pl.DataFrame:
        """The bad lines' numbers and faults; never their content."""
        schema: dict[str, Any] = {"line": pl.Int64, "reason": pl.String}
        return pl.DataFrame(sorted(self.tally.bad), schema=schema, orient="row")


def read_posts(path: str | Path, settings: InputSettings) -> Reading:
    """One file, which is no archive."""
    return read_source(Path(path), {1: Path(path)}, settings)


def read_source(source: Source, paths: dict[int, Path], settings: InputSettings) -> Reading:
    return Reading(str(source), lambda tally: _from_source(source, settings, tally), settings.site_url, paths)


def read_frame(frame: Any, settings: InputSettings) -> Reading:
    """A Polars or pandas frame, read as a table."""

    def chunks(tally: Tally) -> Iterator[Chunk]:
        return _from_sheets([sheets.frame_sheet(frame, tally)], settings, tally)

    return Reading("The frame", chunks, settings.site_url, {})


def text_format(head: bytes) -> TextFormat | None:
    start = json_lines.as_text(head[: 1 << 16]).lstrip()
    return next((kind for kind in TEXT_FORMATS if kind.recognises(start)), None)


def json_format(sample: list[Record], settings: InputSettings) -> tuple[JsonFormat | None, bool]:
    """The format of the shallowest record that has one, and whether its records lie within others."""
    if kind := next((kind for kind in JSON_FORMATS if any(map(kind.recognises, sample))), None):
        others = [record for record in sample if not kind.recognises(record)]
        others += [record[key] for record in sample for key in filter(json_trees.is_nest, record)]
        return kind, any(map(kind.recognises, json_trees.objects(others)))
    for record in json_trees.objects(sample, {key for kind in JSON_FORMATS for key in kind.passed_over}):
        if kind := next((kind for kind in JSON_FORMATS if kind.recognises(record)), None):
            # A post of another kind may carry a tweet.
            own = table.match(
                [key for key, value in sample[0].items() if type(value) not in (list, dict)], settings
            )
            is_post = own.keys() >= {"author", "created_at", "text"} and "title" not in own["text"].lower()
            return (None, False) if is_post else (kind, True)
    return None, False


def _from_source(path: Source, settings: InputSettings, tally: Tally) -> Iterator[Chunk]:
    if reason := files.why_no_posts(tally.paths[1]):
        raise NoPostsError(f"{path} holds no posts: {reason}.")
    head = streams.head(path)
    if len(head) <= 1 << 16 and not json_lines.as_text(head).strip():
        raise NoPostsError(f"{path} holds no posts: it is empty.")
    if text := text_format(head):
        tally.format, tally.has_global_ids = text.name, text.has_global_ids
        return text.read(path, tally)
    if json_lines.is_json(head) and (sample := json_frames.sample(json_lines.record_lines(path, head))):
        kind, is_nested = json_format(sample, settings)
        if not kind:
            return _from_sheets(
                [json_places.posts_sheet(path, head, sample, settings, tally)], settings, tally
            )
        tally.format, tally.has_global_ids = kind.name, kind.has_global_ids
        return kind.read(json_lines.record_lines(path, head), tally, is_nested=is_nested)

    def score(names: Sequence[str]) -> int:
        return len(table.match(names, settings))

    return _from_sheets(containers.open_sheets(path, head, settings.encoding, score, tally), settings, tally)


def _from_sheets(found: Iterable[sheets.Sheet], settings: InputSettings, tally: Tally) -> Iterator[Chunk]:
    refusals = []
    for sheet in found:
        if sheet.container == "parquet" and {"is_embedded", "is_deletion"} <= set(sheet.names) <= set(
            RECORDS.columns
        ):
            tally.format, tally.has_global_ids = _RECORDS_FORMAT, True
            yield from sheet.read(sheet.names, ())
            continue
        plain = TableFormat(f"table ({sheet.container})", bool, table.chunks, has_global_ids=False)
        kind = next((kind for kind in TABLE_FORMATS if kind.recognises(sheet.names)), plain)
        try:
            for chunk in kind.read(sheet, settings, tally):
                tally.format, tally.has_global_ids = kind.name, kind.has_global_ids
                yield chunk
        except NoPostsError as refusal:
            refusals.append(refusal)
    if refusals and not tally.format:
        raise refusals[0]
    tally.skip("sheet without posts", len(refusals))
