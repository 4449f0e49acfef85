"""Brings a store of format 1 to format 2. Every step can be repeated, so a kill loses nothing.

Format 1 kept a batch of records for each source file. Those become the archive.
"""

from pathlib import Path
from typing import Any

from data_contracts.errors import StoreError
from flows import progress
from flows.archive import readings
from flows.archive.merging import Change, merge
from flows.sources.files import companions
from flows.stages.snapshot.read import Identities
from flows.store import format_1
from flows.store.archive import Catalogue, SourceFile
from flows.store.files import digest_of, file_digest
from flows.store.outputs import Draft, Output
from flows.store.store import Store

_READER_VERSION = 2


def upgrade(store: Store, *, accepts_loss: bool = False) -> None:
    """The caller holds the store's lock."""
    if not store.needs_upgrade():
        return
    states = {store.publish: store.published(), store.save_pending: store.pending()}
    is_archived = store.archive.has_catalogue() and store.archive.catalogue().generation > 0
    batches = {} if is_archived else _sound_batches(store, accepts_loss)
    progress.info("Upgrading the store to format 2, which earlier releases do not open.")
    store.write_format(is_upgrading=True)
    if (forgotten := store.forgotten()).digests:
        store.save_forgotten(forgotten)
    store.rewrite_inbox("*/**/[0-9]*.parquet", format_1.records)
    if not is_archived:
        _fill_archive(store, batches)
    catalogue = store.archive.catalogue()
    for save, state in states.items():
        if state:
            state.sources = [source for source in state.sources if not _is_frame(source)]
            catalogue.asked = state.asked()
            save(state.model_copy(update={"archive": catalogue}))
    store.archive.commit(catalogue)
    store.discard("inbox/*frame-*.parquet", f"outputs/{format_1.BATCHES}", f"outputs/{readings.STEP}")
    store.write_format()


def _is_frame(name: str) -> bool:
    return Path(name).parent.name == "inbox" and Path(name).name.startswith("frame-")


def _sound_batches(store: Store, accepts_loss: bool) -> format_1.Batches:
    batches = format_1.read_batches(store.outputs, store.published_file, store.pending_file)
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


def _fill_archive(store: Store, batches: format_1.Batches) -> None:
    read = {}
    for name, (batch, settings) in batches.items():
        file = SourceFile(
            reader="format 1", summary=batch.notes.get("summary"), refused=batch.notes.get("refused")
        )
        if _is_all_in_file(Path(name), batch, settings):
            file.content = Identities().content(Path(name))
        with Draft(store.outputs, readings.STEP) as draft:
            chunks = readings.write_chunks(
                draft, (format_1.records(batch.file(store.outputs, part).path) for part in batch.digests)
            )
            readings.note_whole(draft, name, chunks, file)
            read[name] = draft.commit()
    with Draft(store.outputs, readings.STEP) as draft:
        change = Change(store.archive, Catalogue(), store.forgotten(), store.outputs, read)
        catalogue = merge(change, draft).catalogue
        store.archive.commit(catalogue, [draft.folder / name for name in draft.digests])
