"""Finds a post's first appearance across all batches, to drop repeats and credit the author answered."""

from datetime import date

import numpy as np
import polars as pl

from data_contracts.errors import InputError
from data_contracts.intervals import Interval
from data_contracts.tables.snapshot import REFERENCES

# A few clashes are flaws in an export; more mean that two sources number their posts alike.
_TOLERATED_CLASHES, _TOLERATED_CLASH_SHARE = 2, 0.01
_TRUNCATION = {"day": "1d", "week": "1w", "month": "1mo"}


class PostIndex:
    """Holds only the posts that `wanted` records are, or refer to, so a night's index stays small."""

    def __init__(self, records: pl.LazyFrame, wanted: pl.LazyFrame, interval: Interval) -> None:
        ids = pl.concat(
            wanted.select(id=pl.col(column).drop_nulls().hash())
            for column in ("post_id", *REFERENCES.values())
        )
        self._rows = (
            records.filter(~pl.col("is_embedded"))
            .select("author", "created_at", id=pl.col("post_id").hash())
            .with_row_index("reading")
            .join(ids, on="id", how="semi")
            .collect(engine="streaming")
            .sort("id", "created_at", "reading", descending=[False, False, True])
            .filter(pl.col("id").ne_missing(pl.col("id").shift()))
            .drop("reading")
            .with_columns(interval=pl.col("created_at").dt.date().dt.truncate(_TRUNCATION[interval]))
            .rechunk()
        )
        self._ids = self._rows["id"].to_numpy()

    def _look_up(self, post_ids: pl.Series) -> pl.DataFrame:
        """A row for each id, all null where it is unknown."""
        if len(self._ids) == 0:
            return self._rows.clear(len(post_ids))
        hashes = post_ids.hash().to_numpy()
        order, rows = np.argsort(hashes), np.empty(len(hashes), np.int64)  # sorted searches stay in the cache
        rows[order] = np.searchsorted(self._ids, hashes[order]).clip(max=len(self._ids) - 1)
        found = pl.select(pl.when(pl.Series(self._ids[rows] == hashes)).then(pl.Series(rows))).to_series()
        return self._rows.select(pl.all().gather(found))

    def deduplicate(self, posts: pl.DataFrame) -> pl.DataFrame:
        """One row for each id: its earliest time, in its latest reading."""
        first = self._look_up(posts["post_id"])
        is_later = posts["created_at"] > first["created_at"]
        clashes = posts.filter(is_later & (posts["author"] != first["author"]))
        if clashes.height > max(_TOLERATED_CLASHES, _TOLERATED_CLASH_SHARE * posts.height):
            raise InputError(
                f"{clashes.height} or more posts reuse the id of an earlier post by someone else, such as "
                f"{clashes['post_id'][0]!r}. Give each source's ids a prefix of its own."
            )
        return (
            posts.filter(~is_later).filter(pl.col("post_id").is_last_distinct()).sort("created_at", "post_id")
        )

    def link(self, posts: pl.DataFrame, first: date, last: date) -> pl.DataFrame:
        """Fill in who wrote each post referred to, and where it lies; posts after `last` stay unknown."""
        for column in REFERENCES.values():
            target = self._look_up(posts[column])
            is_known = target["created_at"].dt.date() <= last
            is_stored = is_known & (target["created_at"].dt.date() >= first)
            author = f"{column}_author"
            posts = posts.with_columns(
                pl.coalesce(pl.when(is_known).then(target["author"]), author).alias(author),
                pl.when(is_stored).then(target["interval"]).alias(f"{column}_interval"),
            )
        return posts
