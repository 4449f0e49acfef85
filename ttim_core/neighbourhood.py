"""What the attention layers read: each cell's own features, and those of the user's strongest ties.

A cell is one user on one topic. Only cells in which something happened are held.
"""

import numpy as np
from jaxtyping import Float, Int

from data_contracts.kernels import kernel
from ttim_core.graph import TYPES, Graph, padded, sum_by
from ttim_core.reward import ByTopic, Counted, UserFeatures

# Topic shares are never quite zero. Below this many acts and this part of its topic, a cell is only residue.
LEAST_ACTS, LEAST_PART = 0.05, 1e-3
# The last is the reward.
USER_FEATURES = len(UserFeatures._fields) + 1
# A_ij by type, the acts in the other direction, the tie's weight on the topic, and a mark for oneself.
LINK_FEATURES = TYPES + 3


def node_features(top_words: int) -> int:
    return top_words + 2 * USER_FEATURES


def slots_by_hop(neighbours: int, hops: int) -> list[int]:
    """A node's children: itself and its ties. Each further hop follows half as many, or the tree explodes."""
    return [1 + max(neighbours >> hop, 1) for hop in range(hops)]


def tree_width(top_words: int, neighbours: int, hops: int) -> int:
    """A cell's tree, laid flat: the links that lead to each level, and then the features of the leaves."""
    nodes = np.cumprod([1, *slots_by_hop(neighbours, hops)])
    return int(nodes[1:].sum() * LINK_FEATURES + nodes[-1] * node_features(top_words))


@kernel
def _keep_strongest(
    ends: Int[np.ndarray, "2 pair"],
    reverse: Int[np.ndarray, " pair"],
    acts: Float[np.ndarray, " pair"],
    fame: Float[np.ndarray, " user"],
    ties: Int[np.ndarray, "user slot"],
) -> None:
    """A tie is twice its pair, plus 1 if the user is its actor and there is no pair the other way."""
    strengths = np.zeros(ties.shape, np.float32)
    for end in range(2):
        for pair, back in enumerate(reverse):
            if end and back >= 0:
                continue
            user, slot = ends[end, pair], ties.shape[1]
            strength = acts[pair] + (acts[back] if back >= 0 else np.float32(0)) + fame[ends[1 - end, pair]]
            while slot and strengths[user, slot - 1] < strength:
                slot -= 1
                if slot + 1 < ties.shape[1]:
                    ties[user, slot + 1], strengths[user, slot + 1] = ties[user, slot], strengths[user, slot]
                ties[user, slot], strengths[user, slot] = 2 * pair + end, strength


@kernel
def _gather_trees(
    users: Int[np.ndarray, " row"],
    topics: Int[np.ndarray, " row"],
    slots: Int[np.ndarray, " hop"],
    ties: tuple[np.ndarray, ...],
    features: tuple[np.ndarray, ...],
    first_column: int,
    inputs: Float[np.ndarray, "row input"],
) -> None:
    strongest, ends, reverse, counts, acts, weights = ties
    cell_at, cells, totals = features
    nodes = np.empty(1 + np.cumprod(slots).sum(), np.int64)
    for row in range(len(users)):
        topic = topics[row]
        nodes[0], at, level, count = users[row], first_column, 0, 1
        for width in slots:
            parents, level = range(level, count), count
            for parent in parents:
                for slot in range(width):
                    user = nodes[parent]
                    tie = strongest[user, slot - 1] if slot else -1
                    pair, end = tie >> 1, tie & 1
                    nodes[count] = ends[1 - end, pair] if tie >= 0 else -1 if slot else user
                    inward, outward = (reverse[pair], pair) if end else (pair, reverse[pair])
                    for column in range(TYPES):
                        inputs[row, at + column] = counts[inward, column]
                    at, count = at + LINK_FEATURES, count + 1
                    inputs[row, at - 3], inputs[row, at - 2] = acts[outward], weights[pair, topic]
                    inputs[row, at - 1] = slot == 0
        for leaf in range(level, count):
            user = nodes[leaf]
            cell = cell_at[user, topic]
            for column in range(cells.shape[1]):
                inputs[row, at + column] = cells[cell, column]
            at += cells.shape[1]
            for column in range(USER_FEATURES):
                inputs[row, at + column] = totals[user, column]
            at += USER_FEATURES


class Neighbourhood:
    """Every table ends in a row for "nobody", which the index -1 reaches."""

    def __init__(
        self, graph: Graph, counted: Counted, features: UserFeatures, top_words: int, neighbours: int
    ) -> None:
        acts = graph.engagement()
        acts += graph.posts
        acts += graph.reposts
        # Acts on no post of the interval may end on the blank topic.
        loose = np.bincount(graph.influencer, counted.loose[0] * graph.count, graph.size)
        acts[:, graph.is_blank] += loose[:, None]
        # A user's main topic is held however faint it is, so that everyone is scored.
        least = np.minimum(np.minimum(LEAST_ACTS, LEAST_PART * acts.sum(axis=0)), acts.max(axis=1)[:, None])
        # Their places in a flat matrix of users by topics.
        self.active = np.flatnonzero((acts >= least) & (acts > 0))
        self.cell_at = np.full((graph.size + 1, graph.topics), -1, np.int32)
        self.cell_at.put(self.active, np.arange(len(self.active)))

        self.top_words, words = top_words, graph.words
        self.cells = np.zeros((len(self.active) + 1, top_words + USER_FEATURES), np.float32)
        self.totals = np.zeros((graph.size + 1, USER_FEATURES), np.float32)
        is_used = words.rank < top_words
        at = self.cell_at[words.user, words.topic][is_used], words.rank[is_used]
        self.cells[at] = np.log1p(words.times[is_used], dtype=np.float32)
        self.cells[-1] = 0
        for column, values in enumerate(features):
            self._set(column, values)
        self._choose_ties(graph, neighbours)

    def _set(self, column: int, values: ByTopic) -> None:
        self.cells[:-1, self.top_words + column] = np.log1p(values.take(self.active))
        self.totals[:-1, column] = np.log1p(values @ np.ones(values.shape[1], np.float32))

    def set_reward(self, reward: ByTopic) -> None:
        """It comes last, since it alone depends on earlier intervals."""
        self.cells, self.totals = (np.require(each, requirements="W") for each in (self.cells, self.totals))
        self._set(USER_FEATURES - 1, reward)

    def level(self, feature: str) -> Float[np.ndarray, " active"]:
        """ln(1 + one of the `UserFeatures`)."""
        return self.cells[:-1, self.top_words + UserFeatures._fields.index(feature)]

    def _choose_ties(self, graph: Graph, neighbours: int) -> None:
        """Keep each user's strongest ties, in whichever direction; a better-known neighbour breaks a draw."""
        pairs = graph.pairs
        ends, acts = (
            np.array([pairs.influencer, pairs.actor], np.int32),
            pairs.counts @ np.ones(TYPES, np.float32),
        )
        strongest = np.full((graph.size + 1, neighbours), -1, np.int32)
        _keep_strongest(ends, pairs.reverse, acts, self.totals[:, 0] / 20, strongest)
        by_pair = padded(pairs.counts), padded(acts), sum_by(pairs.of_edge, graph.weights, len(acts) + 1)
        logs = (np.log1p(each, out=each) for each in by_pair)
        self.neighbours, self.ties = (
            neighbours,
            (strongest, ends, padded(pairs.reverse, -1).astype(np.int32), *logs),
        )

    def gather(
        self,
        users: Int[np.ndarray, " row"],
        topics: Int[np.ndarray, " row"],
        hops: int,
        inputs: Float[np.ndarray, "row input"],
    ) -> None:
        """Writes each cell's tree into the end of its row."""
        _gather_trees(
            users,
            topics,
            np.array(slots_by_hop(self.neighbours, hops), np.int64),
            self.ties,
            (self.cell_at, self.cells, self.totals),
            inputs.shape[1] - tree_width(self.top_words, self.neighbours, hops),
            inputs,
        )
