"""The network's compiled programs. They take and give plain arrays, so they can be kept without Flax."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from data_contracts.settings.ttim import TtimSettings
from ttim_core import constants
from ttim_core.network import Network
from ttim_core.objective import Targets, forecast_loss, log_utility_loss, printed_loss
from ttim_core.training import Programs, structure_of

Flat = Float[Array, " weight"]


class _Ends:
    """Stands in for a generator, to find the range that each weight is drawn from."""

    def uniform(self, _low: float, high: float, shape: tuple[int, int]) -> np.ndarray:
        return np.full(shape, high)


class _Model:
    def __init__(self, settings: TtimSettings, top_words: int) -> None:
        self.is_printed = settings.objective == "paper"
        self.structure, self.ends = nnx.split(Network(settings, top_words, rng=_Ends()))

    def bounds(self) -> Flat:
        return ravel_pytree(self.ends)[0]

    def network(self, weights: Flat) -> Network:
        return nnx.merge(self.structure, ravel_pytree(self.ends)[1](weights))

    def loss(
        self, weights: Flat, inputs: Array, facts: Array, state: Array, zetas: Array
    ) -> Float[Array, ""]:
        sample_weight, reward, later, is_carried = facts.transpose(3, 1, 0, 2)
        inputs, targets = (
            jax.lax.collapse(inputs.transpose(3, 1, 0, 2), 1),
            Targets(sample_weight, reward, later),
        )
        outputs, _ = self.network(weights)(
            inputs, jax.lax.collapse(state, 0, 2).T, jax.lax.collapse(is_carried, 1)
        )
        score, _, forecast, strength = (values.reshape(is_carried.shape) for values in outputs)
        if self.is_printed:
            influence = printed_loss(score, strength, targets, *zetas)
        else:
            influence = log_utility_loss(score, targets, zetas[1])
        return influence + forecast_loss(forecast, targets)

    def train_step(
        self, carried: tuple[Array, ...], batch: tuple[Array, ...], numbers: Float[Array, " 3"]
    ) -> tuple[tuple[Array, ...], Float[Array, ""]]:
        weights, averaged, first_moment, second_moment, steps = carried
        inputs, facts, state = batch
        loss, gradient = jax.value_and_grad(self.loss)(weights, inputs, facts, state, numbers[:2])
        adam = optax.ScaleByAdamState(steps[0].astype(jnp.int32), first_moment, second_moment)
        update, adam = optax.scale_by_adam(b2=0.99).update(gradient, adam)
        weights, steps = weights - numbers[2] * (update + constants.WEIGHT_DECAY * weights), steps + 1
        averaged += jnp.maximum(constants.AVERAGING_RATE, 3 / (steps + 2)) * (weights - averaged)
        return (weights, averaged, adam.mu, adam.nu, steps), loss

    def advance(
        self, weights: Flat, inputs: Float[Array, "cell input"], state: Float[Array, "cell state"]
    ) -> tuple[Float[Array, "2 cell"], Float[Array, "cell state"]]:
        # Without the barrier, XLA would read each input across the rows, several times over.
        inputs = jax.lax.optimization_barrier(inputs.T)
        outputs, after = self.network(weights)(inputs, state.T, jnp.ones((1, len(state))))
        return jnp.concatenate([outputs.score, outputs.forecast]), after.T


def build_programs(structure: TtimSettings, top_words: int) -> Programs:
    model = _Model(structure, top_words)
    return Programs(top_words, jax.jit(model.bounds), jax.jit(model.train_step), jax.jit(model.advance))


cached_programs = cache(build_programs)


def programs_for(settings: TtimSettings, top_words: int) -> Programs:
    return cached_programs(structure_of(settings), top_words)
