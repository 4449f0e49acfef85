"""Turns stored tables into the core's graphs. Users' numbers last only as long as one fit or evaluation."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Int

from data_contracts.intervals import batches
from data_contracts.tables.adjacency import LIKES
from data_contracts.tables.topics import ACTIVITY, AFFINITY, CUES, POST_TOPICS, TOKENS, TOPIC_EDGES, TOPICS
from data_contracts.threads import serial_blas
from flows.engine.step import Work
from flows.metrics.rankings import Ranking
from flows.stages.trust.lookup import scan_acts, scan_posts
from flows.stages.ttim.columns import Columns, columns_by_interval, names_in, numbers_of
from flows.store.results import Scan
from ttim_core.fit import Series
from ttim_core.graph import NO_TARGET, Cues, Graph, Kind, PostTimeline, Words

_BATCH_POSTS, _MOST_AT_ONCE = 100_000, 500
_KIND = pl.when("is_repost").then(Kind.REPOST).when("is_reply").then(Kind.REPLY).otherwise(Kind.ORIGINAL)


class Population:
    """A user's number is their place in `names`. The `topics` are rows of TOPICS."""

    def __init__(self, names: pl.Series, topics: pl.DataFrame) -> None:
        self.names, self.topics = names, topics.height
        self.is_blank = topics["is_blank"].fill_null(False).to_numpy()

    def numbers(self, users: pl.Series) -> Int[np.ndarray, " user"]:
        """Each user's number, or -1."""
        return numbers_of(users, self.names).astype(np.int64)

    def keys(self, rows: pl.DataFrame) -> Int[np.ndarray, " cell"]:
        return self.numbers(rows["user"]) * self.topics + rows["topic"].to_numpy()

    def cells(self, keys: Int[np.ndarray, " cell"]) -> pl.DataFrame:
        return pl.DataFrame({"user": self.names.gather(keys // self.topics), "topic": keys % self.topics})

    def ranking(self, rows: pl.DataFrame, column: str) -> Ranking:
        return Ranking.from_cells(self.keys(rows), rows[column].to_numpy(), self.topics)

    def on_subjects(self, ranking: Ranking) -> Ranking:
        """Without the blank topic, on which nobody is ranked."""
        return Ranking(ranking.users, ranking.values * ~self.is_blank)


def _names(scan: Scan, starts: Sequence[date]) -> pl.LazyFrame:
    edges = [scan(TOPIC_EDGES, starts).select(user=end) for end in ("influencer", "actor")]
    return pl.concat([*edges, scan(ACTIVITY, starts).select("user")])


def _batches(scan: Scan, starts: Sequence[date]) -> tuple[list[int], list[list[date]]]:
    """Each interval's posts, and the intervals that are read together."""
    counts = dict(scan(TOKENS, starts).group_by("interval").len().collect().iter_rows())
    sizes = {start: counts.get(start, 0) + _BATCH_POSTS // _MOST_AT_ONCE for start in starts}
    return [counts.get(start, 0) for start in starts], list(batches(starts, sizes, _BATCH_POSTS))


class Graphs(Population):
    """The graphs of `intervals`, read here."""

    def __init__(self, scan: Scan, intervals: Sequence[date], topics: pl.DataFrame) -> None:
        super().__init__(names_in([_names(scan, intervals)]), topics)
        self.scan, self.intervals, self._batches = scan, intervals, _batches(scan, intervals)[1]
        self._held: dict[date, Graph] = {}

    def load(self, index: int) -> Graph:
        """Small intervals are read together, so ask for them in order."""
        if (start := self.intervals[index]) not in self._held:
            starts = next(each for each in self._batches if start in each)
            self._held = dict(zip(starts, read_graphs(self, self.scan, starts), strict=True))
        return self._held.pop(start)


def shared_out(
    work: Work[Any], intervals: list[date], others: Iterable[pl.Series]
) -> tuple[Population, Series]:
    """The graphs of `intervals`, read wherever the work's parts run. The people include the `others`."""
    posts, together = _batches(work.scan, intervals)
    largest = max(posts) + _BATCH_POSTS
    names = pl.concat(others).unique().sort().rename("user").to_frame()
    for found in work.map(_names_of_part, together, posts_each=largest):
        names = names.merge_sorted(found, "user").filter(pl.col("user").ne_missing(pl.col("user").shift()))
    people = Population(names["user"].rechunk(), work.read(TOPICS))

    def visit(function: Callable[[Graph], Any], wanted: range) -> Iterator[Any]:
        chosen = set(intervals[wanted.start : wanted.stop])
        parts = filter(None, ([start for start in starts if start in chosen] for starts in together))
        # A graph with its features takes about four times the memory that `posts_each` allows for.
        for results in work.map(partial(_visit_part, function, people), parts, posts_each=4 * largest):
            while results:
                yield results.pop(0)

    return people, Series(posts, visit)


def _names_of_part(work: Work[Any], starts: list[date]) -> pl.DataFrame:
    return names_in([_names(work.scan, starts)]).to_frame()


def _visit_part(
    function: Callable[[Graph], Any], people: Population, work: Work[Any], starts: list[date]
) -> list:
    with serial_blas():
        return list(map(function, read_graphs(people, work.scan, starts)))


def read_graphs(people: Population, scan: Scan, starts: list[date]) -> list[Graph]:
    outcomes = scan(LIKES, starts).select("post_id", pl.col(LIKES.nullable).cast(pl.Float32).clip(0))
    posts = scan(TOKENS, starts).join(outcomes, on="post_id", how="left", maintain_order="left")
    cues, target = pl.col(*CUES).fill_null(strategy="zero"), pl.col("target").fill_null(NO_TARGET)
    kinds = pl.col("type").to_physical(), pl.col("count").cast(pl.Float32)
    frames = pl.collect_all(
        [
            scan_acts(scan, TOPIC_EDGES, starts).with_columns(kinds),
            scan(ACTIVITY, starts),
            scan(AFFINITY, starts),
            posts.select("interval", "tick", target, cues, *LIKES.nullable, kind=_KIND, user="author"),
            scan_posts(scan, POST_TOPICS, starts).select("interval", "shares", "trust"),
        ]
    )
    tables = columns_by_interval(frames, starts, people.names, people.topics)
    return [_graph(people, *each) for each in zip(*tables, strict=True)]


def _graph(
    people: Population, edges: Columns, activity: Columns, words: Columns, posts: Columns, shares: Columns
) -> Graph:
    # Every known author has a row of ACTIVITY.
    is_present = np.zeros(len(people.names), bool)
    for numbers in (edges["influencer"], edges["actor"], activity["user"], words["user"]):
        is_present[numbers] = True
    users, local = np.flatnonzero(is_present), np.full(len(people.names) + 1, -1, np.int32)
    local[users] = np.arange(len(users))
    written = np.zeros((2, len(users), people.topics), np.float32)
    authors = local[activity["user"]]
    written[0, authors] = activity["posts"]
    has_reposts = activity["reposts"] @ np.ones(people.topics, np.float32) > 0
    written[1, authors[has_reposts]] = activity["reposts"][has_reposts]
    return Graph(
        users=users,
        influencer=local[edges["influencer"]],
        actor=local[edges["actor"]],
        **{name: edges[name] for name in ("type", "count", "trust", "weights")},
        posts=written[0],
        reposts=written[1],
        words=Words(local[words["user"]], words["topic"], words["rank"], words["count"]),
        timeline=PostTimeline(
            author=local[posts["user"]],
            **{name: posts[name] for name in ("tick", "kind", "target", "likes")},
            shares=shares["shares"],
            trust=shares["trust"],
            cues=Cues(*(posts[cue] for cue in Cues._fields)),
            accepted=posts["is_accepted"],
        ),
        is_blank=people.is_blank,
    )
