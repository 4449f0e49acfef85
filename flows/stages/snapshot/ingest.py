"""Brings the store's batches up to date with its sources.

The store is the archive: a source file that disappears, or is overwritten with other days, keeps its posts.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from data_contracts.errors import InputError, StoreError
from data_contracts.outputs import Draft, Output, digest_of, file_digest, file_stamp, find_output
from data_contracts.state import State
from data_contracts.store import Store
from data_contracts.tables.snapshot import FOLLOWS
from flows import progress
from flows.sources.files import companions, find_files
from flows.stages.snapshot import batches
from flows.stages.snapshot.forgotten import scrub_follows, scrub_records

VERSION = 2


def source_files(store: Store, state: State) -> list[Path]:
    files = find_files(state.sources, missing_ok=True) if state.sources else []
    if state.settings.crawl:
        from flows.sources.crawlers import crawled_files

        files += [path for spec in state.settings.crawl for path in crawled_files(spec, store.inbox)]
    return files


def _reading_key(path: Path, state: State, *, by_content: bool) -> str:
    identify = file_digest if by_content else file_stamp
    files = [identify(file) for file in (path, *companions(path))]
    return digest_of([VERSION, state.settings.input.model_dump(), path.name, files])


def is_current(store: Store, state: State, path: Path) -> bool:
    """Whether the file's batch is sound and holds what the file holds now."""
    batch = state.batches.get(str(path))
    return (
        batch is not None
        and batch.is_intact(store.outputs)
        and (
            batch.notes["stamp"] == _reading_key(path, state, by_content=False)
            or batch.notes["content"] == _reading_key(path, state, by_content=True)
        )
    )


def ingest(store: Store, state: State) -> None:
    files = source_files(store, state)
    for path in files:
        if not is_current(store, state, path):
            progress.detail(f"reading {path.name}")
            batch = _read_batch(store, state, path)
            state.batches.pop(str(path), None)  # the latest reading goes last, where it wins
            state.batches[str(path)] = batch
    for name in state.batches.keys() - set(map(str, files)):
        if not state.batches[name].is_intact(store.outputs):
            raise StoreError(
                f"The stored copy of {name} is damaged, and the file is gone. "
                "Restore either one, or start afresh with `influence run INPUT`."
            )
    empty = {name: batch for name, batch in state.batches.items() if not batch.notes["spans"]}
    for name, batch in empty.items():
        if "refused" in batch.notes and (name in state.sources or len(empty) == len(state.batches)):
            raise InputError(batch.notes["refused"])
    state.follows = _read_follows(store, state)


def _read_batch(store: Store, state: State, path: Path) -> Output:
    from flows.sources.read import NoPostsError, read_posts

    stamp, content = (_reading_key(path, state, by_content=flag) for flag in (False, True))
    earlier = state.batches.get(str(path))
    if earlier and (path.is_relative_to(store.inbox) or not earlier.is_intact(store.outputs)):
        earlier = None
    forgotten = store.forgotten()
    key = digest_of([content, earlier and earlier.key, sorted(forgotten)])
    if cached := find_output(store.outputs, batches.STEP, key):
        return cached
    with Draft(store.outputs, batches.STEP) as draft:
        draft.notes.update(stamp=stamp, content=content, spans=[])
        try:
            reading = read_posts(path, state.settings.input)
            batches.write_parts(draft, map(partial(scrub_records, forgotten=forgotten), reading))
            draft.notes["summary"] = reading.summary
        except NoPostsError as error:
            draft.notes["refused"] = str(error)
        own_parts = len(draft.digests)
        if earlier:
            current = batches.scan_parts([draft.folder / name for name in draft.digests])
            batches.write_parts(draft, _outlived(batches.part_paths(store.outputs, earlier), current))
        draft.notes["outlived"] = len(draft.digests) > own_parts
        return draft.commit(key)


def _outlived(earlier_parts: list[Path], current: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """The records of a file's earlier version that it has rotated out, rather than deleted.

    A post was deleted if the file still holds a post that it held before and that is no newer.
    """
    identity = ("post_id", "is_embedded")
    kept = batches.scan_parts(earlier_parts).join(current, on=identity, how="semi")
    oldest_kept = kept.filter(~pl.col("is_embedded")).select(pl.col("created_at").min()).collect().item()
    for path in earlier_parts:
        part = batches.scan_parts([path])
        yield (part.filter(pl.col("created_at") < oldest_kept) if oldest_kept else part).collect()


def follows_key(store: Store, state: State) -> str:
    """The follows table's key. If its file is gone, the stored table stands."""
    path = Path(state.follows_file) if state.follows_file else None
    if path and state.follows and not path.exists():
        return state.follows.key
    return digest_of([VERSION, path and file_digest(path), sorted(store.forgotten())])


def _read_follows(store: Store, state: State) -> Output:
    key = follows_key(store, state)
    if cached := find_output(store.outputs, FOLLOWS.name, key):
        return cached
    follows = FOLLOWS.empty()
    if state.follows_file:
        from flows.sources.side_tables import read_follows

        follows = scrub_follows(read_follows(Path(state.follows_file)), store.forgotten())
    with Draft(store.outputs, FOLLOWS.name) as draft:
        draft.write(FOLLOWS, follows.unique(maintain_order=True))
        return draft.commit(key)
