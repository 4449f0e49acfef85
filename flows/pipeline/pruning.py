"""Frees at once what runs free only one publication later, for the sake of readers."""

from flows.engine.retention import Retention
from flows.pipeline.upgrade import upgrade
from flows.stages.catalogue import STEPS
from flows.store.store import Store


def prune_store(store: Store) -> int:
    store.results()  # with nothing published, there is no telling what is superseded
    with store.writing(), store.guarding_outputs():
        upgrade(store)
        results, retention = store.results(), Retention(list(filter(None, [store.pending()])))
        thinned = [
            retention.mark(step, results, last, output)
            for step in STEPS
            if step.models
            for kept in [retention.kept(step, results)]
            for last, output in list(results.state.outputs.get(step.name, {}).items())
            if last not in kept
        ]
        store.publish(results.state)
        return sum(retention.free(results.root, output) for output in thinned) + store.prune()
