"""An interval as the network sees it: its active cells, those remembered, and their moving averages.

Nothing here depends on the network's weights.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Real

from data_contracts.settings.ttim import TtimSettings
from ttim_core import constants
from ttim_core.graph import Graph, padded, positions_in, sum_by
from ttim_core.neighbourhood import Neighbourhood, Tree
from ttim_core.noise import effective_threads
from ttim_core.objective import printed_reach
from ttim_core.places import ByPost
from ttim_core.reward import Reward, TypeWeights, measure
from ttim_core.worth import Experience

# The signals that are averaged.
ENGAGEMENT, REWARD, POSTS, ROOT_SHARE, THREADS = range(5)
SIGNALS, AVERAGES = 5, len(constants.RATES)
COUNT_TRACES = ROOT_SHARE * AVERAGES
FORECAST_PARTS = 2 * COUNT_TRACES + 1
SCORE_PARTS = AVERAGES

# A cell is forgotten once its averages have all but faded, or are both modest and a tiny part of its topic.
FADED, MODEST, TINY_PART = 2e-3, 2.0, 5e-5
LASTING = np.outer(np.arange(SIGNALS) < ROOT_SHARE, constants.RATES < 1).ravel().astype(np.float32)

ByCell = Real[np.ndarray, " cell"]
Traces = Float[np.ndarray, "cell signal rate"]


class Memory(NamedTuple):
    """What `age` intervals have left. A key is `user * topics + topic`, and keys ascend."""

    experience: Experience
    keys: Int[np.ndarray, " cell"] = np.zeros(0, np.int64)
    traces: Traces = np.zeros((0, SIGNALS, AVERAGES), np.float32)
    age: int = 0


class NetworkInputs(NamedTuple):
    """What the network reads for some cells. `score_parts` are the roots of the share and of its averages."""

    tree: Tree
    score_parts: Float[np.ndarray, "score_part cell"]
    forecast_parts: Float[np.ndarray, "forecast_part cell"]


def _counted_likes(graph: Graph, valued: Reward) -> ByPost:
    """As far as each post is trusted, and is no habitual asking."""
    likes = graph.timeline.likes
    # Where three posts in four have a like, the first is its author's own, and would reward posting in bulk.
    own = np.count_nonzero(likes > 0) > 3 * np.count_nonzero(likes == 0)
    return np.maximum(np.nan_to_num(likes) - own, 0) * graph.timeline.trust * valued.appraisal.asking


class Frame:
    """`source` is each cell's row in the memory that came before, or -1. Row -1 is a cell that is absent."""

    def __init__(
        self, graph: Graph, memory: Memory, type_weights: TypeWeights, settings: TtimSettings, top_words: int
    ) -> None:
        valued = measure(graph, type_weights, memory.experience, settings)
        features = valued.features
        self.topics, self.hops, self.age = graph.topics, settings.layers, memory.age + 1
        self.neighbourhood = active = Neighbourhood(graph, features, top_words, settings.neighbours)
        active_keys = graph.users[active.user].astype(np.int64) * self.topics + active.topic
        quiet_keys = memory.keys[positions_in(active_keys, memory.keys) < 0]
        self.keys = np.sort(np.concatenate([active_keys, quiet_keys]), kind="stable")
        self.source = positions_in(memory.keys, self.keys)
        user, topic = np.divmod(self.keys, self.topics)
        self.topic, self.graph_user = padded(topic), padded(positions_in(graph.users, user), -1)

        is_active = padded(positions_in(active_keys, self.keys) >= 0)

        def at_cells(values: Float[np.ndarray, "user topic"]) -> Float[np.ndarray, " cell"]:
            return padded(values)[self.graph_user, self.topic] * is_active

        reward, likes = at_cells(features.reward), _counted_likes(graph, valued)
        self.new_acts = float(reward.sum())
        self.acts = self.topic_sums(reward) + np.float32(constants.UNCLAIMED_ACTS)
        self.share, self.likes = reward / self.acts[self.topic], at_cells(graph.authored(likes))
        self.readers, self.doubted = at_cells(valued.readers)[:-1], at_cells(valued.doubted)[:-1]
        liked = valued.by_post + likes * min(1, self.new_acts / max(likes.sum(), 1))
        threads = effective_threads(graph, valued.thread, liked, valued.by_edge)
        self.threads = padded(threads, 1)[self.graph_user[:-1], topic]
        self.all_threads = padded(threads, 1)[self.graph_user[:-1], -1]

        engagement = at_cells(features.engagement)
        # On a log scale, regularity outweighs one big day.
        levels = np.log1p([engagement, reward, at_cells(features.posts)])
        signals = np.column_stack([*levels, np.sqrt(self.share), padded(self.threads) * is_active])
        self.gain, self.pending = np.log1p(engagement), np.log1p(at_cells(features.pending))
        self.traces = padded(memory.traces).take(padded(self.source, -1), axis=0)
        # Dividing by the weight seen so far keeps a young average as large as an old one.
        rates = constants.RATES / (1 - (1 - constants.RATES) ** self.age)
        self.traces += (signals[:, :, None] - self.traces) * rates

        self.reward = self.share
        if settings.objective == "paper":
            self.reward = padded(printed_reach(graph, type_weights.types))[self.graph_user]
        self._sum_over_topics(user)

        # The cell's share of its topic's signals, lately and over the long run.
        lasting = self.traces[:-1].reshape(len(self), SIGNALS * AVERAGES) @ LASTING
        self.prominence = self.shares_of(lasting + self.share[:-1]).astype(np.float32)
        self.is_remembered = lasting >= np.where(self.prominence >= TINY_PART, FADED, MODEST)
        remembered = self.keys[self.is_remembered], self.traces[:-1][self.is_remembered]
        self.memory = Memory(valued.appraisal.experience, *remembered, self.age)

    def _sum_over_topics(self, user: Int[np.ndarray, " cell"]) -> None:
        """A user's averages on all topics together, and each topic's part in everyone's."""
        counts = self.traces.reshape(len(self.traces), -1)
        self.owner = padded(np.cumsum(np.diff(user, prepend=user[:1]) > 0), -1)
        owners = int(self.owner.max()) + 2
        self.user_traces = sum_by(self.owner % owners, counts, owners)[:, :COUNT_TRACES].copy()
        topic_traces = sum_by(self.topic, counts, self.topics)[:, :COUNT_TRACES]
        self.topic_parts = topic_traces / np.maximum(topic_traces.sum(axis=0), 1e-9)

    def __len__(self) -> int:
        return len(self.keys)

    def topic_sums(self, values: ByCell) -> Float[np.ndarray, " topic"]:
        return np.bincount(self.topic[: len(values)], values, self.topics).astype(np.float32)

    def shares_of(self, values: ByCell) -> ByCell:
        """Each cell's share of its topic's `values`."""
        return values / np.maximum(self.topic_sums(values), 1e-30)[self.topic[: len(values)]]

    def inputs(self, rows: Int[np.ndarray, " cell"]) -> NetworkInputs:
        traces, topic = self.traces.take(rows, axis=0), self.topic[rows]
        elsewhere = self.user_traces.take(self.owner[rows], axis=0) * self.topic_parts.take(topic, axis=0)
        return NetworkInputs(
            self.neighbourhood.tree(self.graph_user[rows], topic, self.hops),
            traces[:, ROOT_SHARE].T,
            np.column_stack([traces[:, :ROOT_SHARE].reshape(len(rows), -1), elsewhere, self.pending[rows]]).T,
        )


def build_frames(
    graphs: Iterable[Graph], memory: Memory, type_weights: TypeWeights, settings: TtimSettings, top_words: int
) -> Iterator[Frame]:
    """The features of consecutive intervals, of which the first follows `memory`."""
    for graph in graphs:
        frame = Frame(graph, memory, type_weights, settings, top_words)
        memory = frame.memory
        yield frame
