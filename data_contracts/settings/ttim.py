"""The `[ttim]` settings."""

from pydantic import Field

from data_contracts.settings.section import Section


class TtimSettings(Section):
    window: int = Field(3, ge=1, description="Intervals that a nightly fit looks at.")
