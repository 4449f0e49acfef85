"""The people whom the report names, and the pages of the foremost."""

from typing import Any

import numpy as np
import polars as pl

from data_contracts.tables.rankings import ALL_TOPICS, LEADING_POSTS
from data_contracts.tables.ttim import SCORES
from flows.answers.lookup import with_names
from flows.answers.pseudonyms import Pseudonyms
from flows.answers.top import rounded, with_record
from flows.report.boards import Boards
from flows.stages.curation import curated_scan
from flows.store.results import Results

# A page holds a score for each interval and topic, in whole units of SCORE_UNIT.
MOST_PAGES, MOST_SCORES = 1500, 400_000
SCORE_UNIT = 1e-5
PEAKS_EACH, MOST_POSTS = 3, 3000
LONGEST_NAME = 80


class Cast:
    """People are numbered by prominence, and the first `len(paged)` have a page."""

    def __init__(self, results: Results, boards: Boards, ties: pl.DataFrame) -> None:
        self.results, self.boards = results, boards
        # Whoever leads the range or the latest interval comes before anyone who only led earlier.
        is_earlier = pl.col("interval") < boards.starts[-1]
        appearances = [
            rows.select("user", is_earlier=is_earlier, place=pl.int_range(pl.len()).over("interval", "topic"))
            for rows in boards.lists.values()
        ]
        listed = pl.concat(appearances).sort("is_earlier", "place", maintain_order=True)["user"]
        self.users = pl.concat([listed, ties["actor"]]).unique(maintain_order=True)
        self.paged = self.users.head(min(MOST_PAGES, MOST_SCORES // (len(boards.starts) * boards.topics)))

    def number(self, column: str) -> pl.Expr:
        return pl.col(column).cast(pl.Enum(self.users)).to_physical()

    def people(self, pseudonyms: Pseudonyms | None) -> list[tuple[str, str | None]]:
        """Each person's id, and their name if it is another."""
        if pseudonyms:
            return [(user, None) for user in pseudonyms.of(self.users)]
        named = with_names(self.results, self.users.to_frame())
        name = pl.when(pl.col("name") != pl.col("user")).then(pl.col("name").str.head(LONGEST_NAME))
        return named.select("user", name).rows()

    def pages(self, *, with_posts: bool) -> dict[str, Any]:
        scores = self._scores()
        people = self.paged.to_frame().with_columns(topic=pl.lit(ALL_TOPICS, pl.Int16))
        records = with_record(self.results, people, self.boards.starts[-1])
        return {
            "unit": SCORE_UNIT,
            "scores": scores.reshape(len(self.paged), len(self.boards.starts) * self.boards.topics).tolist(),
            "records": records.select(rounded("responses", "posts", "likes")).rows(),
            "posts": self._peak_posts(scores.sum(axis=2)) if with_posts else [],
        }

    def _interval_number(self) -> pl.Expr:
        return pl.lit(pl.Series(self.boards.starts)).search_sorted(pl.col("interval")).alias("interval")

    def _of_paged(self, rows: pl.LazyFrame) -> pl.DataFrame:
        return rows.filter(pl.col("user").is_in(self.paged.implode())).collect()

    def _scores(self) -> np.ndarray:
        """By person, interval and topic."""
        rows = self._of_paged(
            curated_scan(self.results)(SCORES, self.boards.starts).select(
                "user", "interval", "topic", "score"
            )
        )
        scores = np.zeros((len(self.paged), len(self.boards.starts), self.boards.topics), np.int32)
        cells = rows.select(self.number("user"), self._interval_number(), "topic")
        scores[tuple(column.to_numpy() for column in cells)] = np.rint(rows["score"].to_numpy() / SCORE_UNIT)
        return scores

    def _peak_posts(self, heights: np.ndarray) -> list[dict[str, Any]]:
        """Everyone's highest peak comes before anyone's second."""
        posts = self._of_paged(self.boards.scan(LEADING_POSTS)).with_columns(
            self.number("user"),
            self._interval_number(),
            author=pl.when(pl.col("author") != pl.col("user")).then("author"),
        )
        posts = posts.with_columns(height=heights[posts["user"].to_numpy(), posts["interval"].to_numpy()])
        peak = pl.struct("height", "interval").rank("dense", descending=True).over("user")
        posts = posts.filter(peak <= PEAKS_EACH).sort(peak, "user", maintain_order=True).head(MOST_POSTS)
        authors = with_names(self.results, posts, "author")["name"]
        day = pl.col("created_at").dt.date().alias("day")
        return posts.select(
            "user", "interval", day, "text", "url", "topic", "responses", "likes", author=authors
        ).to_dicts()
