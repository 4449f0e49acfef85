"""Samples for training: groups of one topic's cells, each followed through a window of intervals.

Every batch has the same shape whatever the data, so training compiles once and costs the same at any size.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from ttim_core.frames import Frame, NetworkInputs
from ttim_core.graph import padded, positions_in
from ttim_core.objective import Targets

GROUP_CELLS = 128


class Episodes(NamedTuple):
    """Each array ends in the axes (interval, group, cell). `state` is what the first interval starts from."""

    inputs: NetworkInputs
    targets: Targets
    is_carried: Float[np.ndarray, "interval group cell"]
    state: Float[np.ndarray, "state 1 group cell"]

    def select(self, groups: Int[np.ndarray, " group"]) -> "Episodes":
        return jax.tree.map(lambda values: values.take(groups, axis=-2), self)


def _draw_cells(
    keys: Int[np.ndarray, " cell"],
    chances: Float[np.ndarray, " cell"],
    topics: Int[np.ndarray, " group"],
    topic_count: int,
    rng: np.random.Generator,
) -> Int[np.ndarray, "group drawn"]:
    """Systematic sampling within each group's topic, which all but surely includes its leading cells."""
    drawn = np.empty((len(topics), GROUP_CELLS), np.int64)
    topic_of = keys % topic_count
    for topic in np.unique(topics):
        cells, groups = np.flatnonzero(topic_of == topic), topics == topic
        cells = rng.permutation(cells)
        bounds = np.cumsum(chances[cells])
        points = (np.arange(GROUP_CELLS) + rng.random((groups.sum(), 1))) * (bounds[-1] / GROUP_CELLS)
        drawn[groups] = cells[np.minimum(np.searchsorted(bounds, points), len(cells) - 1)]
    return drawn


def _sample_window(
    frames: Sequence[Frame],
    start: int,
    window: int,
    state: Float[np.ndarray, "cell state"],
    topics: Int[np.ndarray, " group"],
    rng: np.random.Generator,
) -> Episodes:
    inside = frames[start : start + window]
    keys, cell = np.unique(np.concatenate([frame.keys for frame in inside]), return_inverse=True)
    chances = np.bincount(cell, np.concatenate([frame.prominence for frame in inside])) + 1e-12
    drawn = _draw_cells(keys, chances, topics, inside[0].topics, rng).ravel()
    keys, sample_weight = keys[drawn], (1 / chances[drawn]).astype(np.float32) * len(inside) / GROUP_CELLS

    def step(at: int) -> tuple[NetworkInputs, Targets, np.ndarray]:
        frame = frames[min(at, len(frames) - 1)]
        rows = positions_in(frame.keys, keys) if at < len(frames) else np.full(len(keys), -1)
        later: Any = np.zeros(len(keys), np.float32)
        if at + 1 < len(frames):
            later = frames[at + 1].gain[positions_in(frames[at + 1].keys, keys)]
        targets = Targets(sample_weight * (rows >= 0), frame.reward[rows], later)
        return frame.inputs(rows), targets, (padded(frame.source, -1)[rows] >= 0).astype(np.float32)

    def stack(*steps: np.ndarray) -> np.ndarray:
        return np.stack(steps, axis=-2).reshape(*steps[0].shape[:-1], len(steps), len(topics), GROUP_CELLS)

    sources = padded(inside[0].source, -1)[positions_in(inside[0].keys, keys)]
    inputs, targets, is_carried = jax.tree.map(stack, *map(step, range(start, start + window)))
    return Episodes(inputs, targets, is_carried, stack(padded(state)[sources].T))


def sample_episodes(
    frames: Sequence[Frame],
    states: Sequence[Float[np.ndarray, "_cell state"]],
    window: int,
    groups: int,
    rng: np.random.Generator,
) -> Episodes:
    """Draw `groups` groups, favouring busy topics and windows. `states[t]` is the state before frame t."""
    starts = max(len(frames) - window + 1, 1)
    cells = np.array([frame.topic_sums(np.ones(len(frame))) for frame in frames])
    acts = np.array([frame.acts for frame in frames]) * (cells > 0)
    volumes = np.sqrt([acts[start : start + window].sum(axis=0, dtype=float) for start in range(starts)])
    drawn = rng.choice(volumes.size, groups, p=volumes.ravel() / volumes.sum())
    start_of, topic_of = np.unravel_index(drawn, volumes.shape)
    samples = [
        _sample_window(frames, start, window, states[start], topic_of[start_of == start], rng)
        for start in np.unique(start_of).tolist()
    ]
    return jax.tree.map(lambda *parts: np.ascontiguousarray(np.concatenate(parts, axis=-2)), *samples)
