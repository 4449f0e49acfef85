"""What training minimises, estimated on samples of one topic's users over a window (Eq. 9 and 10)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, ScalarLike

Sampled = Float[Array | np.ndarray, "interval group cell"]


class Targets(NamedTuple):
    """`sample_weight` is how many cells a sampled one represents, and is 0 where the cell is absent.

    `later` is the next interval's log(1 + engagement), or 0 if there is none.
    """

    sample_weight: Sampled
    reward: Sampled
    later: Sampled


def _log_shares(logits: Sampled, weights: Sampled) -> Sampled:
    """log B: the softmax over all of a topic's users, which the weighted sample stands for."""
    return logits - jax.nn.logsumexp(logits + jnp.log(weights + 1e-30), axis=-1, keepdims=True)


def _cross_entropy(logits: Sampled, target: Sampled, weights: Sampled) -> Float[Array, ""]:
    """-Σ w log B for a target normalised within each group, less its least possible value."""
    mass = weights * target
    total = mass.sum(axis=-1, keepdims=True) + 1e-12
    log_ratio = jnp.log(target / total + 1e-30) - _log_shares(logits, weights)
    return (mass / total * log_ratio).sum(axis=-1).mean()


def _change(values: Sampled, sample_weight: Sampled) -> Float[Array, ""]:
    """Σ_t ‖v_t - v_(t-1)‖², averaged over the window, where both intervals have the topic."""
    is_held = jnp.any(sample_weight > 0, axis=-1)
    squares = jnp.maximum(sample_weight[1:], sample_weight[:-1]) * jnp.square(values[1:] - values[:-1])
    return (squares.sum(axis=-1) * is_held[1:] * is_held[:-1]).mean()


def _share_power(logits: Sampled, sample_weight: Sampled, power: float) -> Sampled:
    return jnp.exp(power * jnp.where(sample_weight > 0, _log_shares(logits, sample_weight), -jnp.inf))


def log_utility_loss(logits: Sampled, targets: Targets, zeta2: ScalarLike) -> Float[Array, ""]:
    """The default: -Σ w log B + ζ₂ Σ ‖√B_t - √B_(t-1)‖². With ζ₂ = 0 its optimum is B ∝ w."""
    change = _change(_share_power(logits, targets.sample_weight, 0.5), targets.sample_weight)
    return _cross_entropy(logits, targets.reward, targets.sample_weight) + zeta2 * change


def printed_loss(
    logits: Sampled, strength: Sampled, targets: Targets, zeta1: ScalarLike, zeta2: ScalarLike
) -> Float[Array, ""]:
    """Its gradient is that of Eq. 9 as printed, negated, over the size of the gain.

    The gain grows by orders of magnitude as B gathers on a few users. Unscaled, one large gradient stops Adam
    for the rest of the fit, wherever that step left B. ‖F‖² carries no gradient, or there would be no bound.
    """
    shares = _share_power(logits, targets.sample_weight, 1.0)
    reward = targets.reward + zeta1 * jax.lax.stop_gradient(strength)
    gain = (targets.sample_weight * reward * jnp.square(shares)).sum(axis=-1).mean() + 1e-12
    return zeta2 * _change(shares, targets.sample_weight) / jax.lax.stop_gradient(gain) - jnp.log(gain)


def forecast_loss(logits: Sampled, targets: Targets) -> Float[Array, ""]:
    """Least where the forecast is proportional to the expected log(1 + engagement).

    A forecast is read from the top, so each cell counts in proportion to its own forecast.
    """
    emphasis = jax.lax.stop_gradient(jnp.exp(logits - logits.max(axis=-1, keepdims=True)))
    return _cross_entropy(logits, targets.later, targets.sample_weight * emphasis)
