"""How the pages name people, and show their posts."""

from typing import Any

import polars as pl

from flows.answers.lookup import with_names
from flows.answers.pseudonyms import Pseudonyms
from flows.report.boards import significant
from flows.report.naming import LONGEST_NAME
from flows.store.results import Results


class Roll:
    """The people of one part of the report, whose tables hold their numbers."""

    def __init__(self, *users: pl.Series) -> None:
        self.users = pl.concat(each.alias("user") for each in users).unique(maintain_order=True)
        self._numbered = pl.Enum(self.users)

    def number(self, column: str = "user") -> pl.Expr:
        return pl.col(column).cast(self._numbered).to_physical()

    def described(self, results: Results, pseudonyms: Pseudonyms | None) -> dict[str, Any]:
        """Ids, and the names that differ from them, by number."""
        if pseudonyms:
            return {"ids": pseudonyms.of(self.users).to_list(), "names": {}}
        named = with_names(results, self.users.to_frame()).with_row_index()
        names = named.filter(pl.col("name") != pl.col("user")).select(
            "index", pl.col("name").str.head(LONGEST_NAME)
        )
        return {"ids": self.users.to_list(), "names": dict(names.iter_rows())}


def shown_posts(results: Results, posts: pl.DataFrame) -> pl.DataFrame:
    """From LEADING_POSTS. A post that is not their own points at them, and `responses` counts its copies."""
    is_own = pl.col("author").eq_missing(pl.col("user"))
    return with_names(results, posts, "author").select(
        significant("share", figures=2),
        "responses",
        "likes",
        "topic",
        "text",
        "url",
        is_own=is_own,
        author=pl.when(~is_own).then("name"),
        day=pl.col("created_at").dt.date().cast(pl.String),
    )
