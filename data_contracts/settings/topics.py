"""The `[topics]` settings."""

from typing import Self

from pydantic import Field, model_validator

from data_contracts.settings.section import Section


class TopicSettings(Section):
    count: int = Field(10, ge=1, le=200, description="Topics in all, seeded ones included.")
    seeds: dict[str, tuple[str, ...]] = Field({}, description="Topic name = its seed words or phrases.")
    stop_words: tuple[str, ...] = Field((), description="Words to ignore, besides the built-in lists.")
    top_words: int = Field(10, ge=1, le=100, description="D: a topic's words that make up X_t.")
    sweeps: int = Field(50, ge=1, description="Gibbs sweeps of a first fit; later nights take fewer.")

    @model_validator(mode="after")
    def _check_seeds(self) -> Self:
        if len(self.seeds) > self.count:
            raise ValueError(f"{len(self.seeds)} seeded topics do not fit in count = {self.count}")
        if empty := [name for name, words in self.seeds.items() if not words]:
            raise ValueError(f"seeded topic {empty[0]!r} has no seed words")
        return self
