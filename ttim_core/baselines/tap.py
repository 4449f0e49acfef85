"""Topical Affinity Propagation (Tang et al. 2009), for every topic at once."""

import numpy as np
from jaxtyping import Float, Int
from scipy.special import expit

from ttim_core.baselines.counts import topic_mix
from ttim_core.graph import Graph, sum_by

MOST_SWEEPS = 50
STABLE_SWEEPS = 5
FLOOR = 1e-6
LOWEST = np.float32(-1e9)

Messages = Float[np.ndarray, "link topic"]


class _Groups:
    """Maxima over the links that share a user. Every user has a link, the one to themselves."""

    def __init__(self, user: Int[np.ndarray, " link"]) -> None:
        self.user, self.order = user, np.argsort(user, kind="stable")
        self.starts = np.flatnonzero(np.diff(user[self.order], prepend=-1))

    def largest(self, values: Messages) -> Messages:
        return np.maximum.reduceat(values[self.order], self.starts)[self.user]

    def largest_other(self, values: Messages) -> Messages:
        is_largest = values == (largest := self.largest(values))
        is_alone = sum_by(self.user, is_largest.astype(np.float32), len(self.starts))[self.user] == 1
        return np.where(is_largest & is_alone, self.largest(np.where(is_largest, LOWEST, values)), largest)


def tap(graph: Graph) -> Float[np.ndarray, "user topic"]:
    """Each user's summed influence sigmoid(r_ij + a_ij) on those who engage with them."""
    ties, everyone = graph.ties().tocoo(), np.arange(graph.size)
    if not ties.nnz:
        return np.zeros_like(graph.posts)
    actor, influencer, acts = ties.col, ties.row, ties.data
    mix = topic_mix(graph)
    weights = mix[influencer] * acts[:, None]
    # Link ij: j may be the one who influences i. The links ii come last.
    by_i, by_j = _Groups(np.concatenate([actor, everyone])), _Groups(np.concatenate([influencer, everyone]))
    own = slice(len(actor), None)
    g = np.concatenate([weights, sum_by(influencer, weights, graph.size)]) + FLOOR
    b = np.log(g / sum_by(by_i.user, g, graph.size)[by_i.user])

    r, a = np.zeros_like(b), np.zeros_like(b)
    chosen, stable = np.zeros(b.shape, bool), 0
    for _ in range(MOST_SWEEPS):
        r = (r + b - by_i.largest_other(b + a)) / 2
        support = np.minimum(r, 0)
        support[own] = LOWEST
        # A maximum over nobody counts as 0.
        others = by_j.largest_other(support)
        others[others == LOWEST] = 0
        r_jj = r[own][by_j.user]
        available = np.minimum(np.maximum(r_jj, 0), -np.minimum(r_jj, 0) - others)
        available[own] = others[own]
        a = (a + available) / 2
        last, chosen = chosen, r + a == by_i.largest(r + a)
        stable = stable + 1 if np.array_equal(last, chosen) else 0
        if stable == STABLE_SWEEPS:
            break
    # An actor counts on a topic as far as they take part in it.
    return sum_by(influencer, expit((r + a)[: len(actor)]) * mix[actor], graph.size)
