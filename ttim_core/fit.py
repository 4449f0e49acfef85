"""TTIM on consecutive intervals: features, training, scores. The standard fit, and a night of Algorithm 1."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from data_contracts.settings.ttim import TtimSettings
from ttim_core.frames import Frame, Memory, build_frames
from ttim_core.graph import TYPES, Graph
from ttim_core.scoring import Shares, to_shares
from ttim_core.training import CompiledNetwork, Recurrent, TrainState, compiled_network, require_finite, train
from ttim_core.type_weights import TypeStatistics, gather_evidence
from ttim_core.worth import PRIOR, Prior, experience_from

# Training reads the latest intervals, until it has a window's worth and this many users and edges.
TRAINING_ROWS = 1_000_000
# Little data gets few steps: one for this many acts.
ACTS_PER_STEP = 20
NIGHTS_PER_FIT = 10


class Checkpoint(NamedTuple):
    """All that a night resumes from. `recurrent` has a row for each of the memory's cells."""

    state: TrainState
    statistics: TypeStatistics
    memory: Memory
    recurrent: Recurrent


class FittedTtim(NamedTuple):
    """`start` has the trained weights and stands before the first interval. `frames()` gives every one."""

    settings: TtimSettings
    network: CompiledNetwork
    start: Checkpoint
    frames: Callable[[], Iterable[Frame]]
    losses: list[float]
    has_type: Bool[np.ndarray, " type"]

    def score(self) -> Iterator[tuple[Shares, Checkpoint]]:
        """Every cell of every interval, in order, and the checkpoint after it."""
        state, statistics, _, recurrent = self.start
        for frame in self.frames():
            (score, forecast), recurrent = self.network.apply(state.averaged, frame, recurrent)
            shares = to_shares(frame, score, forecast)
            require_finite(*shares.scores, recurrent)
            yield shares, Checkpoint(state, statistics, frame.memory, recurrent)


def _latest_graphs(load: Callable[[int], Graph], intervals: int, window: int) -> list[Graph]:
    graphs: list[Graph] = []
    rows = 0
    for interval in reversed(range(intervals)):
        if len(graphs) >= window and rows >= TRAINING_ROWS:
            break
        graphs.append(load(interval))
        rows += graphs[-1].size + len(graphs[-1].count)
    return graphs[::-1]


def fit(
    load: Callable[[int], Graph],
    intervals: int,
    settings: TtimSettings,
    top_words: int,
    seed: int,
    resume: Checkpoint | None = None,
    prior: Prior = PRIOR,
) -> FittedTtim:
    """`load(t)` gives the graph of each of the `intervals`, so that a long range need not fit in memory.

    A night passes its window, whose last interval alone is new, and the checkpoint before that window.
    """
    network = compiled_network(settings, top_words)
    blank = Memory(experience_from(prior)), np.zeros((0, 2 * settings.hidden), np.float32)
    rng = np.random.default_rng([seed, intervals + (resume.memory.age if resume else 0)])
    state, statistics, memory, recurrent = resume or (network.initial_state(rng), TypeStatistics(), *blank)

    graphs = _latest_graphs(load, intervals, settings.window)
    statistics = gather_evidence(graphs[-2:] if resume else graphs, statistics)
    has_type = statistics.exposure[:TYPES] > 0
    has_type[graphs[-1].type] = True
    features = partial(
        build_frames, type_weights=statistics.weights(), settings=settings, top_words=top_words
    )
    is_whole = len(graphs) == intervals
    first_memory, first_recurrent = (memory, recurrent) if is_whole else blank
    frames = list(features(graphs, first_memory))
    del graphs

    acts = sum(frame.new_acts for frame in (frames[-1:] if resume else frames))
    most = settings.steps / NIGHTS_PER_FIT if resume else settings.steps
    steps = int(np.ceil(min(most, acts / ACTS_PER_STEP)))
    state, losses = train(network, state, frames, first_recurrent, steps, settings, rng)

    # Scoring reuses the training frames where they cover the range, and otherwise streams it.
    scored = frames.copy if is_whole else lambda: features(map(load, range(intervals)), memory)
    start = Checkpoint(state, statistics, memory, recurrent)
    return FittedTtim(settings, network, start, scored, losses, has_type)
