"""Splits each interval's posts, users and edges by topic."""

from datetime import date

import numpy as np
import polars as pl

from data_contracts.tables.adjacency import EDGES, INTERACTIONS
from data_contracts.tables.topics import (
    ACTIVITY,
    AFFINITY,
    EMERGING,
    POST_TOPICS,
    TOKENS,
    TOPIC_EDGES,
    TYPICAL_POSTS,
    VOLUMES,
)
from data_contracts.vectors import positions, sum_rows, to_matrix, to_vectors
from flows.engine.step import Work
from flows.stages.topics import TopicsStepSettings
from flows.stages.topics.labels import label_shares
from flows.stages.topics.model import fit_model
from flows.stages.topics.reading import ReadPosts, read_interval
from ttim_core.topics.description import leading_words, term_frequencies, typicality
from ttim_core.topics.emerging import emerging_subjects
from ttim_core.topics.inference import post_shares, word_probabilities

TYPICAL_EACH = 3
_TYPICAL_WORDS = 30
# What a night leaves of an earlier post's typicality, so that the examples follow their topic.
_TYPICAL_FADE = 0.98


def run(work: Work[TopicsStepSettings]) -> None:
    model = fit_model(work)
    vocabulary, topics = model.vocabulary, len(model.roster)
    telling = leading_words(model.counts, max(work.settings.topics.top_words, _TYPICAL_WORDS))
    leading = telling[:, : work.settings.topics.top_words]
    has_words = np.flatnonzero(model.counts.any(axis=0))
    phi, is_dated = word_probabilities(model.counts, vocabulary.languages), vocabulary.is_dated
    word_totals, is_known = model.earlier_uses.astype(np.float64), model.counts.sum(axis=1) > 0
    is_live = np.isin(np.arange(topics), [record.topic for record in model.roster.live])
    is_open = np.array([not record.retired for record in model.roster])
    fade = pl.when(pl.lit(pl.Series(is_live)).gather(pl.col("topic"))).then(_TYPICAL_FADE).otherwise(1)
    typical = [work.previous(TYPICAL_POSTS).with_columns(pl.col("typicality") * fade.cast(pl.Float32))]
    answered_later = _answered_later(work)
    answered = {
        at: work.read(POST_TOPICS, at).join(answered_later[at], on="post_id", how="semi")
        for at in work.earlier(POST_TOPICS)
        if at in answered_later
    }
    for start in work.intervals:
        work.progress(f"topic shares {start}")
        read = read_interval(work, start, vocabulary)
        posts, corpus = read.rows, read.corpus
        inherited = _older_shares(posts["target_id"], posts["target_interval"], answered, topics) * is_live
        if work.settings.topics.source == "words":
            texts = corpus.texts.without(~is_known[corpus.texts.words])
            shares = post_shares(texts, read.parents, inherited, phi)
        else:
            shares = label_shares(work, [start], model.roster, posts["post_id"], read.parents, inherited)
        shares = _completed(shares, model.roster.blank, is_live)
        typical.append(_typical_posts(read, start, shares * is_live, telling[:, :_TYPICAL_WORDS]))
        post_topics = posts.select("post_id", shares=to_vectors(shares))
        work.write(POST_TOPICS, post_topics, start)
        volumes = shares.sum(axis=0, dtype=np.float64)
        work.write(VOLUMES, pl.DataFrame({"posts": volumes}).with_row_index("topic"), start)

        users = posts["author"].filter(pl.Series(corpus.documents).is_first_distinct()).alias("user")
        is_repost = posts["is_repost"].to_numpy()
        own, reposted = (
            sum_rows(shares[rows], corpus.documents[rows], len(users)) for rows in (~is_repost, is_repost)
        )
        activity = pl.DataFrame({"user": users, "posts": to_vectors(own), "reposts": to_vectors(reposted)})
        work.write(ACTIVITY, activity.drop_nulls("user"), start)
        terms = term_frequencies(corpus, leading).filter(pl.col("topic").is_in(has_words.tolist()))
        terms = terms.with_columns(user=users.gather(terms["document"])).drop("document")
        work.write(AFFINITY, terms.drop_nulls("user"), start)
        acts = work.read(INTERACTIONS, start)
        work.write(
            TOPIC_EDGES,
            _topic_edges(acts, answered, posts["post_id"], shares, users, own + reposted, is_open),
            start,
        )
        if start in answered_later:
            answered[start] = post_topics.join(answered_later[start], on="post_id", how="semi")

        subjects = [
            (vocabulary.words(words), len(rows), int(shares[rows].sum(axis=0).argmax()))
            for words, rows in emerging_subjects(corpus, word_totals, is_dated)
        ]
        work.write(EMERGING, pl.DataFrame(subjects, EMERGING.schema, orient="row"), start)
        word_totals += np.bincount(corpus.texts.words, minlength=len(word_totals))
    work.write(TYPICAL_POSTS, _most_typical(pl.concat(typical)))


def _completed(shares: np.ndarray, blank: int | None, is_live: np.ndarray) -> np.ndarray:
    """Shares that sum to one: a post without any goes to the blank topic."""
    # There is no blank topic if every post has a word, though the fit's sample may lack that word.
    shares[~shares.any(axis=1)] = is_live if blank is None else np.arange(len(is_live)) == blank
    return shares / shares.sum(axis=1, keepdims=True)


def _typical_posts(posts: ReadPosts, start: date, shares: np.ndarray, leading: np.ndarray) -> pl.DataFrame:
    rows = posts.rows.select(
        "post_id",
        "author",
        interval=start,
        topic=shares.argmax(axis=1),
        typicality=typicality(posts.corpus.texts, shares, leading),
    )
    own = rows.filter(~posts.rows["is_repost"], pl.col("typicality") > 0)
    return _most_typical(own.select(TYPICAL_POSTS.schema.names()).cast(TYPICAL_POSTS.schema))


def _most_typical(posts: pl.DataFrame) -> pl.DataFrame:
    """By different authors. Posts that are exactly as typical are mostly copies."""
    return (
        posts.sort("topic", "typicality", "post_id", descending=[False, True, False])
        .unique(["topic", "typicality"], keep="first", maintain_order=True)
        .unique(["topic", "author"], keep="first", maintain_order=True)
        .filter(pl.int_range(pl.len()).over("topic") < TYPICAL_EACH)
    )


def _older_shares(
    post_ids: pl.Series, intervals: pl.Series, answered: dict[date, pl.DataFrame], topics: int
) -> np.ndarray:
    """The shares of posts of earlier intervals, and zeros for any that is not held."""
    older = pl.concat([POST_TOPICS.empty(), *(answered[at] for at in intervals.unique() if at in answered)])
    shares = np.vstack([to_matrix(older["shares"], topics), np.zeros(topics, np.float32)])
    return shares[positions(post_ids, older["post_id"])]


def _answered_later(work: Work[TopicsStepSettings]) -> dict[date, pl.DataFrame]:
    """Each interval's posts that are acted on in a later one. Only their shares need to be held."""
    acts = work.scan(INTERACTIONS, work.intervals).select(
        "interval", "target_interval", post_id="target_post_id"
    )
    posts = work.scan(TOKENS, work.intervals).select("interval", "target_interval", post_id="target_id")
    earlier = pl.concat([acts, posts]).filter(pl.col("target_interval") < pl.col("interval"))
    targets = earlier.drop("interval").unique().collect()
    return {at: posts for (at,), posts in targets.group_by("target_interval")}


def _topic_edges(
    acts: pl.DataFrame,
    answered: dict[date, pl.DataFrame],
    post_ids: pl.Series,
    shares: np.ndarray,
    users: pl.Series,
    activity: np.ndarray,
    is_open: np.ndarray,
) -> pl.DataFrame:
    """Weigh each act by the best that is known: the post answered, the acting post, the followed user."""
    topics = shares.shape[1]
    weights = np.zeros((acts.height, topics), np.float32)

    def take(wanted: pl.Series, known: pl.Series, values: np.ndarray) -> None:
        rows = positions(wanted, known)
        weights[rows >= 0] = values[rows[rows >= 0]]

    followed = acts.select(pl.when(pl.col("post_id").is_null()).then("influencer")).to_series()
    mixes = activity / activity.sum(axis=1, keepdims=True)
    take(followed, users.drop_nulls(), mixes[users.is_not_null().to_numpy()])
    take(acts["post_id"], post_ids, shares)
    take(acts["target_post_id"], post_ids, shares)
    older = _older_shares(acts["target_post_id"], acts["target_interval"], answered, topics) * is_open
    # An act on a post whose topic is retired keeps the acting post's topics.
    totals = older.sum(axis=1)
    weights[totals > 0.5] = (older / np.maximum(totals, 0.5)[:, None])[totals > 0.5]

    edge = (
        acts.with_row_index("row").select(pl.col("row").first().over(EDGES.key).rank("dense") - 1).to_series()
    )
    edges = acts.filter(edge.is_first_distinct()).select(EDGES.key)
    return edges.with_columns(
        count=pl.Series(np.bincount(edge.to_numpy())),
        weights=to_vectors(sum_rows(weights, edge.to_numpy(), edges.height)),
    )
