"""Reads `aliases` from the file that it names, and makes the settings that name people honour it."""

from pathlib import Path
from typing import Any

from data_contracts.settings import Settings, parse_settings
from flows.sources.name_lists import read_aliases
from flows.stages.snapshot.aliases import with_people
from flows.store.state import State


def parse_with_aliases(values: dict[str, Any], base: State) -> Settings:
    """If the file is gone, the aliases that `base` had from it stand."""
    if isinstance(file := values.get("aliases"), str | Path):
        is_gone = not Path(file).expanduser().exists()
        was_read = str(file) in (str(base.config.get("aliases")), str(base.flags.get("aliases")))
        values = values | {
            "aliases": base.settings.aliases if is_gone and was_read else read_aliases(Path(file))
        }
    settings = parse_settings(values)
    trust = settings.trust.model_copy(update={"clear": with_people(settings.trust.clear, settings.aliases)})
    return settings.model_copy(
        update={"exclude": with_people(settings.exclude, settings.aliases), "trust": trust}
    )


def drop_aliases(state: State, person: str) -> None:
    """Takes a person out of the aliases that the store remembers."""
    others = {id_: names for id_, names in state.settings.aliases.items() if id_ != person}
    state.settings = state.settings.model_copy(update={"aliases": others})
    state.config, state.flags = (
        given | {"aliases": others} if isinstance(given.get("aliases"), dict | list | tuple) else given
        for given in (state.config, state.flags)
    )
