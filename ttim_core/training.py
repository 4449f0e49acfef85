"""Trains the network on frames, and runs it over one."""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from data_contracts.errors import DivergedError
from data_contracts.settings.ttim import TtimSettings
from data_contracts.threads import blocks
from ttim_core import constants
from ttim_core.episodes import Episodes, sample_episodes
from ttim_core.frames import Frame, NetworkInputs
from ttim_core.graph import padded
from ttim_core.lstm import State
from ttim_core.network import Network, Outputs
from ttim_core.objective import forecast_loss, log_utility_loss, printed_loss

BLOCK_CELLS = 2048
BATCH_GROUPS = 4
POOL_GROUPS = 192

Flat = Float[Array | np.ndarray, " weight"]
Recurrent = Float[np.ndarray, "_cell state"]

# Outside `jit`, JAX would compile a kernel for each shape.
_flatten = jax.jit(lambda tree: ravel_pytree(tree)[0])


class TrainState(NamedTuple):
    """The weights as one vector, their moving average, and Adam's state."""

    weights: Flat
    averaged: Flat
    first_moment: Flat
    second_moment: Flat
    steps: Float[Array | np.ndarray, " 1"]


class CompiledNetwork:
    """A network's structure and compiled functions. It holds no weights."""

    def __init__(self, settings: TtimSettings, top_words: int) -> None:
        self.settings, self.top_words = settings, top_words
        self.structure, self.template = nnx.split(Network(settings, top_words, rng=np.random.default_rng(0)))
        self.train_step, self.advance = jax.jit(self._train_step), jax.jit(self._advance)

    def initial_state(self, rng: np.random.Generator) -> TrainState:
        weights = np.asarray(_flatten(nnx.state(Network(self.settings, self.top_words, rng=rng))))
        zeros = np.zeros_like(weights)
        return TrainState(weights, weights, zeros, zeros, np.zeros(1, np.float32))

    def network(self, weights: Flat) -> Network:
        _, unravel = ravel_pytree(self.template)
        return nnx.merge(self.structure, unravel(jnp.asarray(weights)))

    def loss(self, weights: Flat, batch: Episodes, zeta1: Array, zeta2: Array) -> Float[Array, ""]:
        inputs, state = jax.tree.map(lambda values: jax.lax.collapse(values, -3), (batch.inputs, batch.state))
        outputs, _ = self.network(weights)(inputs, state, jax.lax.collapse(jnp.asarray(batch.is_carried), 1))
        score, _, forecast, strength = (values.reshape(batch.is_carried.shape) for values in outputs)
        if self.settings.objective == "paper":
            influence = printed_loss(score, strength, batch.targets, zeta1, zeta2)
        else:
            influence = log_utility_loss(score, batch.targets, zeta2)
        return influence + forecast_loss(forecast, batch.targets)

    def _train_step(
        self, state: TrainState, batch: Episodes, zeta1: Array, zeta2: Array, learning_rate: Array
    ) -> tuple[TrainState, Float[Array, ""]]:
        loss, gradient = jax.value_and_grad(self.loss)(state.weights, batch, zeta1, zeta2)
        optimiser = optax.adamw(learning_rate, b2=0.99, weight_decay=constants.WEIGHT_DECAY)
        _, *stateless = optimiser.init(state.weights)
        count = state.steps[0].astype(jnp.int32)
        adam = optax.ScaleByAdamState(count, state.first_moment, state.second_moment)
        updates, (adam, *_) = optimiser.update(gradient, (adam, *stateless), state.weights)
        weights, steps = optax.apply_updates(state.weights, updates), state.steps + 1
        rate = jnp.maximum(constants.AVERAGING_RATE, 3 / (steps + 2))
        averaged = state.averaged + rate * (weights - state.averaged)
        return TrainState(weights, averaged, adam.mu, adam.nu, steps), loss

    def _advance(self, weights: Flat, inputs: NetworkInputs, state: State) -> tuple[Outputs, State]:
        return self.network(weights)(inputs, state, jnp.ones((1, state.shape[1])))

    def apply(
        self, weights: Flat, frame: Frame, recurrent: Recurrent
    ) -> tuple[Float[np.ndarray, "2 cell"], Recurrent]:
        """The logits of the score and of the forecast, and the state of the cells that `frame` remembers."""
        before, source = padded(recurrent), padded(frame.source, -1)
        logits, after = np.zeros((2, len(frame))), [recurrent[:0]]
        for first, stop in blocks(len(frame), BLOCK_CELLS):
            rows = np.arange(first, first + BLOCK_CELLS)
            rows[rows >= len(frame)] = -1
            outputs, state = self.advance(weights, frame.inputs(rows), before[source[rows]].T)
            logits[:, first:stop] = np.concatenate([outputs.score, outputs.forecast])[:, : stop - first]
            after.append(np.asarray(state).T[: stop - first][frame.is_remembered[first:stop]])
        return logits, np.concatenate(after)


cached_network = cache(CompiledNetwork)


def compiled_network(settings: TtimSettings, top_words: int) -> CompiledNetwork:
    """Settings that differ only in numbers passed at run time share one compiled model."""
    numbers = {"zeta1": 0.0, "zeta2": 0.0, "readers": 0.0, "steps": 1, "learning_rate": 1.0}
    return cached_network(settings.model_copy(update=numbers), top_words)


def require_finite(*arrays: np.ndarray) -> None:
    if not all(np.isfinite(values).all() for values in arrays):
        raise DivergedError("TTIM's training diverged. Lower ttim.learning_rate.")


def train(
    network: CompiledNetwork,
    state: TrainState,
    frames: list[Frame],
    start: Recurrent,
    steps: int,
    settings: TtimSettings,
    rng: np.random.Generator,
) -> tuple[TrainState, list[float]]:
    """The state after `steps` steps, and the loss of each. `start` is the LSTM's state before the frames."""
    # Windows start from stored states. At first the later ones are blank; half-way they are computed.
    recurrent = [start, *(np.zeros((len(frame.memory.keys), start.shape[1]), np.float32) for frame in frames)]
    rounds = [steps // 2, steps - steps // 2] if len(frames) > settings.window else [steps]
    most_groups = max(POOL_GROUPS >> max(settings.layers - 2, 0), BATCH_GROUPS)
    losses: list[Array] = []
    for round_steps in filter(None, rounds):
        for t, frame in enumerate(frames if losses else ()):
            _, recurrent[t + 1] = network.apply(state.averaged, frame, recurrent[t])
        groups = min(most_groups, BATCH_GROUPS * round_steps)
        pool = sample_episodes(frames, recurrent, settings.window, groups, rng)
        for _ in range(round_steps):
            batch = pool.select(rng.choice(groups, BATCH_GROUPS, replace=False))
            state, loss = network.train_step(
                state, batch, settings.zeta1, settings.zeta2, settings.learning_rate
            )
            losses.append(loss)
    state, curve = jax.device_get(state), list(map(float, losses))
    require_finite(np.array(curve), *map(np.asarray, state))
    return state, curve
