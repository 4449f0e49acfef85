"""Splits each interval's posts, users and edges by topic."""

from datetime import date

import numpy as np
import polars as pl

from data_contracts.tables.adjacency import EDGES, INTERACTIONS
from data_contracts.tables.topics import ACTIVITY, AFFINITY, EMERGING, POST_TOPICS, TOPIC_EDGES, VOLUMES
from data_contracts.vectors import positions, sum_rows, to_matrix, to_vectors
from flows.engine.step import Work
from flows.stages.topics import TopicsStepSettings
from flows.stages.topics.model import fit_model, read_corpus
from ttim_core.topics.description import leading_words, term_frequencies
from ttim_core.topics.emerging import emerging_subjects
from ttim_core.topics.inference import post_shares


def run(work: Work[TopicsStepSettings]) -> None:
    model = fit_model(work)
    leading = leading_words(model.counts, work.settings.topics.top_words)
    word_totals = model.earlier_totals.astype(np.float64)
    answered_later = _answered_later(work)
    answered = {
        at: work.read(POST_TOPICS, at).join(answered_later[at], on="post_id", how="semi")
        for at in work.earlier(POST_TOPICS)
        if at in answered_later
    }
    for start in work.intervals:
        work.progress(f"topic shares {start}")
        posts, corpus = read_corpus(work, start, model.vocabulary)
        shares = post_shares(corpus, model.counts)
        post_topics = posts.select("post_id", shares=to_vectors(shares))
        work.write(POST_TOPICS, post_topics, start)
        volumes = shares.sum(axis=0, dtype=np.float64)
        work.write(VOLUMES, pl.DataFrame({"posts": volumes}).with_row_index("topic"), start)

        users = posts.filter(pl.col("document").is_first_distinct())["author"].alias("user")
        is_repost = posts["is_repost"].to_numpy()
        own, reposted = (
            sum_rows(shares[rows], corpus.documents[rows], len(users)) for rows in (~is_repost, is_repost)
        )
        activity = pl.DataFrame({"user": users, "posts": to_vectors(own), "reposts": to_vectors(reposted)})
        work.write(ACTIVITY, activity.drop_nulls("user"), start)
        terms = term_frequencies(corpus, leading)
        terms = terms.with_columns(user=users.gather(terms["document"])).drop("document")
        work.write(AFFINITY, terms.drop_nulls("user"), start)
        acts = work.read(INTERACTIONS, start)
        work.write(
            TOPIC_EDGES, _topic_edges(acts, answered, posts["post_id"], shares, users, own + reposted), start
        )
        if start in answered_later:
            answered[start] = post_topics.join(answered_later[start], on="post_id", how="semi")

        subjects = [
            (model.vocabulary.gather(words).to_list(), len(rows), int(shares[rows].sum(axis=0).argmax()))
            for words, rows in emerging_subjects(corpus, word_totals)
        ]
        work.write(EMERGING, pl.DataFrame(subjects, EMERGING.schema, orient="row"), start)
        word_totals += np.bincount(corpus.texts.words, minlength=len(word_totals))


def _answered_later(work: Work[TopicsStepSettings]) -> dict[date, pl.DataFrame]:
    """Each interval's posts that are acted on in a later one. Only their shares need to be held."""
    acts = work.scan(INTERACTIONS, work.intervals).filter(pl.col("target_interval") < pl.col("interval"))
    targets = acts.select("target_interval", post_id="target_post_id").unique().collect()
    return {at: posts for (at,), posts in targets.group_by("target_interval")}


def _topic_edges(
    acts: pl.DataFrame,
    answered: dict[date, pl.DataFrame],
    post_ids: pl.Series,
    shares: np.ndarray,
    users: pl.Series,
    activity: np.ndarray,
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
    older = pl.concat(
        [POST_TOPICS.empty(), *(answered[at] for at in acts["target_interval"].unique() if at in answered)]
    )
    take(acts["target_post_id"], older["post_id"], to_matrix(older["shares"], topics))

    edge = (
        acts.with_row_index("row").select(pl.col("row").first().over(EDGES.key).rank("dense") - 1).to_series()
    )
    edges = acts.filter(edge.is_first_distinct()).select(EDGES.key)
    return edges.with_columns(
        count=pl.Series(np.bincount(edge.to_numpy())),
        weights=to_vectors(sum_rows(weights, edge.to_numpy(), edges.height)),
    )
