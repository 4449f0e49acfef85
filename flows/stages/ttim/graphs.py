"""Turns stored tables into the core's graphs. Users' numbers last only as long as one fit or evaluation."""

from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np
import polars as pl
from jaxtyping import Int

from data_contracts.tables.adjacency import LIKES
from data_contracts.tables.topics import ACTIVITY, AFFINITY, CUES, POST_TOPICS, TOKENS, TOPIC_EDGES
from data_contracts.vectors import positions, to_matrix
from flows.metrics.rankings import Ranking
from flows.stages.trust.lookup import scan_acts, scan_posts
from flows.store.results import Scan
from ttim_core.graph import NO_TARGET, Cues, Graph, Kind, PostTimeline, Words, padded

_KIND = pl.when("is_repost").then(Kind.REPOST).when("is_reply").then(Kind.REPLY).otherwise(Kind.ORIGINAL)


class Graphs:
    """The graphs of `intervals`, on all the `topics`, which are rows of TOPICS.

    A user's number is their place in `names`, which has the `others` too.
    """

    def __init__(
        self, scan: Scan, intervals: Sequence[date], topics: pl.DataFrame, others: Iterable[pl.Series] = ()
    ) -> None:
        self.scan, self.intervals, self.topics = scan, intervals, topics.height
        self.is_blank = topics["is_blank"].fill_null(False).to_numpy()
        columns = [(TOPIC_EDGES, "influencer"), (TOPIC_EDGES, "actor"), (ACTIVITY, "user")]
        users = [scan(table, intervals).select(user=column) for table, column in columns]
        users += [series.to_frame("user").lazy() for series in others]
        self.names = pl.concat(users).unique().sort("user").collect(engine="streaming")["user"]

    def numbers(self, users: pl.Series) -> Int[np.ndarray, " user"]:
        """Each user's number, or -1."""
        return positions(users, self.names).astype(np.int64)

    def keys(self, rows: pl.DataFrame) -> Int[np.ndarray, " cell"]:
        return self.numbers(rows["user"]) * self.topics + rows["topic"].to_numpy()

    def cells(self, keys: Int[np.ndarray, " cell"]) -> pl.DataFrame:
        return pl.DataFrame({"user": self.names.gather(keys // self.topics), "topic": keys % self.topics})

    def ranking(self, rows: pl.DataFrame, column: str) -> Ranking:
        return Ranking.from_cells(self.keys(rows), rows[column].to_numpy(), self.topics)

    def on_subjects(self, ranking: Ranking) -> Ranking:
        """Without the blank topic, on which nobody is ranked."""
        return Ranking(ranking.users, ranking.values * ~self.is_blank)

    def _at_face_value(self, starts: list[date]) -> pl.LazyFrame:
        return self.scan(TOPIC_EDGES, starts).with_columns(trust=pl.lit(1, pl.Float32))

    def _timeline(self, starts: list[date]) -> pl.LazyFrame:
        outcomes = self.scan(LIKES, starts).select("post_id", pl.col(LIKES.nullable).cast(pl.Float32).clip(0))
        posts = self.scan(TOKENS, starts).join(outcomes, on="post_id", how="left", maintain_order="left")
        cues, target = pl.col(*CUES).fill_null(strategy="zero"), pl.col("target").fill_null(NO_TARGET)
        return posts.select("author", "tick", target, cues, *LIKES.nullable, kind=_KIND)

    def load(self, index: int, with_posts: bool = True) -> Graph:
        """Without posts the graph has no words and no timeline, which only the model reads."""
        start = [self.intervals[index]]
        detailed = start if with_posts else []
        edges, activity, affinity, timeline, shares = pl.collect_all(
            [
                scan_acts(self.scan, TOPIC_EDGES, start) if with_posts else self._at_face_value(start),
                self.scan(ACTIVITY, start),
                self.scan(AFFINITY, detailed),
                self._timeline(detailed),
                scan_posts(self.scan, POST_TOPICS, detailed).select("shares", "trust"),
            ]
        )
        named = [edges["influencer"], edges["actor"], activity["user"], affinity["user"]]
        numbers = self.numbers(pl.concat([series.rename("user") for series in named]))
        is_present = np.zeros(len(self.names), bool)
        is_present[numbers] = True
        local = (np.cumsum(is_present, dtype=np.int32) - 1)[numbers]
        influencer, actor, author, writer = np.split(local, np.cumsum([len(series) for series in named[:-1]]))
        posts, reposts = np.zeros((2, is_present.sum(), self.topics), np.float32)
        posts[author] = to_matrix(activity["posts"], self.topics)
        reposts[author] = to_matrix(activity["reposts"], self.topics)
        # Every known author has a row of ACTIVITY.
        poster = padded(author, -1)[positions(timeline["author"], activity["user"])]
        return Graph(
            users=np.flatnonzero(is_present),
            influencer=influencer,
            actor=actor,
            type=edges["type"].to_physical().to_numpy(),
            count=edges["count"].cast(pl.Float32).to_numpy(),
            trust=edges["trust"].to_numpy(),
            weights=to_matrix(edges["weights"], self.topics),
            posts=posts,
            reposts=reposts,
            words=Words(writer, *(affinity[column].to_numpy() for column in ("topic", "rank", "count"))),
            timeline=PostTimeline(
                poster,
                timeline["tick"].to_numpy(),
                timeline["kind"].to_numpy(),
                timeline["target"].to_numpy(),
                to_matrix(shares["shares"], self.topics),
                shares["trust"].to_numpy(),
                Cues(*(timeline[cue].to_numpy() for cue in Cues._fields)),
                timeline["likes"].to_numpy(),
                timeline["is_accepted"].to_numpy(),
            ),
            is_blank=self.is_blank,
        )
