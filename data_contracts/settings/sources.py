"""The `[input]` and `[[crawl]]` settings."""

from pydantic import Field

from data_contracts.settings.section import Section


class InputSettings(Section):
    columns: dict[str, str] = Field({}, description="Our column name = the table's, where it is not matched.")


class CrawlSettings(Section):
    service: str
