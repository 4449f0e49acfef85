"""The four influence measures of §4.5 and §5.3, and the matrix F that joins them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from data_contracts.kernels import kernel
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
    acts, (users, topics) = timeline.acts, (timeline.users, members.shape[1])
    about = members[acts.subjects].tocsc()
    ranked, ranks = np.empty(about.nnz, np.int32), np.empty(about.nnz, np.float32)
    offsets, rows = np.zeros(topics + 1, np.int64), about.indices.astype(np.int32, copy=False)
    edges = (column.astype(np.int32, copy=False) for column in (acts.influencers, acts.actors))
    _earned_ranks(
        about.indptr.astype(np.int64), rows, *edges, timeline.act_weights(), users, offsets, ranked, ranks
    )
    found = ranks[: offsets[-1]], ranked[: offsets[-1]], offsets.astype(about.indptr.dtype)
    return csr_array(found, (topics, users)).T.tocsr()


@kernel
def _earned_ranks(
    bounds: Int[np.ndarray, " bound"],
    acts: Int[np.ndarray, " edge"],
    targets: Int[np.ndarray, " act"],
    sources: Int[np.ndarray, " act"],
    weights: Float[np.ndarray, " act"],
    users: int,
    offsets: Int[np.ndarray, " bound"],
    ranked: Int[np.ndarray, " edge"],
    ranks: Float[np.ndarray, " edge"],
) -> None:
    """Fills the last three, topic by topic, with those who are acted on and their ranks.

    Only they have any rank to pass on, so the rounds leave out the acts of everyone else.
    """
    places, spent = np.full(users, -1, np.int32), np.zeros(users, np.float32)
    for topic in range(len(bounds) - 1):
        own, first, count = acts[bounds[topic] : bounds[topic + 1]], offsets[topic], 0
        for act in own:
            spent[sources[act]] += weights[act]
            if places[targets[act]] < 0:
                places[targets[act]], ranked[first + count] = count, targets[act]
                count += 1
        direct, shares = np.zeros(count, np.float32), np.empty(len(own), np.float32)
        ends, inner = np.empty((len(own), 2), np.uint32), 0
        for act in own:
            # An actor whose acts have all faded passes on less than a whole vote.
            share = DAMPING * weights[act] / max(spent[sources[act]], 1)
            direct[places[targets[act]]] += share
            if places[sources[act]] >= 0:
                ends[inner, 0], ends[inner, 1], shares[inner] = (
                    places[targets[act]],
                    places[sources[act]],
                    share,
                )
                inner += 1
        rank = direct
        for _ in range(PAGERANK_ROUNDS - 1):
            before, rank = rank, direct.copy()
            for edge in range(inner):
                rank[ends[edge, 0]] += shares[edge] * before[ends[edge, 1]]
        for place in range(count):
            ranks[first + place] = rank[place]
        for act in own:
            spent[sources[act]], places[targets[act]] = 0, -1
        offsets[topic + 1] = first + count
