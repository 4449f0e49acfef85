"""Reads the table of follows. If its file is gone, the stored table stands."""

from collections.abc import Iterator

import polars as pl

from data_contracts.errors import InputError
from data_contracts.settings.aliases import Aliases
from data_contracts.tables.snapshot import FOLLOWS
from flows.archive.erasure import follows_without_forgotten
from flows.engine.step import Step, Unit, Work
from flows.sources.objects import S3File, downloaded, named
from flows.stages.snapshot.aliases import as_people
from flows.stages.snapshot.sources import store_of
from flows.store.files import digest_of, file_digest, read_parquet
from flows.store.outputs import Output
from flows.store.results import Results


def _units(results: Results) -> Iterator[Unit]:
    state, forgotten = results.state, store_of(results).forgotten()
    held, name, stored = state.follows, state.follows_file, None
    file = named(name) if name and (state.intake.reads_sources or not held) else None
    if name and not file:
        if not held:
            raise InputError(f"{name}: no such file.")
        stored, content = results.path(FOLLOWS), held.notes.get("content")
    else:
        content = file and (file.stamp if isinstance(file, S3File) else file_digest(file))
    notes = {"content": content, "forgotten": forgotten.version}
    if aliases := state.settings.aliases:
        notes["aliases"] = digest_of(aliases)
    if not held or held.notes != notes or not held.is_intact(results.root):
        facts = [notes, stored and digest_of(results.find(FOLLOWS))]
        yield Unit(state.follows_file or "none", facts=facts, given=(file, stored, forgotten, notes))


def run(work: Work[Aliases]) -> None:
    from flows.sources.side_tables import read_follows

    file, stored, forgotten, notes = work.given
    if file:
        with downloaded([file]) as downloads:
            follows = read_follows(downloads.paths[0])
    else:
        follows = read_parquet(stored) if stored else FOLLOWS.empty()
    follows = follows_without_forgotten(follows, forgotten)
    if work.settings:
        follows = follows.select(as_people(pl.col(side), work.settings) for side in FOLLOWS.key)
        follows = follows.filter(pl.col("follower") != pl.col("followed")).unique(maintain_order=True)
    work.write(FOLLOWS, follows)
    work.note(**notes)


def _record(results: Results, _: Unit, output: Output) -> None:
    results.state.follows = output


STEP = Step(
    name=FOLLOWS.name,
    stage="snapshot",
    version=1,
    function=run,
    settings=lambda settings: settings.aliases,
    writes=(FOLLOWS,),
    units=_units,
    record=_record,
)
