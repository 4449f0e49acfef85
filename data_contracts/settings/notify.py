"""The `[notify]` settings."""

import re

from pydantic import Field, field_validator

from data_contracts.settings.section import Section


class NotifySettings(Section):
    to: tuple[str, ...] = Field(
        (), description="Environment variables that hold Apprise URLs. Without one, nothing is sent."
    )
    digest: bool = Field(True, description="Send the digest from the first night after each week or month.")
    failures: bool = Field(True, description="Send word of a night that fails.")

    @field_validator("to")
    @classmethod
    def _names_variables(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        # Settings are kept in the store, and such a URL holds a password.
        if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) for name in names):
            raise ValueError("must name environment variables; the URLs themselves are secrets")
        return names
