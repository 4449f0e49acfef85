"""Each post's share of each topic. A post takes after the one that it answers, in whichever interval."""

from collections.abc import Sequence
from datetime import date
from functools import partial

import numpy as np
import polars as pl
from jaxtyping import Float

from data_contracts.tables.adjacency import INTERACTIONS
from data_contracts.tables.topics import POST_TOPICS, TOKENS
from data_contracts.vectors import positions, to_matrix, to_vectors
from flows.engine.step import Work
from flows.identity import is_among
from flows.stages.topics import TopicsStepSettings
from flows.stages.topics.labels import label_shares
from flows.stages.topics.model import FittedTopics
from flows.stages.topics.reading import ReadPosts, read_posts
from flows.stages.topics.vocabulary import Vocabulary
from ttim_core.topics.inference import post_shares, word_probabilities

_Work = Work[TopicsStepSettings]


def shares_of(
    work: _Work, model: FittedTopics, posts: ReadPosts, answered: pl.DataFrame
) -> Float[np.ndarray, "post topic"]:
    """Shares that sum to one. `answered` has the POST_TOPICS of the parents that are not among the posts."""
    is_live, blank, parents = model.is_live, model.roster.blank, posts.joined().parents
    inherited = stored_shares(posts.rows["target_id"], answered, len(is_live)) * is_live
    if work.settings.topics.source == "words":
        texts = posts.texts.without((model.counts.sum(axis=1) == 0)[posts.texts.words])
        shares = post_shares(
            texts, parents, inherited, word_probabilities(model.counts, model.vocabulary.languages)
        )
    else:
        starts = posts.rows["interval"].unique(maintain_order=True).to_list()
        shares = label_shares(work, starts, model.roster, posts.rows["post_id"], parents, inherited)
    # There is no blank topic if every post has a word, though the fit's sample may lack that word.
    shares[~shares.any(axis=1)] = is_live if blank is None else np.arange(len(is_live)) == blank
    return shares / shares.sum(axis=1, keepdims=True)


def stored_shares(post_ids: pl.Series, held: pl.DataFrame, topics: int) -> Float[np.ndarray, "post topic"]:
    """The posts' shares among the rows of POST_TOPICS that are `held`, and zeros for the others."""
    shares = np.vstack([to_matrix(held["shares"], topics), np.zeros(topics, np.float32)])
    return shares[positions(post_ids, held["post_id"])]


def answered_by_each(work: _Work, model: FittedTopics, batches: Sequence[list[date]]) -> list[pl.DataFrame]:
    """For each batch, the POST_TOPICS of the earlier posts that it acts on.

    They are found first, from those posts and their ancestors alone, so that the batches need no order.
    """
    wanted = list(work.map(_earlier_targets, batches))
    every = pl.concat(wanted).unique()
    stored = set(work.earlier(POST_TOPICS)).intersection(every["interval"].unique())
    answered = (
        work.scan(POST_TOPICS, sorted(stored))
        .filter(is_among("post_id", every["post_id"]))
        .drop("interval")
        .collect()
    )
    own = [(starts, every.filter(pl.col("interval").is_in(starts))["post_id"]) for starts in batches]
    if own := [(starts, post_ids) for starts, post_ids in own if len(post_ids)]:
        posts = ReadPosts.concatenate(
            list(work.map(partial(_with_ancestors, model.vocabulary), own, posts_each=work.largest_batch))
        )
        found = posts.rows.select("post_id", shares=to_vectors(shares_of(work, model, posts, answered)))
        answered = pl.concat([answered, found])
    return [answered.filter(is_among("post_id", targets["post_id"])) for targets in wanted]


def _earlier_targets(work: _Work, starts: list[date]) -> pl.DataFrame:
    acts = work.scan(INTERACTIONS, starts).select(interval="target_interval", post_id="target_post_id")
    posts = work.scan(TOKENS, starts).select(interval="target_interval", post_id="target_id")
    return pl.concat([acts, posts]).filter(pl.col("interval") < starts[0]).unique().collect()


def _with_ancestors(vocabulary: Vocabulary, work: _Work, part: tuple[list[date], pl.Series]) -> ReadPosts:
    starts, post_ids = part
    posts = read_posts(work, starts, vocabulary).joined()
    is_kept = np.zeros(posts.rows.height + 1, bool)
    is_kept[-1] = True  # the place of a parent of -1
    rows = positions(post_ids, posts.rows["post_id"])
    while len(rows := np.unique(rows[~is_kept[rows]])):
        is_kept[rows] = True
        rows = posts.parents[rows]
    return posts.filter(is_kept[:-1])
