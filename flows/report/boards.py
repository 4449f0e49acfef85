"""The stored lists of many intervals at once, and who responds most to their leaders."""

from collections.abc import Sequence
from datetime import date
from itertools import accumulate

import polars as pl

from data_contracts.table import Table
from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, LEADERS, Basis
from data_contracts.tables.topics import TOPIC_EDGES
from flows.answers.filters import suspects
from flows.answers.scorebook import Scorebook
from flows.answers.top import rounded
from flows.identity import is_among
from flows.stages.rankings.lists import IS_ENGAGEMENT, IS_THIN, MEASURES, Listing, summed
from flows.store.results import Results
from flows.store.scans import scan_files

LONG_BOARD, MOVERS, PODIUM = 20, 5, 3
LEADERS_EACH, TIES_EACH = 8, 4
LEAST_RESPONSES = 0.3
# What grows with the posts is read from the latest intervals, up to this many.
MOST_POSTS = 2_000_000


def significant(*names: str, figures: int = 3) -> pl.Expr:
    return pl.col(names).cast(pl.Float64).round_sig_figs(figures)


# A person's standing in a list, as every page shows it.
STANDING = (pl.col("rank"), significant("share"), rounded(*EVIDENCE), IS_THIN.alias("is_thin"))

RANGED = (*STANDING, pl.col("rank_low", "rank_high"))
CHANGE = pl.col("previous_rank") - pl.col("rank")


def latest_within(results: Results, starts: Sequence[date], posts: int) -> list[date]:
    """The last of `starts` that together hold so many posts, and at least one."""
    counts = [results.state.post_counts[start] for start in starts]
    return list(starts[-max(1, sum(total <= posts for total in accumulate(reversed(counts)))) :])


def scan_fits(results: Results, table: Table, starts: Sequence[date]) -> pl.LazyFrame:
    """A table's rows for some intervals that follow one another, from every fit that covers one."""
    fits = [block[-1] for block in results.state.blocks if block[-1] >= starts[0] and block[0] <= starts[-1]]
    rows = scan_files(results.files(table, fits), table.schema)
    return rows.filter(pl.col("interval").is_between(starts[0], starts[-1]))


class Boards:
    """The lists of the intervals `starts` as `top` gives them, and the whole range's if they end it."""

    def __init__(self, book: Scorebook, starts: list[date]) -> None:
        self.book, self.starts, results = book, starts, book.results
        is_current = (pl.col("basis") != "range") | (pl.col("interval") == results.intervals[-1])
        rows = scan_fits(results, LEADERS, starts).filter(is_current, pl.col("topic").is_in(book.topics))
        self._rows = rows.collect()

    def first(self, basis: Basis, listing: Listing, count: int) -> pl.DataFrame:
        """In order within each interval and topic, each with its `place` there."""
        measure, board = MEASURES[listing], ("interval", "topic")
        gain = pl.col("score") - pl.col("previous_score") if listing == "newcomers" else MEASURES["risers"]
        is_near = pl.col("rank") <= count if listing == "leaders" else True
        return (
            self._rows.lazy()
            .filter(pl.col("basis") == basis, measure > 0, is_near)
            .sort(*board, measure, "user", descending=[False, False, True, False])
            .with_columns(place=1 + pl.int_range(pl.len()).over(board))
            .filter(pl.col("place") <= count)
            .with_columns(share=self.book.share(is_whole=basis == "range"), change=CHANGE, gain=gain)
            .with_columns(gain=self.book.share("gain"))
            .collect()
        )

    def averages(self) -> dict[int, list[float]]:
        """By topic and interval, the mean share of those who have one."""
        means = (
            self._rows.lazy()
            .filter(basis="interval")
            .select("interval", "topic", share=self.book.share("average"))
        )
        means = means.unique(["interval", "topic"]).with_columns(significant("share"))
        return by_topic(means.collect(), self.book.topics, self.starts)


def by_topic(rows: pl.DataFrame, topics: Sequence[int], starts: Sequence[date]) -> dict[int, list[float]]:
    """Each topic's series, from rows of interval, topic and value."""
    known = {(start, topic): value for start, topic, value in rows.iter_rows()}
    return {topic: [known.get((start, topic), 0) for start in starts] for topic in topics}


def strongest_ties(book: Scorebook, leaders: pl.DataFrame, starts: Sequence[date]) -> pl.DataFrame:
    """Rows of topic, user, actor and responses, for the first of each topic's `leaders`, less suspects."""
    leaders = leaders.select("user", "topic", place=pl.int_range(pl.len()).over("topic"))
    leaders = leaders.filter(pl.col("place") < LEADERS_EACH)
    on_topic = pl.col("weights").list.get(pl.col("topic").clip(0))
    return (
        book.scan(TOPIC_EDGES, starts)
        .filter(is_among("influencer", leaders["user"]), IS_ENGAGEMENT)
        .filter(~is_among("actor", suspects(book.results)["user"]))
        .rename({"influencer": "user"})
        .join(leaders.lazy(), on="user")
        .with_columns(responses=pl.when(topic=ALL_TOPICS).then("count").otherwise(on_topic))
        .group_by("topic", "place", "user", "actor")
        .agg(summed("responses"))
        .filter(pl.col("responses") >= LEAST_RESPONSES)
        .sort("topic", "place", "responses", "actor", descending=[False, False, True, False])
        .filter(pl.int_range(pl.len()).over("topic", "place") < TIES_EACH)
        .select("topic", "user", "actor", rounded("responses"))
        .collect()
    )
