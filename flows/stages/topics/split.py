"""Splits each interval's posts, users and edges by topic."""

from datetime import date

import numpy as np
import polars as pl

from data_contracts.tables.adjacency import EDGES, INTERACTIONS
from data_contracts.tables.topics import ACTIVITY, AFFINITY, EMERGING, POST_TOPICS, TOPIC_EDGES, VOLUMES
from data_contracts.vectors import to_matrix, to_vectors
from flows.engine.step import Work
from flows.stages.topics.corpora import positions, read_corpus
from flows.stages.topics.model import fit_model
from ttim_core.topics.affinity import term_frequencies
from ttim_core.topics.description import leading_words
from ttim_core.topics.emerging import emerging_subjects
from ttim_core.topics.inference import post_shares, sum_rows


def run(work: Work) -> None:
    model = fit_model(work)
    leading = leading_words(model.counts, work.settings.topics.top_words)
    word_totals = model.earlier_totals.astype(np.float64)
    for start in work.intervals:
        work.progress(f"topic shares {start}")
        posts, corpus = read_corpus(work, start, model.vocabulary)
        shares = post_shares(corpus, model.counts)
        work.write(POST_TOPICS, posts.select("post_id", shares=to_vectors(shares)), start)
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
        work.write(
            TOPIC_EDGES, _topic_edges(work, start, posts["post_id"], shares, users, own + reposted), start
        )

        subjects = [
            (model.vocabulary.gather(words).to_list(), len(rows), int(shares[rows].sum(axis=0).argmax()))
            for words, rows in emerging_subjects(corpus, word_totals)
        ]
        work.write(EMERGING, pl.DataFrame(subjects, EMERGING.schema, orient="row"), start)
        word_totals += np.bincount(corpus.words, minlength=len(word_totals))


def _topic_edges(
    work: Work, start: date, post_ids: pl.Series, shares: np.ndarray, users: pl.Series, activity: np.ndarray
) -> pl.DataFrame:
    """Weigh each act by the best that is known: the post answered, the acting post, the followed user."""
    acts, topics = work.read(INTERACTIONS, start), shares.shape[1]
    weights = np.zeros((acts.height, topics), np.float32)

    def take(wanted: pl.Series, known: pl.Series, values: np.ndarray) -> None:
        rows = positions(wanted, known)
        weights[rows >= 0] = values[rows[rows >= 0]]

    followed = acts.select(pl.when(pl.col("post_id").is_null()).then("influencer")).to_series()
    take(followed, users, activity / activity.sum(axis=1, keepdims=True))
    take(acts["post_id"], post_ids, shares)
    take(acts["target_post_id"], post_ids, shares)
    readable = {*work.earlier(POST_TOPICS), *work.intervals}
    if older := sorted(
        at for at in acts["target_interval"].drop_nulls().unique() if at in readable and at < start
    ):
        is_answered = pl.col("post_id").is_in(acts["target_post_id"].drop_nulls().implode())
        answered = work.scan(POST_TOPICS, older).filter(is_answered).collect()
        take(acts["target_post_id"], answered["post_id"], to_matrix(answered["shares"], topics))

    edge = (
        acts.with_row_index("row").select(pl.col("row").first().over(EDGES.key).rank("dense") - 1).to_series()
    )
    edges = acts.filter(edge.is_first_distinct()).select(EDGES.key)
    return edges.with_columns(
        count=pl.Series(np.bincount(edge.to_numpy())),
        weights=to_vectors(sum_rows(weights, edge.to_numpy(), edges.height)),
    )
