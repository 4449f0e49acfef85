"""Reads each source file that is new or has changed since the archive took it in."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from data_contracts.errors import InfluenceError, InputError
from data_contracts.settings import InputSettings
from flows.archive import readings
from flows.engine.step import Step, Unit, Work
from flows.sources.files import FEWEST_JOINED, Companions
from flows.sources.objects import InputFile, S3File, downloaded, size_of
from flows.stages.snapshot.sources import source_files, store_of
from flows.store.archive import SourceFile
from flows.store.files import digest_of, file_digest, file_stamp
from flows.store.outputs import Draft, Output
from flows.store.results import Results

VERSION = 5
# Many files are read in units of this size.
_UNIT_BYTES = 256 << 20


class Identities:
    """Tells whether files have changed. A companion of many is looked at once."""

    def __init__(self) -> None:
        self._companions, self._stamp, self._digest = Companions(), cache(file_stamp), cache(file_digest)

    def stamp(self, path: InputFile) -> str:
        if isinstance(path, S3File):
            return path.stamp
        return digest_of([file_stamp(path), *map(self._stamp, self._companions(path))])

    def content(self, path: Path) -> str:
        return digest_of([file_digest(path), *map(self._digest, self._companions(path))])

    def is_as_it_was(self, path: InputFile, known: SourceFile) -> bool:
        if isinstance(path, S3File):
            return known.stamp == path.stamp
        return path.is_file() and (known.stamp == self.stamp(path) or known.content == self.content(path))


def reader_of(settings: InputSettings) -> str:
    return digest_of([VERSION, settings.model_dump(exclude_defaults=True)])


class _Due(NamedTuple):
    files: list[InputFile]
    # Taken before the reading, so that a file that grows meanwhile is read again next time.
    stamps: list[str]
    parts_carry_inputs: bool = True

    def is_within_reach(self) -> bool:
        objects = {file.stored.bucket: file for file in self.files if isinstance(file, S3File)}
        try:
            is_same = list(map(Identities().stamp, self.files)) == self.stamps
            return is_same and all(file.exists() for file in objects.values())
        except (InfluenceError, OSError):
            return False


def _units(results: Results) -> Iterator[Unit]:
    state, reader, identities = results.state, reader_of(results.settings.reading), Identities()
    is_damaged, due = store_of(results).archive.damaged(state.archive), []
    for path in source_files(results) if state.intake.reads_sources else ():
        known = state.archive.files.get(str(path))
        if is_damaged or not known or known.reader != reader or not identities.is_as_it_was(path, known):
            due.append(path)
    # Files that only a new reader makes due are taken in their old order, and so can be placed together.
    turns = {
        name: turn for turn, (name, file) in enumerate(state.archive.files.items()) if file.reader != reader
    }
    for paths in _grouped(sorted(due, key=lambda path: turns.get(str(path), len(state.archive.files)))):
        name = str(paths[0]) + (f" and {len(paths) - 1:,} more" if paths[1:] else "")
        due_files = _Due(paths, list(map(identities.stamp, paths)))
        yield Unit(name, facts=digest_of([list(map(str, paths)), due_files.stamps]), given=due_files)


def _grouped(paths: list[InputFile]) -> Iterator[list[InputFile]]:
    """A few files are a unit each."""
    most_bytes = _UNIT_BYTES if len(paths) >= FEWEST_JOINED else 0
    unit, size = [], 0
    for path in paths:
        unit.append(path)
        if (size := size + size_of(path)) >= most_bytes:
            yield unit
            unit, size = [], 0
    yield from filter(None, [unit])


def run(work: Work[InputSettings]) -> None:
    with downloaded(work.given.files) as downloads:
        _read(work, downloads.paths)
        work.note(**downloads.shown(work.draft.notes))


def _read(work: Work[InputSettings], paths: list[Path]) -> None:
    from flows.archive.intake import summed_up, take_in

    identities, reader = Identities(), reader_of(work.settings)
    seen = {
        str(path): {"stamp": stamp, "content": identities.content(path)}
        for stamp, path in zip(work.given.stamps, paths, strict=True)
    }
    files, faults = {}, []
    found = take_in(work.draft, paths, work.settings, stops_at_fault=len(seen) == 1, spread=work.spread)
    for name, outcomes in found.items():
        if fault := outcomes[0].fault:
            faults.append(str(fault))
        else:
            summary, refused = summed_up(outcomes)
            files[name] = {**seen[name], "reader": reader, "summary": summary, "refused": refused}
    work.note(files=files, faults=faults)


def _record(results: Results, _: Unit, output: Output) -> None:
    """A file's fault does not keep the others of its unit out of the archive."""
    faults, named = list(output.notes["faults"]), set(results.state.sources)
    for name, file in output.notes["files"].items():
        if file["refused"] and name in named:
            faults.append(file["refused"])
        else:
            results.state.intake.readings[name] = output
    if faults:
        raise InputError(faults[0])


def read_frame_into(results: Results, frame: Any) -> None:
    """A frame goes the way of a file, under a name that its content gives it."""
    from flows.sources.read import read_frame

    intake, settings, archive = results.state.intake, results.settings.reading, results.state.archive
    with Draft(results.root, readings.STEP) as draft:
        reading = read_frame(frame, settings)
        chunks = readings.write_chunks(draft, reading)
        file = SourceFile(
            content=digest_of(draft.digests), reader=reader_of(settings), summary=reading.summary
        )
        intake.frames.append(name := f"frame {file.content}")
        readings.note_whole(draft, name, chunks, file)
        if name not in archive.files or store_of(results).archive.damaged(archive):
            intake.readings[name] = draft.commit()


STEP = Step(
    name=readings.STEP,
    stage="snapshot",
    version=VERSION,
    function=run,
    settings=lambda settings: settings.reading,
    after=("crawl",),
    units=_units,
    record=_record,
)
