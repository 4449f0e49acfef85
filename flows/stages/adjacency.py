"""The adjacency stage: who acted on whom in each interval."""

from typing import NamedTuple

import polars as pl

from data_contracts.settings import AdjacencySettings
from data_contracts.tables.adjacency import EDGES, INTERACTIONS, LIKES, InteractionType
from data_contracts.tables.snapshot import FOLLOWS, PEOPLE, POSTS, REFERENCES
from flows.engine.step import Reads, Step, Work, each_interval
from flows.identity import is_among
from flows.stages.exclusion import excluded_users

IS_REPOST = pl.col("repost_of").is_not_null() | pl.col("repost_of_author").is_not_null()


class _Settings(NamedTuple):
    adjacency: AdjacencySettings
    exclude: tuple[str, ...]


def _references(posts: pl.LazyFrame, kind: str) -> pl.LazyFrame:
    column = REFERENCES[kind]
    return posts.select(
        "post_id",
        actor="author",
        influencer=f"{column}_author",
        target_post_id=column,
        target_interval=f"{column}_interval",
    )


def _mentions(posts: pl.LazyFrame) -> pl.LazyFrame:
    """A reply or quote names its target, which is no second act."""
    mentioned = pl.col("mentions")
    return (
        posts.select("post_id", "author", "reply_to_author", "quote_of_author", mentioned)
        .explode("mentions")
        .filter(
            mentioned.ne_missing(pl.col("reply_to_author")), mentioned.ne_missing(pl.col("quote_of_author"))
        )
        .select("post_id", actor="author", influencer=mentioned)
        .drop_nulls()
        .unique(maintain_order=True)
    )


def _hashtags(posts: pl.LazyFrame, links: int) -> pl.LazyFrame:
    """Links a tag's user to the `links` people who used it just before. Posts are in time order."""
    tag, author = pl.col("hashtags"), pl.col("author")
    turns = (
        posts.select("post_id", "interval", author, tag)
        .explode("hashtags")
        .drop_nulls()
        .sort(tag, maintain_order=True)
        .filter(tag.ne_missing(tag.shift()) | author.ne_missing(author.shift()))
        .cache()
    )
    acts = pl.concat(
        turns.select(
            "post_id",
            "interval",
            actor=author,
            influencer=pl.when(tag == tag.shift(back)).then(author.shift(back)),
        )
        for back in range(links + 1)  # 0 links users to themselves, which is dropped later
    )
    return acts.unique(maintain_order=True)


def _follows(follows: pl.DataFrame, people: pl.DataFrame) -> pl.LazyFrame:
    """Follows have no date; they count in the intervals in which the followed person appears."""
    present = follows.filter(is_among("followed", people["user"]))
    return present.lazy().select(actor="follower", influencer="followed")


def run(work: Work[_Settings]) -> None:
    (start,) = work.intervals
    recent = [*work.earlier(POSTS), start]
    excluded = excluded_users(work.scan(PEOPLE, recent).collect(), work.settings.exclude)
    is_counted = pl.col("author").is_not_null() & ~is_among("author", excluded)
    posts = work.scan(POSTS, [start]).filter(is_counted).drop("text").collect().lazy()
    own_words = posts.filter(~IS_REPOST)
    tagged = _hashtags(
        work.scan(POSTS, recent).filter(is_counted, ~IS_REPOST), work.settings.adjacency.hashtag_links
    )
    acts = {
        **{kind: _references(posts if kind == "repost" else own_words, kind) for kind in REFERENCES},
        "mention": _mentions(own_words),
        "hashtag": tagged.filter(pl.col("interval") == start).drop("interval"),
        "follow": _follows(work.read(FOLLOWS), work.read(PEOPLE, start)),
    }
    typed = (rows.with_columns(type=pl.lit(kind, InteractionType)) for kind, rows in acts.items())
    interactions = (
        pl.concat(typed, how="diagonal")
        .filter(pl.col("influencer") != pl.col("actor"))
        .filter(~is_among("influencer", excluded), ~is_among("actor", excluded))
        .collect()
    )
    work.write(INTERACTIONS, interactions, start)
    work.write(EDGES, interactions.group_by(EDGES.key, maintain_order=True).len("count"), start)
    is_judged = pl.any_horizontal(pl.col(LIKES.nullable).is_not_null())
    work.write(LIKES, own_words.select(LIKES.schema.names()).filter(is_judged).collect(), start)


STEP = Step(
    name="adjacency",
    stage="adjacency",
    version=2,
    function=run,
    # A hashtag's earlier users may lie in the interval before.
    reads=lambda _: (Reads(POSTS, 1), Reads(PEOPLE, 1), Reads(FOLLOWS)),
    settings=lambda settings: _Settings(settings.adjacency, settings.exclude),
    writes=(INTERACTIONS, EDGES, LIKES),
    units=each_interval,
)
