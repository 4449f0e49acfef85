"""Samples for training: groups of one topic's cells, each followed through a window of intervals.

Every batch has the same shape whatever the data, so training compiles once and costs the same at any size.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ttim_core.frames import Frame
from ttim_core.graph import positions_in

GROUP_CELLS = 128
# The groups of one pool come from at most this many windows.
MOST_WINDOWS = 16
# What is known of a sampled cell: the three `Targets`, and whether its state is carried into the interval.
FACTS = SAMPLE_WEIGHT, REWARD, LATER, IS_CARRIED = range(4)


class States(NamedTuple):
    """The LSTM's state for some cells, by their ascending keys. The others' is blank."""

    keys: Int[np.ndarray, " cell"]
    values: Float[np.ndarray, "cell state"]

    def at(self, keys: Int[np.ndarray, " key"]) -> Float[np.ndarray, "key state"]:
        return rows_or_zeros(self.values, positions_in(self.keys, keys))


def rows_or_zeros(
    values: Float[np.ndarray, "cell state"], rows: Int[np.ndarray, " row"]
) -> Float[np.ndarray, "row state"]:
    if not len(values):
        return np.zeros((len(rows), values.shape[1]), np.float32)
    return values.take(rows, axis=0) * (rows >= 0)[:, None]


class Episodes(NamedTuple):
    """`state` is what the first interval starts from."""

    inputs: Float[np.ndarray, "group interval cell input"]
    facts: Float[np.ndarray, "group interval cell fact"]
    state: Float[np.ndarray, "group cell state"]

    @classmethod
    def blank(cls, groups: int, window: int, inputs: int, states: int) -> "Episodes":
        by_interval = (
            np.zeros((groups, window, GROUP_CELLS, each), np.float32) for each in (inputs, len(FACTS))
        )
        return cls(next(by_interval), next(by_interval), np.zeros((groups, GROUP_CELLS, states), np.float32))

    def select(self, groups: Int[np.ndarray, " chosen"]) -> "Episodes":
        return Episodes(*(values[groups] for values in self))


def _draw_cells(
    frames: Sequence[Frame], topics: Int[np.ndarray, " group"], rng: np.random.Generator
) -> Int[np.ndarray, "group drawn"]:
    """Systematic sampling within each group's topic, which all but surely includes its leading cells."""
    drawn = np.empty((len(topics), GROUP_CELLS), np.int64)
    for topic in np.unique(topics):
        cells = [(frame, np.flatnonzero(frame.topic[:-1] == topic)) for frame in frames]
        keys = np.concatenate([frame.keys[rows] for frame, rows in cells])
        bounds = np.cumsum(np.concatenate([frame.prominence[rows] for frame, rows in cells]), dtype=float)
        groups = topics == topic
        points = (np.arange(GROUP_CELLS) + rng.random((groups.sum(), 1))) * (bounds[-1] / GROUP_CELLS)
        drawn[groups] = keys[np.minimum(np.searchsorted(bounds, points), len(keys) - 1)]
    return drawn


def _fill(
    pool: Episodes, frames: Sequence[Frame], states: States, keys: Int[np.ndarray, "group drawn"]
) -> None:
    """`frames` are those of the window, and the one after it, as far as there are any."""
    window, chances = pool.facts.shape[1], np.full(keys.shape, 1e-12)
    for step, frame in enumerate(frames):
        rows = positions_in(frame.keys, keys.ravel()).reshape(keys.shape)
        if step:
            pool.facts[:, step - 1, :, LATER] = frame.gain[rows]
        if step < window:
            pool.inputs[:, step] = frame.inputs(rows.ravel()).reshape(*keys.shape, -1)
            facts = pool.facts[:, step]
            facts[..., SAMPLE_WEIGHT], facts[..., REWARD] = rows >= 0, frame.reward[rows]
            facts[..., IS_CARRIED] = frame.source[rows] >= 0
            chances[rows >= 0] += frame.prominence[rows[rows >= 0]]
    pool.facts[..., SAMPLE_WEIGHT] *= (min(len(frames), window) / GROUP_CELLS / chances)[:, None]
    pool.state[:] = states.at(keys.ravel()).reshape(pool.state.shape)


def sample_episodes(
    frames: Sequence[Frame], states: Sequence[States], window: int, groups: int, rng: np.random.Generator
) -> Episodes:
    """Draw `groups` groups, favouring busy topics and windows. `states[t]` is the state before frame t."""
    starts = max(len(frames) - window + 1, 1)
    acts = np.array([frame.acts * (frame.topic_sums(frame.prominence) > 0) for frame in frames])
    volumes = np.sqrt([acts[start : start + window].sum(axis=0, dtype=float) for start in range(starts)])
    if starts > MOST_WINDOWS:
        busy = volumes.sum(axis=1, keepdims=True)
        volumes *= rng.multinomial(MOST_WINDOWS, busy.ravel() / busy.sum())[:, None] / (busy + 1e-30)
    drawn = np.sort(rng.choice(volumes.size, groups, p=volumes.ravel() / volumes.sum()))
    start_of, topic_of = np.unravel_index(drawn, volumes.shape)
    pool = Episodes.blank(groups, window, frames[0].width, states[0].values.shape[1])
    for start in np.unique(start_of).tolist():
        own = slice(*np.searchsorted(start_of, [start, start + 1]))
        keys = _draw_cells(frames[start : start + window], topic_of[own], rng)
        _fill(
            Episodes(*(each[own] for each in pool)), frames[start : start + window + 1], states[start], keys
        )
    return pool
