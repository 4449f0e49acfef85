"""Baselines in which rank flows from actors to those they act on: topical PageRank and TwitterRank."""

import numpy as np
from jaxtyping import Float, Int

from ttim_core.graph import FOLLOW, Graph, sum_by

DAMPING = 0.85
TOLERANCE = 1e-6


def _power_iteration(
    source: Int[np.ndarray, " edge"],
    target: Int[np.ndarray, " edge"],
    transitions: Float[np.ndarray, "edge topic"],
    restart: Float[np.ndarray, "user topic"],
) -> Float[np.ndarray, "user topic"]:
    """The fixed point of r = γ Pᵀ r + (1 - γ) E, for every topic at once."""
    rank = restart
    while True:
        last = rank
        rank = DAMPING * sum_by(target, transitions * rank[source], len(rank)) + (1 - DAMPING) * restart
        if np.abs(rank - last).sum() <= TOLERANCE * restart.sum():
            return rank


def _normalised(values: Float[np.ndarray, "a b"], axis: int) -> Float[np.ndarray, "a b"]:
    return values / np.maximum(values.sum(axis=axis, keepdims=True, dtype=float), 1e-30)


def pagerank(graph: Graph) -> Float[np.ndarray, "user topic"]:
    """PageRank on each topic's engagement, scaled to the topic's volume; the walk restarts at its actors."""
    weights = graph.weights * graph.is_engagement[:, None].astype(float)
    given = sum_by(graph.actor, weights, graph.size)
    transitions = weights / np.maximum(given[graph.actor], 1e-30)
    # An actor whose part in a topic is only residue must not cast a whole vote in it.
    rank = _power_iteration(graph.actor, graph.influencer, transitions, np.minimum(given, 1))
    return _normalised(rank, 0) * given.sum(axis=0)


def twitterrank(graph: Graph) -> Float[np.ndarray, "user topic"]:
    """Weng et al.'s rank, scaled to the topic's volume. Without follows, engaging with someone stands in."""
    is_follow = graph.type == FOLLOW
    ties = np.unique(graph.pairs.of_edge[is_follow if is_follow.any() else graph.is_engagement])
    follower, followed = graph.pairs.actor[ties], graph.pairs.influencer[ties]
    written = graph.posts + graph.reposts
    posts, interests = written.sum(axis=1), _normalised(written, 1)
    seen = posts[followed] / np.maximum(np.bincount(follower, posts[followed], graph.size)[follower], 1e-30)
    similarity = 1 - np.abs(interests[follower] - interests[followed])
    return _power_iteration(follower, followed, seen[:, None] * similarity, written.astype(float))
