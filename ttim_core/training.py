"""The compiled parts: one step of Adam on a batch, and one interval for a block of cells."""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from data_contracts.settings.ttim import TtimSettings
from ttim_core.episodes import Episodes
from ttim_core.frames import Inputs
from ttim_core.lstm import State
from ttim_core.network import Network, Outputs
from ttim_core.objective import forecast_loss, log_utility_loss, printed_loss

WEIGHT_DECAY = 0.05
# Scores come from a moving average of the weights, which evens out the noise of sampling.
AVERAGING_RATE = 0.01

Flat = Float[Array | np.ndarray, " weight"]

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

    def new_learner(self, rng: np.random.Generator) -> TrainState:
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
        self, learner: TrainState, batch: Episodes, zeta1: Array, zeta2: Array, learning_rate: Array
    ) -> tuple[TrainState, Float[Array, ""]]:
        loss, gradient = jax.value_and_grad(self.loss)(learner.weights, batch, zeta1, zeta2)
        optimiser = optax.adamw(learning_rate, b2=0.99, weight_decay=WEIGHT_DECAY)
        _, *stateless = optimiser.init(learner.weights)
        count = learner.steps[0].astype(jnp.int32)
        adam = optax.ScaleByAdamState(count, learner.first_moment, learner.second_moment)
        updates, (adam, *_) = optimiser.update(gradient, (adam, *stateless), learner.weights)
        weights, steps = optax.apply_updates(learner.weights, updates), learner.steps + 1
        rate = jnp.maximum(AVERAGING_RATE, 3 / (steps + 2))
        averaged = learner.averaged + rate * (weights - learner.averaged)
        return TrainState(weights, averaged, adam.mu, adam.nu, steps), loss

    def _advance(self, weights: Flat, inputs: Inputs, state: State) -> tuple[Outputs, State]:
        return self.network(weights)(inputs, state, jnp.ones((1, state.shape[1])))


_cached_network = cache(CompiledNetwork)


def compiled_network(settings: TtimSettings, top_words: int) -> CompiledNetwork:
    """Settings that differ only in numbers passed at run time share one compiled model."""
    numbers = {"zeta1": 0.0, "zeta2": 0.0, "readers": 0.0, "steps": 1, "learning_rate": 1.0}
    return _cached_network(settings.model_copy(update=numbers), top_words)
