"""Frees the outputs that no run refers to any more."""

import shutil

from data_contracts.outputs import DRAFT_PREFIX
from data_contracts.store import Store
from flows.engine.upgrade import upgrade


def delete_unreferenced(store: Store) -> int:
    """Returns the bytes freed. The caller holds both of the store's locks."""
    kept = {
        output.folder(store.outputs)
        for state in (store.published(), store.pending())
        if state
        for output in (
            state.follows,
            state.anchor,
            *(output for outputs in state.outputs.values() for output in outputs.values()),
        )
        if output
    }
    freed = 0
    for abandoned_report in store.path.glob(f"{DRAFT_PREFIX}*/"):
        shutil.rmtree(abandoned_report)
    for folder in store.outputs.glob("*/*/"):
        if folder not in kept:
            freed += sum(file.stat().st_size for file in folder.iterdir())
            shutil.rmtree(folder)
    return freed


def prune_store(store: Store) -> int:
    store.results()  # with nothing published, there is no telling what is superseded
    with store.writing(), store.guarding_outputs():
        upgrade(store)
        return delete_unreferenced(store)
