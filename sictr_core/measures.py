"""The four influence measures of §4.5 and §5.3, and the matrix F that joins them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from sictr_core.timeline import Timeline

DAMPING = 0.85
PAGERANK_ROUNDS = 30


class Measures(NamedTuple):
    """F_a, F_e and F_c, each users by topics. One without entries is a measure that the data lacks."""

    activity: csr_array
    engagement: csr_array
    centrality: csr_array


def measure(timeline: Timeline, members: csr_array) -> Measures:
    return Measures(
        timeline.written() @ members, timeline.received() @ members, centrality(timeline, members)
    )


def influence_matrix(
    measures: Measures, engagement_weight: float = 1.0, followers: Float[np.ndarray, " user"] | None = None
) -> csr_array:
    """F in [0, 1]: the weighted mean of the measures, each as log(1 + x) over the topic's largest.

    F_f counts only where the user has another measure, and is left out for a user whose count is NaN.
    """
    total, weights = csr_array(measures.activity.shape, dtype=np.float32), 0.0
    for values, weight in zip(measures, (1.0, engagement_weight, 1.0), strict=True):
        if values.nnz:
            scaled = np.float32(weight) * _log_scaled(values.data, values.indices, values.shape[1])
            total += csr_array((scaled, values.indices, values.indptr), values.shape)
            weights += weight
    total.sort_indices()
    if followers is not None and np.any(followers > 0):
        counts = np.repeat(followers.astype(np.float32), np.diff(total.indptr))
        total.data += _log_scaled(np.nan_to_num(counts), total.indices, total.shape[1])
        total.data /= ~np.isnan(counts) + np.float32(weights)
    else:
        total.data /= weights
    return total


def _log_scaled(
    values: Float[np.ndarray, " entry"], topics: Int[np.ndarray, " entry"], count: int
) -> Float[np.ndarray, " entry"]:
    logs, largest = np.log1p(values), np.full(count, 1e-12, values.dtype)
    np.maximum.at(largest, topics, logs)
    return logs / largest[topics]


def strongest(influence: csr_array) -> Int[np.ndarray, " ranked"]:
    """The users who have an entry, by their highest, so that a small topic's leader ranks with the great."""
    present = np.flatnonzero(np.diff(influence.indptr))
    return present[np.argsort(-np.maximum.reduceat(influence.data, influence.indptr[present]), kind="stable")]


def centrality(timeline: Timeline, members: csr_array) -> csr_array:
    """Users by topics: PageRank in each topic's graph of actor → influencer, less the teleport floor.

    The unit is one user's teleport mass, so that people nobody answers have 0 and nights can be added up.
    """
    acts, weights = members[timeline.acts.subjects].tocsc(), timeline.act_weights()
    numbers, users, ranks = np.zeros(timeline.users, np.int32), [], []
    for topic in range(members.shape[1]):
        chosen = acts.indices[acts.indptr[topic] : acts.indptr[topic + 1]]
        ends = np.concatenate([timeline.acts.influencers[chosen], timeline.acts.actors[chosen]])
        # Numbers the topic's users without a sort: each is represented by one of its places.
        numbers[ends] = places = np.arange(len(ends), dtype=np.int32)
        nodes = ends[numbers[ends] == places]
        numbers[nodes] = places[: len(nodes)]
        targets, sources = np.split(numbers[ends], 2)
        rank = _earned_rank(targets, sources, weights[chosen], len(nodes))
        users.append(nodes[rank > 0])
        ranks.append(rank[rank > 0])
    offsets = np.cumsum([0, *map(len, users)])
    shape = members.shape[1], timeline.users
    return csr_array((np.concatenate(ranks), np.concatenate(users), offsets), shape).T.tocsr()


def _earned_rank(
    targets: Int[np.ndarray, " edge"],
    sources: Int[np.ndarray, " edge"],
    weights: Float[np.ndarray, " edge"],
    nodes: int,
) -> Float[np.ndarray, " node"]:
    # An actor whose acts have all faded passes on less than a whole vote.
    spent = np.maximum(np.bincount(sources, weights, nodes), 1).astype(np.float32)
    passes = csr_array((DAMPING * weights / spent[sources], (targets, sources)), (nodes, nodes))
    rank = np.zeros(nodes, np.float32)
    for _ in range(PAGERANK_ROUNDS):
        rank = passes @ (rank + 1)
    return rank
