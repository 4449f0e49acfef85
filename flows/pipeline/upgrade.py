"""Brings a store of format 1 to format 2. Every step can be repeated, so a kill loses nothing.

Format 1 kept a batch of records for each source file. Those become the archive.
"""

import json
from pathlib import Path
from typing import Any

import polars as pl

from data_contracts.errors import StoreError
from data_contracts.tables.snapshot import RECORDS
from flows import progress
from flows.archive import readings
from flows.archive.merging import Change, merge
from flows.sources.files import companions
from flows.stages.snapshot.read import Identities
from flows.store.archive import CATALOGUE, Catalogue, SourceFile
from flows.store.files import digest_of, file_digest, parquet_bytes, remove, replace_file
from flows.store.outputs import MANIFEST, Draft, Output
from flows.store.state import ASKED
from flows.store.store import Store

_BATCHES, _READER_VERSION = "batches", 2


def upgrade(store: Store, *, accepts_loss: bool = False) -> None:
    """The caller holds the store's lock."""
    if not store.needs_upgrade():
        return
    states = {store.publish: store.published(), store.save_pending: store.pending()}
    is_archived = (store.archive.folder / CATALOGUE).exists() and store.archive.catalogue().generation > 0
    batches = {} if is_archived else _sound_batches(store, accepts_loss)
    progress.info("Upgrading the store to format 2, which earlier releases do not open.")
    store.write_format(is_upgrading=True)
    if store.forgotten_file.exists():
        store.save_forgotten(store.forgotten())
    for path in store.inbox.glob("*/**/[0-9]*.parquet"):
        replace_file(path, parquet_bytes(_records(path)))
    if not is_archived:
        _fill_archive(store, batches)
    catalogue = store.archive.catalogue()
    for save, state in states.items():
        if state:
            state.sources = [source for source in state.sources if not _is_frame(source)]
            catalogue.asked = state.model_dump(mode="json", include={*ASKED, "follows", "crawl_since"})
            save(state.model_copy(update={"archive": catalogue}))
    store.archive.commit(catalogue)
    for frame in store.inbox.glob("*frame-*.parquet"):
        remove(frame)
    for step in (_BATCHES, readings.STEP):
        store.discard(step)
    store.write_format()


def _is_frame(name: str) -> bool:
    return Path(name).parent.name == "inbox" and Path(name).name.startswith("frame-")


def _records(path: Path) -> pl.DataFrame:
    try:
        rows = pl.read_parquet(path, glob=False)
    except pl.exceptions.PolarsError:
        return RECORDS.empty()
    return RECORDS.conform(pl.concat([RECORDS.empty(), rows], how="diagonal").fill_null(False))


def _sound_batches(store: Store, accepts_loss: bool) -> dict[str, tuple[Output, dict[str, Any]]]:
    """Each file's batch and input settings. An unfinished `run` may have dropped some that are published."""
    batches: dict[str, tuple[Output, dict[str, Any]]] = {}
    for path in (store.published_file, store.pending_file):
        state = json.loads(path.read_bytes()) if path.exists() else {"batches": {}}
        for name, fields in state["batches"].items():
            if (earlier := batches.pop(name, None)) and earlier[0].key != fields["key"]:
                batches[f"{name} (earlier)"] = earlier
            batches[name] = Output(**fields), state["settings"]["input"]
    if not store.published_file.exists():  # then nothing says which are superseded
        listed = {batch.key for batch, _ in batches.values()}
        found = sorted(
            store.outputs.glob(f"{_BATCHES}/[!.]*/{MANIFEST}"), key=lambda path: path.stat().st_mtime
        )
        others = [Output(**json.loads(path.read_bytes())) for path in found if path.parent.name not in listed]
        batches = {f"batch {batch.key}": (batch, {}) for batch in others} | batches
    for name, (batch, settings) in list(batches.items()):
        if not batch.is_intact(store.outputs):
            if not accepts_loss and not _is_all_in_file(Path(name), batch, settings):
                raise StoreError(
                    f"The stored copy of {name} is damaged, and the file no longer holds the same posts. "
                    "Restore it from a backup, or go on without those posts with --replace and no INPUT."
                )
            del batches[name]
    return batches


def _is_all_in_file(path: Path, batch: Output, settings: dict[str, Any]) -> bool:
    if not path.is_file() or batch.notes["outlived"] or _is_frame(str(path)):
        return False
    digests = list(map(file_digest, (path, *companions(path))))
    return batch.notes["content"] == digest_of([_READER_VERSION, settings, path.name, digests])


def _fill_archive(store: Store, batches: dict[str, tuple[Output, dict[str, Any]]]) -> None:
    read = {}
    for name, (batch, settings) in batches.items():
        file = SourceFile(
            reader="format 1", summary=batch.notes.get("summary"), refused=batch.notes.get("refused")
        )
        if _is_all_in_file(Path(name), batch, settings):
            file.content = Identities().content(Path(name))
        with Draft(store.outputs, readings.STEP) as draft:
            chunks = readings.write_chunks(
                draft, (_records(batch.file(store.outputs, part).path) for part in batch.digests)
            )
            readings.note_whole(draft, name, chunks, file)
            read[name] = draft.commit()
    with Draft(store.outputs, readings.STEP) as draft:
        change = Change(store.archive, Catalogue(), store.forgotten(), store.outputs, read)
        catalogue = merge(change, draft).catalogue
        store.archive.commit(catalogue, [draft.folder / name for name in draft.digests])
