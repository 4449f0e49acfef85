"""What the attention layers read: each cell's own features, and those of the user's strongest ties.

A cell is one user on one topic. Only cells in which something happened are held.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from ttim_core.graph import TYPES, Graph, padded, sum_by
from ttim_core.reward import UserFeatures

# Topic shares are never quite zero. Below this many acts and this part of its topic, a cell is only residue.
LEAST_ACTS, LEAST_PART = 0.05, 1e-3
USER_FEATURES = len(UserFeatures._fields)
# A_ij by type, the acts in the other direction, the tie's weight on the topic, and a mark for oneself.
LINK_FEATURES = TYPES + 3


def node_features(top_words: int) -> int:
    return top_words + 2 * USER_FEATURES


class Tree(NamedTuple):
    """The receptive field of some cells, a level for each hop. Slot 0 of a node's children is itself.

    `links[l]` and `is_tie[l]` lead from level l to level l + 1. Cells are the
    last axis of all that the network reads, because a CPU vectorises along it and the others are short.
    """

    leaves: Float[np.ndarray, "leaf feature cell"]
    links: tuple[Float[np.ndarray, "node slot link cell"], ...]
    is_tie: tuple[Bool[np.ndarray, "node slot cell"], ...]


class Neighbourhood:
    """Every table ends in a row for "nobody", which the index -1 reaches."""

    def __init__(self, graph: Graph, features: UserFeatures, top_words: int, neighbours: int) -> None:
        acts = graph.engagement() + graph.posts + graph.reposts + features.reward * graph.is_blank
        # A user's main topic is held however faint it is, so that everyone is scored.
        least = np.minimum(np.minimum(LEAST_ACTS, LEAST_PART * acts.sum(axis=0)), acts.max(axis=1)[:, None])
        self.user, self.topic = np.nonzero((acts >= least) & (acts > 0))
        self.cell_at = np.full((graph.size + 1, graph.topics), -1, np.int32)
        self.cell_at[self.user, self.topic] = np.arange(len(self.user))

        self.cells = np.zeros((len(self.user) + 1, top_words + USER_FEATURES), np.float32)
        words = graph.words
        is_used = words.rank < top_words
        self.cells[self.cell_at[words.user, words.topic][is_used], words.rank[is_used]] = words.times[is_used]
        self.cells[-1] = 0
        for column, values in enumerate(features, top_words):
            self.cells[:-1, column] = values[self.user, self.topic]
        np.log1p(self.cells, out=self.cells)
        self.totals = padded(np.log1p(np.column_stack([values.sum(axis=1) for values in features])))
        self._choose_ties(graph, neighbours)

    def _choose_ties(self, graph: Graph, neighbours: int) -> None:
        """Keep each user's strongest ties, in whichever direction; a better-known neighbour breaks a draw."""
        pairs = graph.pairs
        one_way = np.flatnonzero(pairs.reverse < 0)
        user = np.concatenate([pairs.influencer, pairs.actor[one_way]])
        other = np.concatenate([pairs.actor, pairs.influencer[one_way]])
        inward = np.concatenate([np.arange(len(pairs.actor)), np.full(len(one_way), -1)])
        outward = np.concatenate([pairs.reverse, one_way])

        counts = padded(pairs.counts)
        acts = counts.sum(axis=1)
        strength = acts[inward] + acts[outward] + self.totals[other, 0] / 20
        order = np.argsort(user + 1 / (1 + strength.astype(np.float64)), kind="stable")
        degrees = np.bincount(user, minlength=graph.size)
        rank = np.arange(len(order)) - np.repeat(np.cumsum(degrees) - degrees, degrees)
        kept, slot = order[rank < neighbours], rank[rank < neighbours] + 1
        user, other, inward, outward = user[kept], other[kept], inward[kept], outward[kept]

        # Tie 0 is that of every user with themselves.
        self.neighbour = np.full((graph.size + 1, neighbours + 1), -1, np.int32)
        self.tie = self.neighbour.copy()
        self.neighbour[:-1, 0], self.tie[:, 0] = np.arange(graph.size), 0
        self.neighbour[user, slot], self.tie[user, slot] = other, np.arange(len(kept)) + 1
        self.links = np.zeros((len(kept) + 2, LINK_FEATURES), np.float32)
        self.links[0, -1] = 1
        self.links[1:-1, :TYPES], self.links[1:-1, TYPES] = np.log1p(counts[inward]), np.log1p(acts[outward])
        self.pair_of_tie = np.concatenate([[-1], np.where(inward >= 0, inward, outward), [-1]])
        self.pair_weights = np.log1p(sum_by(pairs.of_edge, graph.weights, len(counts)))

    def tree(self, user: Int[np.ndarray, " cell"], topic: Int[np.ndarray, " cell"], hops: int) -> Tree:
        links, is_tie, nodes = [], [], user[None]
        for hop in range(hops):
            # Each further hop follows half as many ties, or the tree would explode.
            slots = 1 + max((self.tie.shape[1] - 1) >> hop, 1)
            tie = self.tie.take(nodes, axis=0)[..., :slots].swapaxes(1, 2)
            link = self.links.take(tie, axis=0)
            link[..., -2] = self.pair_weights[self.pair_of_tie[tie], topic]
            links.append(link.swapaxes(-1, -2))
            is_tie.append(tie >= 0)
            nodes = self.neighbour.take(nodes, axis=0)[..., :slots].swapaxes(1, 2).reshape(-1, len(user))
        leaves = [self.cells.take(self.cell_at[nodes, topic], axis=0), self.totals.take(nodes, axis=0)]
        return Tree(np.concatenate(leaves, axis=-1).swapaxes(-1, -2), tuple(links), tuple(is_tie))
