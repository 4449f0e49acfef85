"""Trains the network on frames, and runs it over one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from data_contracts.errors import DivergedError
from data_contracts.settings.ttim import TtimSettings
from data_contracts.threads import blocks
from ttim_core.episodes import Episodes, States, rows_or_zeros, sample_episodes
from ttim_core.frames import Frame, input_width

BLOCK_CELLS = 2048
BATCH_GROUPS = 4
POOL_GROUPS = 192
# The network reads this many of the most prominent cells for each topic, and a block's sample of the others.
# Those keep their plain figures, times the factor that it gives the sample. So its cost is bounded.
CELLS_PER_TOPIC = 1000

Flat = Float[np.ndarray, " weight"]
Recurrent = Float[np.ndarray, "_cell state"]


class TrainState(NamedTuple):
    """The weights as one vector, their moving average, and Adam's state."""

    weights: Flat
    averaged: Flat
    first_moment: Flat
    second_moment: Flat
    steps: Float[np.ndarray, " 1"]


class Programs(NamedTuple):
    """A network's compiled functions, from `programs.programs_for`. It holds no weights.

    `bounds()` says how far from 0 each weight may start.
    `train_step(state, episodes, [ζ₁, ζ₂, learning rate])` gives the next state and the loss.
    `advance(weights, inputs, state)` gives a block's logits, of the score and the forecast, and its state.
    """

    top_words: int
    bounds: Callable[[], Any]
    train_step: Callable[[tuple, tuple, np.ndarray], Any]
    advance: Callable[[Any, np.ndarray, np.ndarray], Any]

    def initial_state(self, rng: np.random.Generator) -> TrainState:
        bounds = np.asarray(self.bounds())
        weights, zeros = rng.uniform(-bounds, bounds).astype(np.float32), np.zeros_like(bounds)
        return TrainState(weights, weights, zeros, zeros, np.zeros(1, np.float32))

    def apply(
        self, weights: Flat, frame: Frame, recurrent: Recurrent
    ) -> tuple[Float[np.ndarray, "2 cell"], Recurrent]:
        """The logits of the score and of the forecast, and the state of the cells that `frame` remembers."""
        chosen, sample, faint = _choose_cells(frame)
        logits, place = (
            np.zeros((2, len(frame)), np.float32),
            np.cumsum(frame.is_remembered, dtype=np.int32) - 1,
        )
        after = np.zeros((np.count_nonzero(frame.is_remembered), recurrent.shape[1]), np.float32)
        # JAX works on one block while the next one's inputs are gathered.
        waiting = []
        for first, stop in blocks(len(chosen), BLOCK_CELLS):
            rows = _block(chosen[first:stop])
            state = rows_or_zeros(recurrent, frame.source[rows])
            waiting.append((chosen[first:stop], self.advance(weights, frame.inputs(rows), state)))
            while len(waiting) > (stop < len(chosen)):
                cells, (found, state) = waiting.pop(0)
                kept = np.flatnonzero(frame.is_remembered[cells])
                logits[:, cells] = np.asarray(found)[:, : len(cells)]
                after[place[cells[kept]]] = np.asarray(state)[kept]
        if len(faint):
            for found, plain in zip(logits, (frame.reward, frame.weight), strict=True):
                factor = np.exp(found[sample], dtype=float) @ (plain[sample] > 0)
                factor = factor / plain[sample].sum(dtype=float) if factor else 1
                found[faint] = np.log(np.float32(factor) * plain[faint] + 1e-30)
        return logits, after


def _choose_cells(frame: Frame) -> tuple[Int[np.ndarray, " _row"], ...]:
    """The rows that the network reads, the sample among them, and those that it stands for."""
    every, most = np.arange(len(frame)), CELLS_PER_TOPIC * frame.topics
    if frame.is_printed or len(frame) <= most + BLOCK_CELLS:
        return every, every[:0], every[:0]
    standing = np.maximum(frame.prominence, frame.reward[:-1])
    is_read = standing > np.partition(standing, -most)[-most]
    faint = np.flatnonzero(~is_read)
    sample = faint[np.linspace(0, len(faint) - 1, BLOCK_CELLS).astype(int)]
    is_read[sample] = True
    return np.flatnonzero(is_read), sample, faint


def _block(rows: Int[np.ndarray, " row"]) -> Int[np.ndarray, " block"]:
    """Filled up with absent cells."""
    return np.concatenate([rows, np.full(BLOCK_CELLS - len(rows), -1)])


def structure_of(settings: TtimSettings) -> TtimSettings:
    """Settings that differ only in numbers passed at run time share their programs."""
    numbers = {"zeta1": 0.0, "zeta2": 0.0, "readers": 0.0, "steps": 1, "learning_rate": 1.0}
    return settings.model_copy(update=numbers)


def example_arguments(programs: Programs, settings: TtimSettings) -> list[tuple]:
    """For each program, of the shapes that it always gets."""
    state, width = programs.initial_state(np.random.default_rng(0)), input_width(settings, programs.top_words)
    batch = Episodes.blank(BATCH_GROUPS, settings.window, width, 2 * settings.hidden)
    block = (np.zeros((BLOCK_CELLS, columns), np.float32) for columns in (width, 2 * settings.hidden))
    return [(), (tuple(state), tuple(batch), np.zeros(3, np.float32)), (state.weights, *block)]


def require_finite(*arrays: np.ndarray) -> None:
    if not all(np.isfinite(values).all() for values in arrays):
        raise DivergedError("TTIM's training diverged. Lower ttim.learning_rate.")


def _leading_states(programs: Programs, weights: Any, frames: Sequence[Frame], start: States) -> list[States]:
    """The state before each frame, of a block of the most prominent cells: samples hold few others."""
    states = [start]
    for frame in frames[:-1]:
        count = min(len(frame), BLOCK_CELLS)
        rows = np.sort(np.argpartition(-frame.prominence, count - 1)[:count])
        before = np.zeros((BLOCK_CELLS, start.values.shape[1]), np.float32)
        before[:count] = states[-1].at(frame.keys[rows])
        _, after = programs.advance(weights, frame.inputs(_block(rows)), before)
        states.append(States(frame.keys[rows], np.asarray(after)[:count]))
    return states


def train(
    programs: Programs,
    state: TrainState,
    frames: Sequence[Frame],
    start: States,
    steps: int,
    settings: TtimSettings,
    rng: np.random.Generator,
) -> tuple[TrainState, list[float]]:
    """The state after `steps` steps, and the loss of each. `start` is the LSTM's state before the frames."""
    # Windows start from stored states. At first the later ones are blank; half-way they are computed.
    states = [start, *[States(start.keys[:0], start.values[:0])] * len(frames)]
    rounds = [steps // 2, steps - steps // 2] if len(frames) > settings.window else [steps]
    most_groups = max(POOL_GROUPS >> max(settings.layers - 2, 0), BATCH_GROUPS)
    numbers = np.array([settings.zeta1, settings.zeta2, settings.learning_rate], np.float32)
    carried: tuple = tuple(state)
    losses: list[Any] = []
    for round_steps in filter(None, rounds):
        if losses:
            states = _leading_states(programs, TrainState(*map(np.asarray, carried)).averaged, frames, start)
        groups = min(most_groups, BATCH_GROUPS * round_steps)
        pool = sample_episodes(frames, states, settings.window, groups, rng)
        for _ in range(round_steps):
            batch = pool.select(rng.choice(groups, BATCH_GROUPS, replace=False))
            carried, loss = programs.train_step(carried, tuple(batch), numbers)
            losses.append(loss)
    state, curve = TrainState(*map(np.asarray, carried)), list(map(float, losses))
    require_finite(np.array(curve), *state)
    return state, curve
