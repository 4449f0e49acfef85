"""The files that a state's sources stand for now."""

from flows.sources.objects import InputFile, find_inputs, is_missing, of_store
from flows.store.results import Results
from flows.store.state import State
from flows.store.store import Store


def store_of(results: Results) -> Store:
    return Store(results.root.parent)


def source_files(results: Results) -> list[InputFile]:
    state = results.state
    files = find_inputs(state.sources, missing_ok=True)
    if state.settings.crawl:
        from flows.sources.crawlers.inbox import crawled_files

        files += [
            of_store(path)
            for spec in state.settings.crawl
            for path in crawled_files(spec, store_of(results).inbox)
        ]
    return files


def missing_sources(state: State) -> list[str]:
    return list(filter(is_missing, state.sources))
