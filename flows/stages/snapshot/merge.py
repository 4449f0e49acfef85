"""Takes the readings into the archive."""

from collections.abc import Iterator
from pathlib import Path

from data_contracts.errors import InputError
from flows.archive.merging import Change, merge
from flows.engine.step import Files, Step, Unit, Work
from flows.sources.objects import named
from flows.stages.snapshot.layout import lay_out
from flows.stages.snapshot.read import Identities
from flows.stages.snapshot.sources import missing_sources, source_files, store_of
from flows.store.archive import Catalogue
from flows.store.outputs import Output
from flows.store.ranges import difference
from flows.store.results import Results
from flows.store.state import State


def _units(results: Results) -> Iterator[Unit]:
    state, store = results.state, store_of(results)
    catalogue, intake, identities = state.archive, state.intake, Identities()
    present = {*map(str, source_files(results)), *intake.frames}
    absent = [name for name in catalogue.files if name not in present] if intake.is_restart else []
    change = Change(
        store.archive,
        catalogue,
        store.forgotten(),
        results.root,
        intake.readings,
        present,
        mirrors=_mirrors(state, present),
        is_restart=intake.is_restart,
        elsewhere=[
            name
            for name in absent
            if not Path(name).is_relative_to(Path(store.location, store.inbox.name))
            and (file := named(name))
            and identities.is_as_it_was(file, catalogue.files[name])
        ],
        accepts_loss=intake.accepts_loss,
        damaged=store.archive.damaged(catalogue),
    )
    if intake.is_restart:
        _require_posts(change)
    has_surplus = intake.is_restart and (
        absent or difference(catalogue.serials(), catalogue.held_by(present))
    )
    is_outdated = change.damaged or change.forgotten.version != catalogue.forgotten
    if (
        change.readings
        or has_surplus
        or is_outdated
        or change.deleted_by_mirrors(catalogue.files, catalogue.serials())
    ):
        files: Files = {("input", str(place)): file for place, file in enumerate(change.inputs())}
        yield Unit("into the archive", given=change, files=files)


def _mirrors(state: State, present: set[str]) -> set[str]:
    """A file that has left a mirrored folder counts, but not one whose whole source is out of reach."""
    patterns = state.settings.mirrors
    if not patterns or not state.intake.reads_sources or state.intake.has_faults or missing_sources(state):
        return set()
    folders = [Path(source) for source in state.sources]
    return {
        name
        for name in state.archive.files
        if any(path.match(pattern) for path in (Path(name), *Path(name).parents) for pattern in patterns)
        and (
            name in present or any(Path(name).is_relative_to(f) or Path(name).match(str(f)) for f in folders)
        )
    }


def _require_posts(change: Change) -> None:
    known = {name: file.refused for name, file in change.catalogue.files.items()}
    known |= {name: reading.notes["files"][name]["refused"] for name, reading in change.readings.items()}
    refusals = [known.get(name) for name in sorted(change.present)]
    if refusals and all(refusals):
        raise InputError(refusals[0])


def run(work: Work[None]) -> None:
    catalogue, changes, refusal = merge(work.given, work.draft, work.spread)
    work.note(catalogue=catalogue.model_dump(mode="json"), changes=changes, refusal=refusal)


def _record(results: Results, _: Unit, output: Output) -> None:
    state, catalogue = results.state, Catalogue(**output.notes["catalogue"])
    refusal = output.notes["refusal"]
    if state.intake.has_inputs:  # a refused request must leave no mark
        if refusal:
            raise InputError(refusal)
        lay_out(state.model_copy(update={"archive": catalogue}))
    store_of(results).archive.commit(
        catalogue, [output.file(results.root, name).path for name in output.digests]
    )
    state.archive, state.intake.changes = catalogue, output.notes["changes"]
    if refusal:
        raise InputError(refusal)


STEP = Step(
    name="merge",
    stage="snapshot",
    version=1,
    function=run,
    settings=lambda _: None,
    after=("read",),
    units=_units,
    record=_record,
    is_cached=False,
)
