"""Attention, then the LSTM, then a head for the score and one for the forecast.

The score's head corrects each cell's reward by a bounded factor. The forecast's is a sum of moving averages
whose gates the LSTM sets. So training only has to learn corrections.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from data_contracts.settings.ttim import TtimSettings
from ttim_core import constants
from ttim_core.attention import Draws, InfluenceAttention, Tree, zeros
from ttim_core.frames import COUNT_TRACES, FORECAST_PARTS, SCORE_PARTS
from ttim_core.lstm import MatrixLstm, State
from ttim_core.neighbourhood import node_features, slots_by_hop

TINY = 1e-12


class Outputs(NamedTuple):
    """`score` and `forecast` are logits of a softmax over a topic's users. `strength` is Eq. 9's ‖F‖².

    `calibrated` has the forecast's order, with a learned floor and slope that the gates need not imitate.
    """

    score: Float[Array, "interval cell"]
    forecast: Float[Array, "interval cell"]
    calibrated: Float[Array, "interval cell"]
    strength: Float[Array, "interval cell"]


class GatedSum(nnx.Module):
    def __init__(self, hidden: int, parts: int) -> None:
        self.gates, self.bias = zeros(parts, hidden), zeros(parts, 1)

    def __call__(self, output: Float[Array, "hidden cell"], parts: Float[Array, "part cell"]) -> Array:
        """The logarithm of the sum."""
        shift = self.gates[...] @ output + self.bias[...]
        return jnp.log((jnp.exp(shift) * parts).sum(axis=0) + TINY)


class Network(nnx.Module):
    def __init__(self, settings: TtimSettings, top_words: int, *, rng: Draws) -> None:
        features, hidden = node_features(top_words), settings.hidden
        self.pooling, self.is_recurrent = settings.pooling, settings.lstm
        self.slots = tuple(slots_by_hop(settings.neighbours, settings.layers))
        self.is_printed = settings.objective == "paper"
        self.attention = InfluenceAttention(features, hidden, settings.layers, rng=rng)
        inputs = features + (hidden if settings.layers else 0) + SCORE_PARTS + FORECAST_PARTS
        self.lstm = MatrixLstm(inputs, hidden, rng=rng)
        self.pooled_scale, self.floor, self.slope = zeros(), zeros(), zeros()
        self.correction, self.forecast = zeros(1, hidden + COUNT_TRACES), GatedSum(hidden, FORECAST_PARTS)

    @jax.default_matmul_precision("highest")
    def __call__(
        self, inputs: Float[Array, "input row"], state: State, is_carried: Float[Array, "interval cell"]
    ) -> tuple[Outputs, State]:
        """Run the cells through consecutive intervals, which `inputs` holds one after another."""
        score_parts, forecast_parts, tree = jnp.split(inputs, [SCORE_PARTS, SCORE_PARTS + FORECAST_PARTS])
        own, propagated = self.attention(Tree.from_flat(tree, list(self.slots)))
        # Softmax attention averages volume away, so the LSTM also reads the cell's own counts.
        features = [own, score_parts / (score_parts.sum(axis=0) + TINY), forecast_parts]
        if self.slots:
            features.append(propagated)
        drives = self.lstm.drive(*features).reshape(-1, *is_carried.shape).swapaxes(0, 1)

        def advance(state: State, step: tuple[Array, Array]) -> tuple[State, Array]:
            drive, carried = step
            state = self.lstm(state * carried * self.is_recurrent, drive)
            return state, jnp.split(state, 2)[0]

        state, output = jax.lax.scan(advance, state, (drives, is_carried))
        output = output.swapaxes(0, 1).reshape(-1, is_carried.size)
        pooled = getattr(jnp, self.pooling)(output, axis=0)
        if self.is_printed:
            score = pooled * jnp.exp(1 + self.pooled_scale[...])
        else:
            (shift,) = self.correction[...] @ jnp.concatenate([output, forecast_parts[:COUNT_TRACES]])
            score = 2 * jnp.log(score_parts[0] + TINY) + jnp.tanh(shift + pooled * self.pooled_scale[...])
        gated = forecast_parts * constants.FORECAST_GATES[:, None]
        forecast = self.forecast(constants.FORECAST_FREEDOM * output, gated)
        calibrated = jnp.exp(2 * self.slope[...]) * jnp.logaddexp(forecast, 4 * self.floor[...])
        flat = (score, forecast, calibrated, jnp.square(propagated).sum(axis=0))
        return Outputs(*(values.reshape(is_carried.shape) for values in flat)), state
