"""Reads each source file that is new or has changed since the archive took it in."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from data_contracts.errors import InputError
from data_contracts.settings import InputSettings
from flows.archive import readings
from flows.engine.step import Step, Unit, Work
from flows.sources.files import companions
from flows.stages.snapshot.sources import source_files, store_of
from flows.store.archive import SourceFile
from flows.store.files import digest_of, file_digest, file_stamp
from flows.store.outputs import Draft, Output
from flows.store.results import Results

VERSION = 3


def stamp_of(path: Path) -> str:
    return digest_of(list(map(file_stamp, (path, *companions(path)))))


def content_of(path: Path) -> str:
    return digest_of(list(map(file_digest, (path, *companions(path)))))


def is_as_it_was(path: Path, known: SourceFile) -> bool:
    return path.is_file() and (known.stamp == stamp_of(path) or known.content == content_of(path))


def reader_of(settings: InputSettings) -> str:
    return digest_of([VERSION, settings.model_dump(exclude_defaults=True)])


def _units(results: Results) -> Iterator[Unit]:
    state, reader = results.state, reader_of(results.settings.input)
    is_damaged = store_of(results).archive.damaged(state.archive)
    for path in source_files(results) if state.intake.reads_sources else ():
        known = state.archive.files.get(str(path))
        if is_damaged or not known or known.reader != reader or not is_as_it_was(path, known):
            yield Unit(str(path), facts=[str(path), stamp_of(path)], given=path)


def run(work: Work[InputSettings]) -> None:
    from flows.sources.read import NoPostsError, read_posts

    path, settings = work.given, work.settings
    # Taken first, so that a file that grows meanwhile is read again next time.
    file = SourceFile(stamp=stamp_of(path), content=content_of(path), reader=reader_of(settings))
    try:
        reading = read_posts(path, settings)
        readings.write_chunks(work.draft, reading)
        is_csv = reading.summary["format"] == "table (csv)"
        file.summary = reading.summary | {"may_be_cut_off": is_csv and not _ends_a_line(path)}
    except NoPostsError as refusal:
        file.refused = str(refusal)
    work.note(file=file.model_dump())


def _ends_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4))
        return file.read().rstrip(b"\0").endswith((b"\n", b"\r"))


def _record(results: Results, unit: Unit, output: Output) -> None:
    state, refusal = results.state, output.notes["file"]["refused"]
    if refusal and unit.name in state.sources:
        raise InputError(refusal)
    state.intake.readings[unit.name] = output


def read_frame_into(results: Results, frame: Any) -> None:
    """A frame goes the way of a file, under a name that its content gives it."""
    from flows.sources.read import read_frame

    intake, settings = results.state.intake, results.settings.input
    with Draft(results.root, readings.STEP) as draft:
        reading = read_frame(frame, settings)
        readings.write_chunks(draft, reading)
        file = SourceFile(
            content=digest_of(draft.digests), reader=reader_of(settings), summary=reading.summary
        )
        draft.notes["file"] = file.model_dump()
        intake.frames.append(name := f"frame {file.content}")
        if name not in results.state.archive.files or store_of(results).archive.damaged(
            results.state.archive
        ):
            intake.readings[name] = draft.commit()


STEP = Step(
    name=readings.STEP,
    stage="snapshot",
    version=VERSION,
    function=run,
    settings=lambda settings: settings.input,
    after=("crawl",),
    units=_units,
    record=_record,
)
