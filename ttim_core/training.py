"""The compiled parts: one step of Adam on a batch, and one interval for a block of cells."""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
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
        leaves = jax.tree.leaves(nnx.state(Network(self.settings, self.top_words, rng=rng)))
        weights = np.concatenate([np.ravel(leaf) for leaf in leaves])
        return TrainState(
            weights, weights, np.zeros_like(weights), np.zeros_like(weights), np.zeros(1, np.float32)
        )

    def network(self, weights: Flat) -> Network:
        leaves, tree = jax.tree.flatten(self.template)
        pieces = jnp.split(weights, np.cumsum([leaf.size for leaf in leaves])[:-1])
        shaped = [piece.reshape(leaf.shape) for piece, leaf in zip(pieces, leaves, strict=True)]
        return nnx.merge(self.structure, jax.tree.unflatten(tree, shaped))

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
        moments = optax.ScaleByAdamState(
            learner.steps[0].astype(jnp.int32), learner.first_moment, learner.second_moment
        )
        direction, moments = optax.scale_by_adam(b2=0.99).update(gradient, moments)
        weights = learner.weights - learning_rate * (direction + WEIGHT_DECAY * learner.weights)
        steps = learner.steps + 1
        rate = jnp.maximum(AVERAGING_RATE, 3 / (steps + 2))
        averaged = learner.averaged + rate * (weights - learner.averaged)
        return TrainState(weights, averaged, moments.mu, moments.nu, steps), loss

    def _advance(self, weights: Flat, inputs: Inputs, state: State) -> tuple[Outputs, State]:
        return self.network(weights)(inputs, state, jnp.ones((1, state.shape[1])))


_cached_network = cache(CompiledNetwork)


def compiled_network(settings: TtimSettings, top_words: int) -> CompiledNetwork:
    """Settings that differ only in numbers passed at run time share one compiled model."""
    numbers = {"zeta1": 0.0, "zeta2": 0.0, "readers": 0.0, "steps": 1, "learning_rate": 1.0}
    return _cached_network(settings.model_copy(update=numbers), top_words)
