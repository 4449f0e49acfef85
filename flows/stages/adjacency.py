"""The adjacency stage: who acted on whom in each interval."""

from datetime import date
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from data_contracts.settings import AdjacencySettings
from data_contracts.table import Table
from data_contracts.tables.adjacency import EDGES, INTERACTIONS, LIKES, InteractionType
from data_contracts.tables.snapshot import FOLLOWS, PEOPLE, POSTS, REFERENCES
from flows.engine.step import Reads, Step, Work
from flows.stages.exclusion import is_excluded, without_users

IS_REPOST = pl.col("repost_of").is_not_null() | pl.col("repost_of_author").is_not_null()
_COLUMNS = pl.exclude("text", "url", "author_name", "thread_id", "community", "hashtags")


class _Settings(NamedTuple):
    adjacency: AdjacencySettings
    exclude: tuple[str, ...]


def _references(posts: pl.LazyFrame, kind: str) -> pl.LazyFrame:
    column = REFERENCES[kind]
    return posts.select(
        "post_id",
        "interval",
        actor="author",
        influencer=f"{column}_author",
        target_post_id=column,
        target_interval=f"{column}_interval",
    )


def _mentions(posts: pl.LazyFrame) -> pl.LazyFrame:
    """A reply or quote names its target, which is no second act."""
    mentioned = pl.col("mentions")
    return (
        posts.select("post_id", "interval", "author", "reply_to_author", "quote_of_author", mentioned)
        .explode("mentions")
        .filter(
            mentioned.ne_missing(pl.col("reply_to_author")), mentioned.ne_missing(pl.col("quote_of_author"))
        )
        .select("post_id", "interval", actor="author", influencer=mentioned)
        .drop_nulls()
        .unique(maintain_order=True)
    )


def _hashtags(posts: pl.LazyFrame, links: int) -> pl.LazyFrame:
    """Links a tag's user to the `links` people who used it just before. Posts are in time order.

    `window` is the interval for which a post is looked at: its own, or the next.
    """
    tag, author = pl.struct("window", "hashtags").rle_id(), pl.col("author")
    turns = (
        posts.select("post_id", "interval", "window", author, "hashtags")
        .explode("hashtags")
        .drop_nulls()
        .sort("window", "hashtags", maintain_order=True)
        .with_columns(tag=tag)
        .filter(pl.col("tag").ne_missing(pl.col("tag").shift()) | author.ne_missing(author.shift()))
        .cache()
    )
    acts = pl.concat(
        turns.select(
            "post_id",
            "interval",
            "window",
            actor=author,
            influencer=pl.when(pl.col("tag") == pl.col("tag").shift(back)).then(author.shift(back)),
        )
        for back in range(links + 1)  # 0 links users to themselves, which is dropped later
    )
    return acts.filter(pl.col("interval") == pl.col("window")).drop("window").unique(maintain_order=True)


def _follows(follows: pl.DataFrame, people: pl.LazyFrame) -> pl.LazyFrame:
    """Follows have no date; they count in the intervals in which the followed person appears."""
    present = people.select("interval", followed="user")
    found = follows.lazy().join(present, on="followed", maintain_order="left")
    return found.select("interval", actor="follower", influencer="followed")


def _in_windows(work: Work[_Settings], table: Table, starts: list[date]) -> pl.LazyFrame:
    """Each interval's rows, after those of the interval before it, with that interval as their `window`."""
    every = [*work.earlier(table), *work.intervals]
    before = {start: later for start, later in pairwise(every) if later in starts}
    earlier = work.scan(table, before).with_columns(window=pl.col("interval").replace(before))
    return pl.concat([earlier, work.scan(table, starts).with_columns(window="interval")])


def _write_batch(work: Work[_Settings], starts: list[date]) -> None:
    is_out = is_excluded(work.settings.exclude)
    excluded = _in_windows(work, PEOPLE, starts).filter(is_out).select("user", "window").collect()

    def without_excluded(rows: pl.LazyFrame, user: str, window: str = "interval") -> pl.LazyFrame:
        return without_users(rows.drop_nulls(user), excluded, user, window)

    posts = without_excluded(work.scan(POSTS, starts).select(_COLUMNS), "author").collect().lazy()
    own_words = posts.filter(~IS_REPOST)
    recent = _in_windows(work, POSTS, starts).filter(~IS_REPOST, pl.col("hashtags").list.len() > 0)
    acts = {
        **{kind: _references(posts if kind == "repost" else own_words, kind) for kind in REFERENCES},
        "mention": _mentions(own_words),
        "hashtag": _hashtags(
            without_excluded(recent, "author", "window"), work.settings.adjacency.hashtag_links
        ),
        "follow": _follows(work.read(FOLLOWS), work.scan(PEOPLE, starts)),
    }
    typed = (rows.with_columns(type=pl.lit(kind, InteractionType)) for kind, rows in acts.items())
    interactions = (
        pl.concat(typed, how="diagonal")
        .filter(pl.col("influencer") != pl.col("actor"))
        .pipe(without_excluded, "influencer")
        .pipe(without_excluded, "actor")
        .collect()
    )
    work.write_each(INTERACTIONS, interactions, starts)
    work.write_each(
        EDGES, interactions.group_by(*EDGES.key, "interval", maintain_order=True).len("count"), starts
    )
    is_judged = pl.any_horizontal(pl.col(LIKES.nullable).is_not_null())
    work.write_each(LIKES, own_words.select(*LIKES.columns, "interval").filter(is_judged).collect(), starts)


def run(work: Work[_Settings]) -> None:
    list(work.map(_write_batch, work.batches(), posts_each=work.largest_batch))


STEP = Step(
    name="adjacency",
    stage="adjacency",
    version=2,
    function=run,
    # A hashtag's earlier users may lie in the interval before.
    reads=lambda _: (Reads(POSTS, 1), Reads(PEOPLE, 1), Reads(FOLLOWS)),
    settings=lambda settings: _Settings(settings.adjacency, settings.exclude),
    writes=(INTERACTIONS, EDGES, LIKES),
    is_independent=True,
)
