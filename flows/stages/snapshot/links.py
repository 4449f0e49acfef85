"""Finds the posts that others refer to."""

from datetime import date

import polars as pl

from data_contracts.ids import look_up
from data_contracts.intervals import DURATIONS, Interval
from data_contracts.tables.snapshot import IS_POST, REFERENCES


def interval_of(interval: Interval) -> pl.Expr:
    return pl.col("created_at").dt.date().dt.truncate(DURATIONS[interval])


def index_of(records: pl.LazyFrame) -> pl.LazyFrame:
    """Each post under the hash of its `id`, and again under that of each edit, with the post `edited`."""
    posts = records.filter(IS_POST)
    edits = posts.drop_nulls("other_ids").explode("other_ids")
    by_id = [
        posts.select("author", "created_at", id=pl.col("post_id").hash()),
        edits.select("author", "created_at", id=pl.col("other_ids").hash(), edited="post_id"),
    ]
    return pl.concat(by_id, how="diagonal")


def ids_outside(records: pl.LazyFrame) -> pl.Series:
    """The hashes of the ids that the records refer to, and that none of them has."""
    referred = pl.concat(records.select(id=pl.col(name).drop_nulls().hash()) for name in REFERENCES.values())
    wanted, own = (rows["id"] for rows in pl.collect_all([referred, index_of(records).select("id")]))
    return wanted.filter(look_up(wanted, own) < 0).unique()


def link(posts: pl.DataFrame, outside: pl.DataFrame, interval: Interval, first: date) -> pl.DataFrame:
    """Fill in who wrote each post referred to, and where it lies; later intervals stay unknown.

    `outside` is the index of those that are not among the posts. Posts before the day `first` are not stored.
    """
    index = pl.concat([index_of(posts.lazy()).collect(), outside], rechunk=True)
    index = index.with_columns(
        interval=interval_of(interval), is_stored=pl.col("created_at").dt.date() >= first
    ).drop("created_at")
    referred = pl.concat(map(posts.get_column, REFERENCES.values()))
    places = referred.is_not_null().arg_true()
    found = pl.Series(look_up(referred.gather(places).hash(), index["id"])).replace(-1, None)
    rows = pl.repeat(None, len(referred), dtype=pl.Int32, eager=True).scatter(places, found)
    for number, column in enumerate(REFERENCES.values()):
        target = index.drop("id").select(pl.all().gather(rows.slice(number * posts.height, posts.height)))
        is_known, author = target["interval"] <= posts["interval"], f"{column}_author"
        posts = posts.with_columns(
            pl.coalesce(pl.when(is_known).then(target["edited"]), column).alias(column),
            pl.coalesce(pl.when(is_known).then(target["author"]), author).alias(author),
            pl.when(is_known & target["is_stored"]).then(target["interval"]).alias(f"{column}_interval"),
        )
    return posts
