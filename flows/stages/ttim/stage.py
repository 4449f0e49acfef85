"""Fits TTIM and writes its tables. The model never sees a like: likes join only the published score."""

from datetime import date

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from data_contracts.tables.adjacency import INTERACTION_TYPES, LIKES
from data_contracts.tables.topics import POST_TOPICS, TOPIC_EDGES
from data_contracts.tables.ttim import INTERACTION_WEIGHTS, SCORES, TRAINING_CURVE, TTIM_STATE, TTIM_WEIGHTS
from data_contracts.vectors import to_matrix
from flows.engine.step import Work
from flows.stages.ttim.graphs import Graphs
from flows.stages.ttim.saved import from_tables, to_tables
from ttim_core.fit import Fit, Scored
from ttim_core.graph import padded, positions_in, sum_by
from ttim_core.reward import mix_in

# A smaller share gets no row, unless it is the user's largest.
SCORE_FLOOR = 1e-5


def fit_and_score(work: Work) -> None:
    settings = work.settings
    weights, state = work.previous(TTIM_WEIGHTS), work.previous(TTIM_STATE)
    intervals = [*work.earlier(TOPIC_EDGES), *work.intervals]
    graphs = Graphs(work.scan, intervals, settings.topics.count, [] if state is None else [state["user"]])
    resume = None
    if weights is not None and state is not None:
        resume = from_tables(weights, state, graphs, settings.ttim.hidden)

    work.progress("training")
    fit = Fit(graphs.load, len(intervals), settings.ttim, settings.topics.top_words, settings.seed, resume)
    checkpoint = fit.start
    for index, (interval, scored) in enumerate(zip(intervals, fit.scores(), strict=True)):
        if index == len(intervals) - settings.ttim.window:
            checkpoint = scored.checkpoint
        if interval >= work.intervals[0]:
            work.progress(f"scoring {interval}")
            work.write(
                SCORES, _score_rows(scored, _likes(work, interval, graphs, scored.keys), graphs), interval
            )

    weights, state = to_tables(fit.learned, checkpoint, graphs)
    work.write(TTIM_WEIGHTS, weights)
    work.write(TTIM_STATE, state)
    work.write(TRAINING_CURVE, pl.DataFrame({"step": np.arange(len(fit.losses)) + 1, "loss": fit.losses}))
    type_weights = pl.DataFrame({"type": INTERACTION_TYPES, "weight": fit.type_weights.types})
    work.write(INTERACTION_WEIGHTS, type_weights.filter(fit.has_type))


def _likes(
    work: Work, interval: date, graphs: Graphs, keys: Int[np.ndarray, " cell"]
) -> Float[np.ndarray, " cell"]:
    """The likes of each cell's posts, split by the posts' topics."""
    # Where nearly every post has a like, the first is its author's own, and would reward posting in bulk.
    given = pl.col("likes") - pl.col("likes").quantile(0.25, "lower").clip(0, 1)
    liked = work.read(LIKES, interval).with_columns(given).filter(pl.col("likes") > 0)
    if liked.is_empty():
        return np.zeros(len(keys))
    liked = liked.join(work.read(POST_TOPICS, interval), on="post_id", maintain_order="left")
    authors, author = np.unique(graphs.numbers(liked["author"]), return_inverse=True)
    likes = sum_by(author, to_matrix(liked["shares"], graphs.topics), len(authors), liked["likes"].to_numpy())
    user, topic = np.divmod(keys, graphs.topics)
    return padded(likes)[positions_in(authors, user), topic]


def _score_rows(scored: Scored, likes: Float[np.ndarray, " cell"], graphs: Graphs) -> pl.DataFrame:
    user, topic = np.divmod(scored.keys, graphs.topics)
    kept, from_likes = mix_in(likes, topic, scored.acts)
    rows = pl.DataFrame(
        {
            "user": user,
            "topic": topic,
            "score": scored.score * kept[topic] + from_likes,
            "forecast": scored.forecast,
            "score_without_likes": scored.score,
            "from_readers": scored.from_readers * kept[topic],
        }
    )
    # Which like-free figures are kept must not depend on the likes.
    own = pl.col("score_without_likes")
    is_kept = (pl.max_horizontal(own, "forecast") >= SCORE_FLOOR) | (own == own.max().over("user"))
    rows = rows.with_columns(pl.col("forecast", "score_without_likes") * is_kept)
    rows = rows.filter((own > 0) | (pl.max_horizontal("score", "forecast") >= SCORE_FLOOR))
    return rows.with_columns(user=graphs.names.gather(rows["user"]))
