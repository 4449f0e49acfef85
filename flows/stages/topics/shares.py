"""Each post's share of each topic. A post takes after the one that it answers, in whichever interval."""

from collections.abc import Sequence
from datetime import date
from functools import partial

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from data_contracts.ids import look_up
from data_contracts.tables.adjacency import INTERACTIONS
from data_contracts.tables.topics import POST_TOPICS, TOKENS
from data_contracts.vectors import to_matrix, to_vectors
from flows.engine.step import Work
from flows.identity import is_among
from flows.stages.topics import TopicsStepSettings
from flows.stages.topics.labels import label_shares
from flows.stages.topics.model import FittedTopics
from flows.stages.topics.reading import ReadPosts, read_posts
from flows.stages.topics.vocabulary import Vocabulary
from ttim_core.topics.inference import post_shares, word_probabilities
from ttim_core.topics.threads import roots_and_depths

# Posts whose shares are found at a time, so that the workers share even a single interval.
_SLICE = 250_000

_Work = Work[TopicsStepSettings]


def shares_of(
    work: _Work, model: FittedTopics, posts: ReadPosts, answered: pl.DataFrame
) -> Float[np.ndarray, "post topic"]:
    """Shares that sum to one. `answered` has the POST_TOPICS of the parents that are not among the posts."""
    is_live, blank, posts = model.is_live, model.roster.blank, posts.joined()
    if work.settings.topics.source == "words":
        slices = _whole_threads(posts.parents)
        found = work.map(
            partial(_slice_shares, model, answered),
            (posts._replace(rows=posts.rows.select("target_id")).take(rows) for rows in slices),
            posts_each=_SLICE,
        )
        shares = np.empty((posts.rows.height, len(is_live)), np.float32)
        for rows, own in zip(slices, found, strict=True):
            shares[rows] = own
    else:
        starts = posts.rows["interval"].unique(maintain_order=True).to_list()
        inherited = _inherited(model, posts, answered)
        shares = label_shares(work, starts, model.roster, posts.rows["post_id"], posts.parents, inherited)
    # There is no blank topic if every post has a word, though the fit's sample may lack that word.
    shares[~shares.any(axis=1)] = is_live if blank is None else np.arange(len(is_live)) == blank
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


def _whole_threads(parents: Int[np.ndarray, " post"]) -> list[Int[np.ndarray, " _"]]:
    """The rows, in slices of about equal size that part no thread."""
    roots = roots_and_depths(parents)[0]
    slices = (np.cumsum(np.bincount(roots, minlength=len(roots))) // _SLICE)[roots]
    return [np.flatnonzero(slices == number) for number in np.flatnonzero(np.bincount(slices))]


def _slice_shares(
    model: FittedTopics, answered: pl.DataFrame, _: _Work, posts: ReadPosts
) -> Float[np.ndarray, "post topic"]:
    texts = posts.texts.without((model.counts.sum(axis=1) == 0)[posts.texts.words])
    phi = word_probabilities(model.counts, model.vocabulary.languages)
    return post_shares(texts, posts.parents, _inherited(model, posts, answered), phi)


def _inherited(
    model: FittedTopics, posts: ReadPosts, answered: pl.DataFrame
) -> Float[np.ndarray, "post topic"]:
    """The live topics' shares in what each post answers, if that is among the `answered`; or else zeros."""
    rows = look_up(posts.rows["target_id"], answered["post_id"])
    shares = np.zeros((len(rows), len(model.is_live)), np.float32)
    shares[rows >= 0] = to_matrix(answered["shares"].gather(rows[rows >= 0]), shares.shape[1]) * model.is_live
    return shares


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
    rows = look_up(post_ids, posts.rows["post_id"])
    while len(rows := np.unique(rows[~is_kept[rows]])):
        is_kept[rows] = True
        rows = posts.parents[rows]
    return posts.take(np.flatnonzero(is_kept[:-1]))
