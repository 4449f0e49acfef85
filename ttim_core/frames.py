"""An interval as the network sees it: its active cells, those remembered, and their moving averages.

Nothing here depends on the network's weights.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Real

from data_contracts.settings.ttim import TtimSettings
from ttim_core.graph import Graph, padded, positions_in, sum_by
from ttim_core.neighbourhood import Neighbourhood, Tree
from ttim_core.objective import printed_reach
from ttim_core.reward import TypeWeights, measure

# The signals that are averaged, and the weight of the newest value in each average; 1 is the value itself.
ENGAGEMENT, REWARD, POSTS, ROOT_SHARE = range(4)
SIGNALS = 4
RATES = np.array([1.0, 0.4, 0.12, 0.03], np.float32)
# Counts are averaged on a log scale that starts at this many acts, so regularity outweighs one big day.
FAINT_ACTS = 0.25
COUNT_TRACES = ROOT_SHARE * len(RATES)
FORECAST_PARTS = 2 * COUNT_TRACES + 1
SCORE_PARTS = len(RATES) + 1

# The last interval's shares count as this many acts: nothing in a busy topic, the main thing in a still one.
CARRIED_ACTS = 10.0
CARRY_DECAY = 0.7
# A cell is forgotten once its averages have all but faded, or are both modest and a tiny part of its topic.
FADED, MODEST, TINY_PART = 2e-3, 2.0, 5e-5
LASTING = np.outer(np.arange(SIGNALS) < ROOT_SHARE, RATES < 1).ravel().astype(np.float32)

ByCell = Real[np.ndarray, " cell"]
Traces = Float[np.ndarray, "cell signal rate"]


class Memory(NamedTuple):
    """What `age` intervals have left. A key is `user * topics + topic`, and keys ascend."""

    keys: Int[np.ndarray, " cell"] = np.zeros(0, np.int64)
    traces: Traces = np.zeros((0, SIGNALS, len(RATES)), np.float32)
    age: int = 0


class NetworkInputs(NamedTuple):
    """What the network reads for some cells. Each head's output is a gated sum of its `parts`."""

    tree: Tree
    score_parts: Float[np.ndarray, "score_part cell"]
    forecast_parts: Float[np.ndarray, "forecast_part cell"]


class Frame:
    """`source` is each cell's row in the memory that came before, or -1. Row -1 is a cell that is absent."""

    def __init__(
        self, graph: Graph, memory: Memory, type_weights: TypeWeights, settings: TtimSettings, top_words: int
    ) -> None:
        features = measure(graph, type_weights)
        self.topics, self.hops, self.age = graph.topics, settings.layers, memory.age + 1
        self.neighbourhood = active = Neighbourhood(graph, features, top_words, settings.neighbours)
        active_keys = graph.users[active.user].astype(np.int64) * self.topics + active.topic
        quiet_keys = memory.keys[positions_in(active_keys, memory.keys) < 0]
        self.keys = np.sort(np.concatenate([active_keys, quiet_keys]), kind="stable")
        self.source = positions_in(memory.keys, self.keys)
        user, topic = np.divmod(self.keys, self.topics)
        self.topic, self.graph_user = padded(topic), padded(positions_in(graph.users, user), -1)

        def at_cells(values: Float[np.ndarray, "user topic"]) -> Float[np.ndarray, " cell"]:
            return padded(values)[self.graph_user, self.topic]

        self.traces = padded(memory.traces).take(padded(self.source, -1), axis=0)
        self.last_root_share = self.traces[:, ROOT_SHARE, 0].copy()
        reward = at_cells(features.reward(settings.zeta1))
        self.new_acts = float(reward.sum())
        self.acts = self.topic_sums(reward) + np.float32(CARRIED_ACTS)
        self.share = (reward + CARRIED_ACTS * CARRY_DECAY * self.last_root_share**2) / self.acts[self.topic]
        engagement = at_cells(features.engagement)
        levels = [np.log1p(acts / FAINT_ACTS) / 2 for acts in (engagement, reward, at_cells(features.posts))]
        signals = np.column_stack([*levels, np.sqrt(self.share)])
        self.gain, self.pending = np.log1p(engagement), np.log1p(at_cells(features.pending))
        self.bystanders = at_cells(features.bystanders)[:-1]
        # Dividing by the weight seen so far keeps a young average as large as an old one.
        self.traces += (signals[:, :, None] - self.traces) * (RATES / (1 - (1 - RATES) ** self.age))

        self.reward = self.share
        if settings.objective == "paper":
            self.reward = padded(printed_reach(graph, type_weights.types))[self.graph_user]
        self._sum_over_topics(user)

        # The cell's share of its topic's signals, lately and over the long run.
        lasting = self.traces[:-1].reshape(len(self), SIGNALS * len(RATES)) @ LASTING
        self.prominence = self.shares_of(lasting + self.share[:-1]).astype(np.float32)
        self.is_remembered = lasting >= np.where(self.prominence >= TINY_PART, FADED, MODEST)
        self.memory = Memory(self.keys[self.is_remembered], self.traces[:-1][self.is_remembered], self.age)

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
            np.column_stack([traces[:, ROOT_SHARE], self.last_root_share[rows]]).T,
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
