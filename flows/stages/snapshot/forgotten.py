"""Keeps forgotten people out of records. The store lists only digests of their ids, handles and posts."""

import polars as pl
import xxhash

from data_contracts.tables.snapshot import REFERENCES
from flows.sources.markup import QUOTED_TEXT


def user_digest(user: str) -> str:
    return xxhash.xxh3_128_hexdigest(f"user {user.removeprefix('@').lower()}".encode())


def post_digest(post_id: str) -> str:
    return xxhash.xxh3_128_hexdigest(f"post {post_id}".encode())


def _forgotten_users(columns: list[pl.Series], forgotten: frozenset[str]) -> list[str]:
    return [user for user in pl.concat(columns).drop_nulls().unique() if user_digest(user) in forgotten]


def scrub_records(records: pl.DataFrame, forgotten: frozenset[str]) -> pl.DataFrame:
    """Drop their posts and others' copies of them, and cut every reference to them."""
    if not forgotten:
        return records
    authors = [f"{column}_author" for column in REFERENCES.values()]
    users = _forgotten_users([*records.select("author", *authors), records["mentions"].explode()], forgotten)
    referred = pl.concat(list(records.select(*REFERENCES.values()))).drop_nulls().unique()
    posts = [post for post in referred if post_digest(post) in forgotten]
    posts += records.filter(pl.col("author").is_in(users))["post_id"].to_list()

    def points_at_them(column: str) -> pl.Expr:
        return (pl.col(column).is_in(posts) | pl.col(f"{column}_author").is_in(users)).fill_null(False)

    text = pl.col("text")
    return records.filter(
        ~pl.col("author").is_in(users).fill_null(False), ~points_at_them("repost_of")
    ).with_columns(
        *(
            pl.when(~points_at_them(column)).then(pl.col(column, f"{column}_author"))
            for column in REFERENCES.values()
        ),
        pl.col("mentions").list.filter(~pl.element().is_in(users)),
        text=pl.when(points_at_them("quote_of")).then(text.str.replace(QUOTED_TEXT, "")).otherwise(text),
    )


def scrub_follows(follows: pl.DataFrame, forgotten: frozenset[str]) -> pl.DataFrame:
    users = _forgotten_users(list(follows), forgotten) if forgotten else []
    return follows.filter(~pl.any_horizontal(pl.all().is_in(users)))
