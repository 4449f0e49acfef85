"""Frees the outputs that no run refers to any more."""

from flows.pipeline.upgrade import upgrade
from flows.store.store import Store


def prune_store(store: Store) -> int:
    store.results()  # with nothing published, there is no telling what is superseded
    with store.writing(), store.guarding_outputs():
        upgrade(store)
        return store.delete_unreferenced()
