"""Finds the posts that others refer to, to credit their authors."""

from datetime import date

import numpy as np
import polars as pl

from data_contracts.intervals import Interval
from data_contracts.tables.snapshot import IS_POST, REFERENCES

_TRUNCATION = {"day": "1d", "week": "1w", "month": "1mo"}


class PostIndex:
    """Holds only the posts that `wanted` rows refer to, so a night's index stays small."""

    def __init__(self, archive: pl.LazyFrame, wanted: pl.LazyFrame, interval: Interval) -> None:
        ids = pl.concat(
            wanted.select(id=pl.col(column).drop_nulls().hash()) for column in REFERENCES.values()
        )
        posts = archive.filter(IS_POST)
        edits = posts.drop_nulls("other_ids").explode("other_ids")
        by_id = [
            posts.select("author", "created_at", id=pl.col("post_id").hash()),
            edits.select("author", "created_at", id=pl.col("other_ids").hash(), edited="post_id"),
        ]
        self._rows = (
            pl.concat(by_id, how="diagonal")
            .join(ids, on="id", how="semi")
            .collect(engine="streaming")
            .sort("id")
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

    def link(self, posts: pl.DataFrame, first: date, last: date) -> pl.DataFrame:
        """Fill in who wrote each post referred to, and where it lies; posts after `last` stay unknown."""
        for column in REFERENCES.values():
            target = self._look_up(posts[column])
            is_known = target["created_at"].dt.date() <= last
            is_stored = is_known & (target["created_at"].dt.date() >= first)
            author = f"{column}_author"
            posts = posts.with_columns(
                pl.coalesce(pl.when(is_known).then(target["edited"]), column).alias(column),
                pl.coalesce(pl.when(is_known).then(target["author"]), author).alias(author),
                pl.when(is_stored).then(target["interval"]).alias(f"{column}_interval"),
            )
        return posts
