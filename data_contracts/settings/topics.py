"""The `[topics]` settings."""

from typing import Literal, Self

from pydantic import Field, model_validator

from data_contracts.settings.section import Section


class TopicSettings(Section):
    count: int = Field(10, ge=1, le=200, description="Topics in all, seeded ones included.")
    seeds: dict[str, tuple[str, ...]] = Field({}, description="Topic name = its seed words or phrases.")
    stop_words: tuple[str, ...] = Field((), description="Words to ignore, besides the built-in lists.")
    top_words: int = Field(10, ge=1, le=100, description="D: a topic's words that make up X_t.")
    sweeps: int = Field(50, ge=1, description="Gibbs sweeps of each of the fits that vote on the topics.")
    spare: int = Field(
        5, ge=0, le=200, description="Topics that a chain may have beyond `count`, for new subjects."
    )
    source: Literal["words", "hashtags", "community"] = Field(
        "words", description="`hashtags` or `community` makes the data's own commonest ones the topics."
    )
    names: dict[str, str] = Field({}, description="A topic's id or name = the name to show.")
    merge: tuple[tuple[int | str, ...], ...] = Field((), description="Lists of topics to show as one.")
    hide: tuple[int | str, ...] = Field(
        (), description="Topics to list nowhere. They still count in overall scores."
    )

    @model_validator(mode="after")
    def _check_seeds(self) -> Self:
        if len(self.seeds) > self.count:
            raise ValueError(f"{len(self.seeds)} seeded topics do not fit in count = {self.count}")
        if empty := [name for name, words in self.seeds.items() if not words]:
            raise ValueError(f"seeded topic {empty[0]!r} has no seed words")
        if self.seeds and self.source != "words":
            raise ValueError(f'seeds shape topics of words, and source is "{self.source}"')
        shown = [name.strip().casefold() for name in self.names.values()]
        if not all(shown) or len(set(shown)) < len(shown) or any(name.isdigit() for name in shown):
            raise ValueError("each of names must be different, and neither empty nor a number")
        return self
