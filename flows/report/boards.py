"""The leaderboards, for the range and each recent interval, and who responds most to their leaders."""

from collections.abc import Callable
from datetime import date
from itertools import accumulate
from typing import Any

import polars as pl

from data_contracts.table import Table
from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, LEADERS, Basis
from data_contracts.tables.topics import TOPIC_EDGES
from flows.answers.top import rounded
from flows.stages.curation import curated_scan, curation_of
from flows.stages.rankings.lists import IS_ENGAGEMENT, IS_THIN, MEASURES, MOVEMENTS, Listing, summed
from flows.store.files import scan_parquet
from flows.store.results import Results

# Older intervals are left out beyond this many boards, and boards are shorter beyond the second figure.
MOST_BOARDS, MOST_LONG_BOARDS = 4000, 600
LONG_BOARD, SHORT_BOARD, MOVERS = 20, 10, 5
LEADERS_EACH, TIES_EACH = 8, 4
# The latest intervals are read, up to this many posts.
MOST_POSTS = 2_000_000
LEAST_RESPONSES = 0.3


def significant(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Float64).round_sig_figs(3)


class Boards:
    """`lists` has the rows of each kind of list, in order within each interval and topic."""

    def __init__(self, results: Results) -> None:
        self.results, self.curation = results, curation_of(results)
        self.topics = self.curation.width
        self.starts = results.intervals[-max(1, MOST_BOARDS // (self.topics + 1)) :]
        length = LONG_BOARD if len(self.starts) * (self.topics + 1) <= MOST_LONG_BOARDS else SHORT_BOARD
        is_wanted = (
            pl.when(basis="forecast")
            .then(pl.col("rank") <= length)
            .otherwise((pl.col("basis") == "interval") | (pl.col("interval") == self.starts[-1]))
        )
        rows = (
            self.scan(LEADERS)
            .filter(is_wanted, self.curation.is_listed | (pl.col("topic") == ALL_TOPICS))
            .collect()
        )

        def first(basis: Basis, listing: Listing, count: int) -> pl.DataFrame:
            measure, board = MEASURES[listing], ("interval", "topic")
            return (
                rows.lazy()
                .filter(pl.col("basis") == basis, measure > 0)
                .filter(measure >= measure.top_k(count).min().over(board))
                .sort(measure, "user", descending=[True, False])
                .filter(pl.int_range(pl.len()).over(board) < count)
                .collect()
            )

        self.lists: dict[str, pl.DataFrame] = {
            "range": first("range", "leaders", LONG_BOARD),
            "leaders": first("interval", "leaders", length),
            "forecast": first("forecast", "leaders", length),
        }
        has_past = pl.col("interval") > results.intervals[0]
        for listing in MOVEMENTS:
            self.lists[listing] = first("interval", listing, MOVERS).filter(has_past)

    def scan(self, table: Table) -> pl.LazyFrame:
        """The rows for the intervals shown, from every fit that covers one."""
        fits = [block[-1] for block in self.results.state.blocks if block[-1] >= self.starts[0]]
        paths = [self.results.path(table, last) for last in fits]
        return scan_parquet(paths).filter(pl.col("interval") >= self.starts[0])

    def packed(self, number: Callable[[str], pl.Expr]) -> dict[str, Any]:
        """Each list under "interval topic", as a column for each figure."""
        common = [number("user"), pl.col("rank"), significant("score")]
        thin = IS_THIN.cast(pl.Int8).alias("thin")
        own: dict[str, Any] = {
            **dict.fromkeys(
                ("range", "leaders"), (pl.col("previous_rank").alias("before"), rounded(*EVIDENCE), thin)
            ),
            **dict.fromkeys(MOVEMENTS, (significant("previous_score").alias("was"), thin)),
        }
        key = pl.format("{} {}", "interval", "topic").alias("key")
        packed = {}
        for name, rows in self.lists.items():
            rows = rows.select(key, *common, *own.get(name, ()))
            boards = rows.group_by("key").all().sort("key")
            packed[name] = {"columns": rows.columns[1:], "boards": boards.rows_by_key("key", unique=True)}
        return packed

    def averages(self) -> dict[str, float]:
        """The mean score of those who have one, under "interval topic"."""
        boards = self.lists["leaders"].unique(["interval", "topic"]).sort("interval", "topic")
        return dict(
            boards.select(pl.format("{} {}", "interval", "topic"), significant("average")).iter_rows()
        )


def strongest_ties(
    results: Results, leaders: pl.DataFrame, posts: dict[date, int]
) -> tuple[pl.DataFrame, date]:
    """Rows of topic, user, actor and responses, and the first interval that they cover."""
    fitting = sum(total <= MOST_POSTS for total in accumulate(reversed(posts.values())))
    starts = list(posts)[-max(1, fitting) :]
    leaders = leaders.select("user", "topic", place=pl.int_range(pl.len()).over("topic"))
    leaders = leaders.filter(pl.col("place") < LEADERS_EACH)
    on_topic = pl.col("weights").list.get(pl.col("topic").clip(0))
    ties = (
        curated_scan(results)(TOPIC_EDGES, starts)
        .filter(pl.col("influencer").is_in(leaders["user"].implode()), IS_ENGAGEMENT)
        .rename({"influencer": "user"})
        .join(leaders.lazy(), on="user")
        .with_columns(responses=pl.when(topic=ALL_TOPICS).then("count").otherwise(on_topic))
        .group_by("topic", "place", "user", "actor")
        .agg(summed("responses"))
        .filter(pl.col("responses") >= LEAST_RESPONSES)
        .sort("topic", "place", "responses", "actor", descending=[False, False, True, False])
        .filter(pl.int_range(pl.len()).over("topic", "place") < TIES_EACH)
    )
    return ties.collect(), starts[0]
