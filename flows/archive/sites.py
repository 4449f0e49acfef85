"""Tells apart sites that each number their people from 1, by the names that those numbers go with."""

import polars as pl

from flows.archive.readings import Incoming

_IS_COUNTED = pl.col("author").str.contains(r"^\D{0,5}\d{1,9}$")
_NAMED = ("author", "author_name")


class Sites:
    def __init__(self, stored: pl.LazyFrame) -> None:
        self._stored = stored
        self._named: pl.DataFrame | None = None

    def names_in(self, file: Incoming) -> pl.DataFrame:
        """Its people's numbers and names. None count if its ids are handles or a service's."""
        has_names = not file.is_of_service and ("author_name" in file.columns or not file.columns)
        if has_names:
            named = pl.concat(file.scans()).select(_NAMED).drop_nulls().unique().collect(engine="streaming")
            if named.select(_IS_COUNTED.all()).item():
                return named
        return pl.DataFrame(schema=dict.fromkeys(_NAMED, pl.String))

    def leads(self, named: pl.DataFrame) -> dict[int, int]:
        """For each site, how many more of the shared numbers have the same name than another."""
        if named.is_empty():
            return {}
        shared = named.join(self._known(), on="author").group_by("site", "author")
        is_same = shared.agg(same=(pl.col("author_name") == pl.col("author_name_right")).any())
        return dict(is_same.group_by("site").agg((2 * pl.col("same").cast(pl.Int64) - 1).sum()).iter_rows())

    def add(self, site: int, named: pl.DataFrame) -> None:
        if not named.is_empty():
            self._named = pl.concat([self._known(), named.with_columns(site=pl.lit(site, pl.Int32))]).unique()

    def _known(self) -> pl.DataFrame:
        if self._named is None:
            self._named = (
                self._stored.select(*_NAMED, "site").drop_nulls().unique().collect(engine="streaming")
            )
        return self._named
