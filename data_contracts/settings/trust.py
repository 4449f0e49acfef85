"""The `[trust]` settings."""

from pydantic import Field

from data_contracts.settings.section import Section


class TrustSettings(Section):
    enabled: bool = Field(True, description="`false` counts every post and act in full, and doubts nobody.")
    clear: tuple[str, ...] = Field((), description="People who are never doubted, by id or name.")
