"""The posts, people and interaction types behind one person's score."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from data_contracts.tables.rankings import ALL_TOPICS, EVIDENCE, TOTALS
from data_contracts.tables.topics import TOPIC_EDGES
from data_contracts.tables.ttim import INTERACTION_WEIGHTS, SCORES, SHARES
from flows.answers.filters import suspects
from flows.answers.lookup import with_names
from flows.answers.suspects import discounts
from flows.answers.top import open_book, rounded
from flows.identity import is_among
from flows.stages.curation import curated_scan, curation_of
from flows.stages.rankings.lists import IS_ENGAGEMENT, IS_THIN, summed
from flows.stages.rankings.posts import as_one, best_posts, posts_behind, with_texts
from flows.stages.rankings.weights import list_weights, pooled_weights, with_sums
from flows.store.results import Results

if TYPE_CHECKING:
    from flows.answers.scorebook import Scorebook

# Every act has some sliver of every topic. Someone counts among a topic's people from this much.
LEAST_ACT = 0.05


class Explanation(NamedTuple):
    """`scores` has their place on each topic, and on all together under a null topic. `history` covers
    every interval and `discounts` every topic; the others keep to what was asked about."""

    user: str
    name: str
    scores: pl.DataFrame
    history: pl.DataFrame
    types: pl.DataFrame
    people: pl.DataFrame
    posts: pl.DataFrame
    discounts: pl.DataFrame


class Records:
    """Finds one person's rows in the tables that grow with the posts."""

    def __init__(self, results: Results) -> None:
        self.results, self.scan = results, curated_scan(results)

    def edges(self, starts: Sequence[date], user: str | None) -> pl.LazyFrame:
        """The TOPIC_EDGES that lead to a `user`, or to everyone."""
        edges = self.scan(TOPIC_EDGES, starts).rename({"influencer": "user"})
        return edges if user is None else edges.filter(user=user)

    def posts(self, starts: Sequence[date], user: str | None) -> pl.LazyFrame:
        """The posts behind their scores."""
        users = None if user is None else pl.Series([user])
        return posts_behind(self.scan, self.results.intervals, starts, users).lazy()


def explain_user(
    records: Records, user: str, topic: int, at: date | None, k: int, book: "Scorebook | None" = None
) -> Explanation:
    results, weights = records.results, list_weights(records.results)
    starts = [at] if at else results.intervals
    acts = pl.col("count") if topic == ALL_TOPICS else pl.col("weights").list.get(topic)
    received = records.edges(starts, user).select("actor", "type", acts=acts.cast(pl.Float64)).collect()
    own = with_sums(records.scan(SCORES, results.intervals).filter(user=user).collect(), weights, *SHARES)
    if at or book:
        topics = None if topic == ALL_TOPICS else [topic]
        places = open_book(results, book).places(starts if at else None, user, topics, 0)
    else:
        places = _places(results, user, topic)
    is_asked = pl.col("interval").is_in(starts)
    return Explanation(
        user=user,
        name=with_names(results, pl.DataFrame({"user": [user]}))["name"][0],
        scores=_scores(results, places, own.filter(is_asked), weights.filter(is_asked)),
        history=_history(results, own.filter(topic=topic)),
        types=_types(results, received, at),
        people=_people(results, received, k),
        posts=_posts(records, user, topic, starts, k),
        discounts=discounts(results, user, at),
    )


def _places(results: Results, user: str, topic: int) -> pl.DataFrame:
    """Over the whole range, which needs no scorebook and so no NumPy."""
    is_rival = (pl.col("user") == user) | ~is_among("user", suspects(results)["user"])
    cells = results.scan_fit(TOTALS).filter(pl.col("score") > 0, is_rival)
    cells = cells if topic == ALL_TOPICS else cells.filter(topic=topic)
    own = cells.filter(user=user).collect()
    places = (
        cells.select("topic", rival="score")
        .join(own.lazy().select("topic", "score"), on="topic")
        .group_by("topic")
        .agg(rank=1 + (pl.col("rival") > pl.col("score")).sum(), ranked=pl.len())
    )
    return own.join(places.collect(), on="topic")


def _scores(results: Results, places: pl.DataFrame, own: pl.DataFrame, weights: pl.DataFrame) -> pl.DataFrame:
    amounts = own.group_by("topic").agg((pl.col("from_readers", "discounted") * pl.col("weight")).sum())
    parts = amounts.join(pooled_weights(weights, "whole"), on="topic").select(
        "topic", (pl.exclude("topic", "whole") / pl.col("whole")).cast(pl.Float32)
    )
    return (
        places.join(curation_of(results).topics, on="topic", how="left")
        .filter(pl.col("is_listed").fill_null(True))
        .join(parts, on="topic", how="left")
        .sort("score", "topic", descending=[True, False])
        .select(
            pl.col("topic").replace(ALL_TOPICS, None),
            pl.col("name").fill_null("all topics").alias("topic_name"),
            pl.col("rank", "ranked").cast(pl.UInt32),
            "score",
            "from_readers",
            "discounted",
            rounded(*sorted(EVIDENCE, reverse=True)),
            is_thin=IS_THIN,
        )
    )


def _history(results: Results, rows: pl.DataFrame) -> pl.DataFrame:
    sums = rows.group_by("interval").agg(summed("score", "forecast"))
    every = pl.DataFrame({"interval": results.intervals})
    return every.join(sums, on="interval", how="left", maintain_order="left").fill_null(0)


def _types(results: Results, received: pl.DataFrame, at: date | None) -> pl.DataFrame:
    return (
        received.group_by("type")
        .agg(
            received=pl.sum("acts").round(1),
            people=pl.col("actor").filter(pl.col("acts") >= LEAST_ACT).n_unique(),
        )
        .filter(pl.col("received") > 0)
        .join(results.scan_fit(INTERACTION_WEIGHTS, at).collect(), on="type", how="left")
        .sort("received", "type", descending=[True, False])
        .with_columns(pl.col("type").cast(pl.String))
    )


def _people(results: Results, received: pl.DataFrame, k: int) -> pl.DataFrame:
    responses = pl.col("responses")
    people = (
        received.filter(IS_ENGAGEMENT)
        .group_by(user="actor")
        .agg(responses=pl.sum("acts"), types=pl.col("type").unique().sort().cast(pl.String))
        .with_columns(rounded("responses"), part=(responses / responses.sum()).cast(pl.Float32))
        .filter(responses > 0)
        .sort("part", "user", descending=[True, False])
        .head(k)
    )
    return with_names(results, people).select("user", "name", "responses", "part", "types")


def _posts(records: Records, user: str, topic: int, starts: list[date], k: int) -> pl.DataFrame:
    posts = as_one(records.posts(starts, user).collect(), "user").with_columns(on=topic)
    best = with_texts(records.scan, best_posts(posts, ["user"], k))
    on_topic = [] if topic == ALL_TOPICS else ["share"]
    return best.with_columns(pl.when(curation_of(records.results).is_listed).then("topic")).select(
        "post_id", "created_at", "author", "responses", "likes", "topic", *on_topic, "text", "url"
    )
