"""RR-IC and RR-LT (Yang et al. 2017): expected spread, from reverse reachable sets drawn per interval."""

import numpy as np
from jaxtyping import Float, Int

from data_contracts.texts import ranges
from ttim_core.graph import Graph

SETS = 100_000
MOST_SETS_PER_USER = 200
SELF_WEIGHT = 1.0


class _Sources:
    """For each actor, those whom they engaged with, as a run of `influencer` with its `acts`."""

    def __init__(self, graph: Graph) -> None:
        ties = graph.ties().astype(float).tocsc()
        self.influencer, self.acts, self.total = ties.indices, ties.data, ties.sum(axis=0)
        self.first, self.degree = ties.indptr[:-1], np.diff(ties.indptr)
        self.acts_before = np.concatenate([[0], np.cumsum(self.acts)])

    def keep_each(
        self, node: Int[np.ndarray, " node"], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Independent cascade: an in-edge is live with probability w_uv / Σ_x w_xv."""
        degree = self.degree[node]
        parent = np.repeat(np.arange(len(node)), degree)
        edge = ranges(self.first[node], degree)
        is_live = rng.random(len(edge)) * self.total[node][parent] < self.acts[edge]
        return parent[is_live], self.influencer[edge[is_live]]

    def keep_one(
        self, node: Int[np.ndarray, " node"], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Linear threshold: one in-edge is live, or none with the probability of the self-weight."""
        point = rng.random(len(node)) * (self.total[node] + SELF_WEIGHT)
        parent = np.flatnonzero(point < self.total[node])
        point = self.acts_before[self.first[node[parent]]] + point[parent]
        return parent, self.influencer[np.searchsorted(self.acts_before, point, side="right") - 1]


def expected_spread(graph: Graph, is_cascade: bool, seed: int) -> Float[np.ndarray, " user"]:
    """How many users each one activates, themselves included. Every user is a root equally often."""
    users, sources, rng = graph.size, _Sources(graph), np.random.default_rng(seed)
    if users == 0:
        return np.zeros(0)
    repeats = int(np.clip(SETS // users, 1, MOST_SETS_PER_USER))
    keep = sources.keep_each if is_cascade else sources.keep_one
    sets = np.arange(repeats * users)
    node = sets % users
    visited, members = sets * users + node, np.zeros(users)
    while len(node):
        members += np.bincount(node, minlength=users)
        parent, node = keep(node, rng)
        reached = np.setdiff1d(sets[parent] * users + node, visited)
        sets, node = np.divmod(reached, users)
        visited = np.concatenate([visited[np.isin(visited // users, sets)], reached])
    return members / repeats
