"""An interval as the network sees it: its active cells, those remembered, and their moving averages.

Nothing here depends on the network's weights.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Real

from data_contracts.kernels import kernel
from data_contracts.settings.ttim import TtimSettings
from ttim_core import constants
from ttim_core.graph import Graph, padded, positions_in, read_only
from ttim_core.neighbourhood import Neighbourhood, tree_width
from ttim_core.noise import effective_threads
from ttim_core.places import ByPost
from ttim_core.reward import Counted, Reward, TypeWeights, count_acts, measure, printed_reach
from ttim_core.worth import Experience

# The signals that are averaged.
ENGAGEMENT, REWARD, POSTS, ROOT_SHARE, THREADS = range(5)
SIGNALS, AVERAGES = 5, len(constants.RATES)
COUNT_TRACES = ROOT_SHARE * AVERAGES
# The roots of the share and of its averages; the averages on this topic and on all, and the pending answers.
SCORE_PARTS, FORECAST_PARTS = AVERAGES, 2 * COUNT_TRACES + 1

# A cell is forgotten once its averages have all but faded, or are both modest and a tiny part of its topic.
FADED, MODEST, TINY_PART = 2e-3, 2.0, 5e-5

ByCell = Real[np.ndarray, " cell"]


def input_width(settings: TtimSettings, top_words: int) -> int:
    """The network reads a row for each cell: the score's parts, the forecast's, and its tree."""
    return SCORE_PARTS + FORECAST_PARTS + tree_width(top_words, settings.neighbours, settings.layers)


class Observation(NamedTuple):
    """All that one interval shows by itself, which is most of the work. `printed` is Eq. 9's reach."""

    acts: Counted
    neighbourhood: Neighbourhood
    printed: Float[np.ndarray, " user"] | None


def observe(graph: Graph, type_weights: TypeWeights, settings: TtimSettings, top_words: int) -> Observation:
    acts, features = count_acts(graph, type_weights, settings)
    printed = printed_reach(graph, type_weights.types) if settings.objective == "paper" else None
    return Observation(acts, Neighbourhood(graph, acts, features, top_words, settings.neighbours), printed)


class Memory(NamedTuple):
    """What `age` intervals have left. A key is `user * topics + topic`, and keys ascend."""

    experience: Experience
    keys: Int[np.ndarray, " cell"] = np.zeros(0, np.int64)
    traces: Float[np.ndarray, "cell signal rate"] = np.zeros((0, SIGNALS, AVERAGES), np.float32)
    age: int = 0


@kernel
def _update_averages(
    earlier: Float[np.ndarray, "remembered signal rate"],
    source: Int[np.ndarray, " cell"],
    signals: Float[np.ndarray, "signal active"],
    active: Int[np.ndarray, " cell"],
    rates: Float[np.ndarray, " rate"],
    owner: Int[np.ndarray, " cell"],
    topic: Int[np.ndarray, " cell"],
    traces: Float[np.ndarray, "cell signal rate"],
    lasting: Float[np.ndarray, " cell"],
    by_owner: Float[np.ndarray, "owner count rate"],
    by_topic: Float[np.ndarray, "topic count rate"],
) -> None:
    """Fills the last four. `lasting` sums the averages of the counts, without their newest values."""
    for cell in range(len(source) - 1):
        for signal in range(SIGNALS):
            new = signals[signal, active[cell]] if active[cell] >= 0 else np.float32(0)
            for rate in range(AVERAGES):
                old = earlier[source[cell], signal, rate] if source[cell] >= 0 else np.float32(0)
                traces[cell, signal, rate] = value = old + (new - old) * rates[rate]
                if signal < ROOT_SHARE:
                    by_owner[owner[cell], signal, rate] += value
                    by_topic[topic[cell], signal, rate] += value
                    lasting[cell] += value if rate else np.float32(0)


@kernel
def _gather_parts(
    rows: Int[np.ndarray, " row"],
    traces: Float[np.ndarray, "cell signal rate"],
    owner: Int[np.ndarray, " cell"],
    topic: Int[np.ndarray, " cell"],
    pending: Float[np.ndarray, " cell"],
    by_owner: Float[np.ndarray, "owner count rate"],
    topic_parts: Float[np.ndarray, "topic count rate"],
    inputs: Float[np.ndarray, "row input"],
) -> None:
    for row, cell in enumerate(rows):
        user, on = owner[cell], topic[cell]
        for rate in range(AVERAGES):
            inputs[row, rate] = traces[cell, ROOT_SHARE, rate]
            for signal in range(ROOT_SHARE):
                at = SCORE_PARTS + signal * AVERAGES + rate
                inputs[row, at] = traces[cell, signal, rate]
                inputs[row, at + COUNT_TRACES] = by_owner[user, signal, rate] * topic_parts[on, signal, rate]
        inputs[row, SCORE_PARTS + FORECAST_PARTS - 1] = pending[cell]


def _counted_likes(graph: Graph, valued: Reward) -> ByPost:
    """As far as each post is trusted, and counts for its author."""
    likes = graph.timeline.likes
    # Where three posts in four have a like, the first is its author's own, and would reward posting in bulk.
    own = np.count_nonzero(likes > 0) > 3 * np.count_nonzero(likes == 0)
    return np.maximum(np.nan_to_num(likes) - own, 0) * graph.timeline.trust * valued.appraisal.kept


def _merged(
    active: Int[np.ndarray, " active"], remembered: Int[np.ndarray, " remembered"]
) -> tuple[Int[np.ndarray, " cell"], Int[np.ndarray, " active"], Int[np.ndarray, " remembered"]]:
    """The union of two ascending sets of keys, and where those of each stand in it."""
    keys = np.concatenate([active, remembered])
    order = np.argsort(keys, kind="stable")  # which merges two runs in one pass
    keys, places = keys[order], np.empty(len(keys), np.int32)
    is_first = np.diff(keys, prepend=-1) > 0
    places[order] = np.cumsum(is_first, dtype=np.int32) - 1
    return keys[is_first], places[: len(active)], places[len(active) :]


class Frame:
    """Its arrays by cell end in a row for an absent one, which -1 reaches. Those by active cell do not.

    `source` is each cell's row in the memory that came before, or -1. `active` has the active cells' rows.
    """

    def __init__(self, seen: Observation, memory: Memory, settings: TtimSettings) -> None:
        graph, self.neighbourhood = seen.acts.graph, seen.neighbourhood
        self.topics, self.age = graph.topics, memory.age + 1
        self.hops, self.width = settings.layers, input_width(settings, self.neighbourhood.top_words)
        user, topic = np.divmod(self.neighbourhood.active, self.topics)
        reward = self._value(seen.acts, memory.experience, user, topic)
        self.keys, self.active, remembered = _merged(graph.users[user] * self.topics + topic, memory.keys)
        del user, topic
        self.source = np.full(len(self) + 1, -1, np.int32)
        self.source[remembered] = np.arange(len(remembered))
        self._find_owners(graph)

        # On a log scale, regularity outweighs one big day.
        engagement, posts, pending = map(self.neighbourhood.level, ("engagement", "posts", "pending"))
        self.gain, self.pending, self.reward = map(self.spread, (engagement, pending, self.share))
        self.is_printed = seen.printed is not None
        if seen.printed is not None:
            self.reward = padded(seen.printed)[self.graph_user[self.owner]]
        signals = engagement, np.log1p(reward), posts, np.sqrt(self.share), self.threads
        self._average(memory, np.stack(signals, dtype=np.float32))
        if graph.is_whole is not None:
            self.prominence *= padded(graph.is_whole)[self.graph_user[self.owner[:-1]]]

    def _value(
        self,
        acts: Counted,
        earlier: Experience,
        user: Int[np.ndarray, " active"],
        topic: Int[np.ndarray, " active"],
    ) -> Float[np.ndarray, " active"]:
        """Returns the reward as it fell."""
        valued, cells = measure(acts, earlier), self.neighbourhood.active
        self.experience, likes = valued.appraisal.experience, _counted_likes(acts.graph, valued)
        self.neighbourhood.set_reward(valued.as_it_fell)
        figures = valued.by_user, valued.readers, valued.doubted, acts.graph.authored(likes)
        reward, self.readers, self.doubted, self.likes = (each.take(cells) for each in figures)
        self.new_acts = float(reward.sum())
        self.acts = (np.bincount(topic, reward, self.topics) + constants.UNCLAIMED_ACTS).astype(np.float32)
        self.share = reward / self.acts[topic]
        liked = valued.by_post + likes * min(1, self.new_acts / max(likes.sum(), 1))
        threads = effective_threads(acts.graph, acts.places, liked, valued.by_edge)
        self.threads, self.all_threads = threads.take(cells + user), threads[:, -1].take(user)
        return valued.as_it_fell.take(cells)

    def _find_owners(self, graph: Graph) -> None:
        """An `owner` is a user who has cells. `graph_user` has each one's place in the graph, or -1."""
        user, topic = np.divmod(self.keys, self.topics)
        is_first = np.diff(user, prepend=-1) > 0
        self.topic = padded(topic.astype(np.int16))
        self.owner = padded(np.cumsum(is_first, dtype=np.int32) - 1, -1)
        self.graph_user = padded(positions_in(graph.users, user[is_first]), -1)

    def _average(self, memory: Memory, signals: Float[np.ndarray, "signal active"]) -> None:
        # Dividing by the weight seen so far keeps a young average as large as an old one.
        rates = constants.RATES / (1 - (1 - constants.RATES) ** self.age)
        active = np.full(len(self) + 1, -1, np.int32)
        active[self.active] = np.arange(len(self.active))
        self.traces = np.zeros((len(self) + 1, SIGNALS, AVERAGES), np.float32)
        self.user_traces = np.zeros((len(self.graph_user), ROOT_SHARE, AVERAGES), np.float32)
        lasting, by_topic = np.zeros(len(self) + 1, np.float32), np.zeros((self.topics, ROOT_SHARE, AVERAGES))
        places, sums = (self.owner, self.topic), (self.traces, lasting, self.user_traces, by_topic)
        _update_averages(
            read_only(memory.traces, np.float32), self.source, signals, active, rates, *places, *sums
        )
        self.topic_parts = (by_topic / np.maximum(by_topic.sum(axis=0), 1e-9)).astype(np.float32)
        # The cell's share of its topic's signals, lately and over the long run.
        self.weight = (lasting + self.spread(self.share))[:-1]
        self.prominence = self.shares_of(self.weight)
        self.is_remembered = lasting[:-1] >= np.where(self.prominence >= TINY_PART, FADED, MODEST)

    def __len__(self) -> int:
        return len(self.keys)

    def memory(self) -> Memory:
        rows = np.flatnonzero(self.is_remembered)
        return Memory(self.experience, self.keys[rows], self.traces.take(rows, axis=0), self.age)

    def spread(self, values: Real[np.ndarray, " active"], otherwise: int = 0) -> ByCell:
        """From the active cells to all."""
        everywhere = np.full(len(self) + 1, otherwise, np.float32)
        everywhere[self.active] = values
        return everywhere

    def topic_sums(self, values: ByCell) -> Float[np.ndarray, " topic"]:
        return np.bincount(self.topic[: len(values)], values, self.topics).astype(np.float32)

    def shares_of(self, values: ByCell) -> ByCell:
        """Each cell's share of its topic's `values`."""
        return values / np.maximum(self.topic_sums(values), 1e-30)[self.topic[: len(values)]]

    def inputs(self, rows: Int[np.ndarray, " row"]) -> Float[np.ndarray, "row input"]:
        inputs = np.empty((len(rows), self.width), np.float32)
        tables = self.traces, self.owner, self.topic, self.pending, self.user_traces, self.topic_parts
        _gather_parts(rows, *tables, inputs)
        self.neighbourhood.gather(self.graph_user[self.owner[rows]], self.topic[rows], self.hops, inputs)
        return inputs


def build_frames(
    observations: Iterable[Observation], memory: Memory, settings: TtimSettings
) -> Iterator[Frame]:
    """The features of consecutive intervals, of which the first follows `memory`."""
    for seen in observations:
        frame = Frame(seen, memory, settings)
        del seen  # each of these can take a gigabyte
        yield frame
        memory = frame.memory()
        del frame
