"""The files that a state's sources stand for now."""

from pathlib import Path

from flows.sources.files import find_files, is_missing
from flows.store.results import Results
from flows.store.state import State
from flows.store.store import Store


def store_of(results: Results) -> Store:
    return Store(results.root.parent)


def source_files(results: Results) -> list[Path]:
    state = results.state
    files = find_files(state.sources, missing_ok=True)
    if state.settings.crawl:
        from flows.sources.crawlers.inbox import crawled_files

        files += [
            path for spec in state.settings.crawl for path in crawled_files(spec, store_of(results).inbox)
        ]
    return files


def missing_sources(state: State) -> list[str]:
    return list(filter(is_missing, state.sources))
