"""Splits each interval's posts, users and edges by topic."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from data_contracts.ids import Groups, look_up, sum_rows
from data_contracts.tables.adjacency import EDGES, INTERACTIONS
from data_contracts.tables.topics import (
    ACTIVITY,
    AFFINITY,
    EMERGING,
    POST_TOPICS,
    TOPIC_EDGES,
    TYPICAL_POSTS,
    VOLUMES,
    WORDS,
)
from data_contracts.vectors import to_matrix, to_vectors
from flows.engine.step import Work
from flows.stages.topics import TopicsStepSettings
from flows.stages.topics.model import FittedTopics, fit_model
from flows.stages.topics.reading import ReadPosts, read_posts
from flows.stages.topics.shares import answered_by_each, shares_of
from ttim_core.topics.corpus import Corpus
from ttim_core.topics.description import leading_words, term_frequencies, typicality
from ttim_core.topics.emerging import emerging_subjects

TYPICAL_EACH = 3
_TYPICAL_WORDS, _TYPICAL_CANDIDATES = 30, 1000
# What a night leaves of an earlier post's typicality, so that the examples follow their topic.
_TYPICAL_FADE = 0.98

_Work = Work[TopicsStepSettings]
_Shares = Float[np.ndarray, "post topic"]


class _Batch(NamedTuple):
    """Some intervals, the POST_TOPICS of the earlier posts that they act on, and the words' uses before."""

    starts: list[date]
    answered: pl.DataFrame
    earlier_uses: Float[np.ndarray, " word"]


def run(work: _Work) -> None:
    model = fit_model(work)
    telling = leading_words(model.counts, max(work.settings.topics.top_words, _TYPICAL_WORDS))
    fade = pl.when(pl.lit(pl.Series(model.is_live)).gather(pl.col("topic"))).then(_TYPICAL_FADE).otherwise(1)
    earlier = work.previous(TYPICAL_POSTS).with_columns(pl.col("typicality") * fade.cast(pl.Float32))
    typical = work.map(partial(_split, model, telling), _batches(work, model), posts_each=work.largest_batch)
    work.write(TYPICAL_POSTS, _most_typical(pl.concat([earlier, *typical])))


def _batches(work: _Work, model: FittedTopics) -> Iterator[_Batch]:
    batches, uses = work.batches(), model.earlier_uses.astype(np.float64)
    for starts, answered in zip(batches, answered_by_each(work, model, batches), strict=True):
        yield _Batch(starts, answered, uses)
        if starts is not batches[-1]:
            uses = uses + model.vocabulary.uses(work.scan(WORDS, starts).collect(), "count")


def _split(
    model: FittedTopics, telling: Int[np.ndarray, "topic rank"], work: _Work, batch: _Batch
) -> pl.DataFrame:
    """Writes the batch's tables, and returns its typical posts."""
    starts = batch.starts
    work.progress(f"topic shares {starts[0]}")
    posts = read_posts(work, starts, model.vocabulary)
    rows, corpus, shares = posts.rows, posts.corpus("interval"), shares_of(work, model, posts, batch.answered)
    work.write_each(POST_TOPICS, rows.select("interval", "post_id", shares=to_vectors(shares)), starts)
    places = np.searchsorted(pl.Series(starts).to_numpy(), rows["interval"].to_numpy())
    volumes = pl.DataFrame({"interval": starts}).join(
        pl.select(topic=pl.int_range(shares.shape[1])), how="cross", maintain_order="left_right"
    )
    work.write_each(
        VOLUMES, volumes.with_columns(posts=sum_rows(shares, places, len(starts)).ravel()), starts
    )

    is_first = np.diff(np.maximum.accumulate(corpus.documents), prepend=-1) > 0
    users = rows.select("interval", user="author").filter(is_first)
    kinds = corpus.documents + rows["is_repost"].to_numpy() * users.height
    own, reposted = np.split(sum_rows(shares, kinds, 2 * users.height), 2)
    activity = users.with_columns(posts=to_vectors(own), reposts=to_vectors(reposted))
    work.write_each(ACTIVITY, activity.drop_nulls("user"), starts)
    terms = term_frequencies(corpus, telling[:, : work.settings.topics.top_words])
    terms = terms.filter(pl.col("topic").is_in(np.flatnonzero(model.counts.any(axis=0)).tolist()))
    work.write_each(
        AFFINITY, terms.drop("document").hstack(users[terms["document"]]).drop_nulls("user"), starts
    )
    is_open = np.array([not record.retired for record in model.roster])
    acts = work.scan(INTERACTIONS, starts).collect()
    edges = _topic_edges(acts, batch.answered, rows["post_id"], shares, users, own + reposted, is_open)
    work.write_each(TOPIC_EDGES, edges, starts)
    bounds = np.searchsorted(places, np.arange(len(starts) + 1)).tolist()
    work.write_each(EMERGING, _emerging(model, batch, corpus, shares, bounds), starts)
    return _typical_posts(posts, shares * model.is_live, telling[:, :_TYPICAL_WORDS])


def _emerging(
    model: FittedTopics, batch: _Batch, corpus: Corpus, shares: _Shares, bounds: Sequence[int]
) -> pl.DataFrame:
    """`bounds` are the first rows of the intervals, and the end."""
    uses, is_dated, subjects = batch.earlier_uses.copy(), model.vocabulary.is_dated, []
    for start, (first, stop) in zip(batch.starts, pairwise(bounds), strict=True):
        own = Corpus(corpus.texts.between(first, stop), corpus.documents[first:stop])
        for words, rows in emerging_subjects(own, uses, is_dated):
            topic = int(shares[first:stop][rows].sum(axis=0).argmax())
            subjects.append((model.vocabulary.words(words), len(rows), topic, start))
        uses += np.bincount(own.texts.words, minlength=len(uses))
    return pl.DataFrame(subjects, EMERGING.with_intervals().schema, orient="row")


def _typical_posts(posts: ReadPosts, shares: _Shares, leading: Int[np.ndarray, "topic rank"]) -> pl.DataFrame:
    rows = posts.rows.with_columns(
        topic=shares.argmax(axis=1), typicality=typicality(posts.texts, shares, leading)
    )
    own = rows.filter(~pl.col("is_repost"), pl.col("typicality") > 0)
    best = own.group_by("topic").agg(least=pl.col("typicality").unique().top_k(_TYPICAL_CANDIDATES).min())
    own = own.filter(pl.col("typicality") >= pl.col("topic").replace_strict(best["topic"], best["least"]))
    return _most_typical(own.select(TYPICAL_POSTS.schema.names()).cast(TYPICAL_POSTS.schema))


def _most_typical(posts: pl.DataFrame) -> pl.DataFrame:
    """By different authors. Posts that are exactly as typical are mostly copies."""
    return (
        posts.sort("topic", "typicality", "post_id", descending=[False, True, False])
        .unique(["topic", "typicality"], keep="first", maintain_order=True)
        .unique(["topic", "author"], keep="first", maintain_order=True)
        .filter(pl.int_range(pl.len()).over("topic") < TYPICAL_EACH)
    )


def _topic_edges(
    acts: pl.DataFrame,
    answered: pl.DataFrame,
    post_ids: pl.Series,
    shares: _Shares,
    users: pl.DataFrame,
    activity: Float[np.ndarray, "user topic"],
    is_open: Bool[np.ndarray, " topic"],
) -> pl.DataFrame:
    """Weigh each act by the best that is known: the post answered, the acting post, the followed user."""
    topics = shares.shape[1]
    # Each act's shares are a row of these tables, end to end. The last that has it decides.
    tables, source = [np.zeros((1, topics), np.float32)], np.zeros(acts.height, np.int64)

    def take(table: np.ndarray, *choices: np.ndarray) -> None:
        for rows in choices:
            source[rows >= 0] = rows[rows >= 0] + sum(map(len, tables))
        tables.append(table)

    if acts["post_id"].has_nulls():
        followed = acts.select("interval", user=pl.when(pl.col("post_id").is_null()).then("influencer"))
        found = followed.join(
            users.with_row_index("row"), on=["interval", "user"], how="left", maintain_order="left"
        )
        take(
            activity / activity.sum(axis=1, keepdims=True),
            found["row"].cast(pl.Int64).fill_null(-1).to_numpy(),
        )
    # Without an interval, the post answered was not yet known.
    targets = acts.select(pl.when(pl.col("target_interval").is_not_null()).then("target_post_id")).to_series()
    take(shares, *np.split(look_up(pl.concat([acts["post_id"], targets]), post_ids), 2))
    older = to_matrix(answered["shares"], topics) * is_open
    # An act on a post whose topic is retired keeps the acting post's topics.
    is_live = (totals := older.sum(axis=1)) > 0.5
    take(older[is_live] / totals[is_live, None], look_up(targets, answered["post_id"].filter(is_live)))
    weights = np.concatenate(tables)[source]

    keys = acts.select("interval", *EDGES.key)
    edge, firsts = Groups.of(keys)
    return keys[firsts].with_columns(
        count=np.bincount(edge), weights=to_vectors(sum_rows(weights, edge, len(firsts)))
    )
