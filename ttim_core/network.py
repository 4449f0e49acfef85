"""Attention, then the LSTM, then a head for the score and one for the forecast.

Each head is a sum of moving averages whose gates the LSTM sets. An untrained network therefore already
ranks like a moving average, and training only has to learn the correction.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from data_contracts.settings.ttim import TtimSettings
from ttim_core.attention import InfluenceAttention, zeros
from ttim_core.frames import FORECAST_PARTS, SCORE_PARTS, NetworkInputs
from ttim_core.lstm import MatrixLstm, State
from ttim_core.neighbourhood import node_features

# Where the gates start. The score: the reward's share, its three averages and its last value.
SCORE_GATES = np.array([0.8, 0.05, 0.05, 0.02, 0.08], np.float32)
# The forecast: this topic or all, by engagement, reward or posts, by the rate of the average; and last,
# the answers that the interval's own posts still have coming.
FORECAST_GATES = np.append(
    np.einsum("i,j,k->ijk", [0.65, 0.35], [0.4, 0.3, 0.3], [0.07, 0.15, 0.38, 0.4]), 0.65
)
# No gate moves further than this from where it starts, in natural logarithms.
GATE_RANGE = 4.0
# The next interval is mostly noise, which a free LSTM would learn by heart: it moves these gates slowly.
FORECAST_FREEDOM = 0.15
# At first, a newcomer's expected gain.
BACKGROUND = 0.02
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
        shift = GATE_RANGE * jnp.tanh((self.gates[...] @ output + self.bias[...]) / GATE_RANGE)
        return jnp.log((jnp.exp(shift) * parts).sum(axis=0) + TINY)


class Network(nnx.Module):
    def __init__(self, settings: TtimSettings, top_words: int, *, rng: np.random.Generator) -> None:
        features, hidden = node_features(top_words), settings.hidden
        self.pooling, self.is_recurrent = settings.pooling, settings.lstm
        self.is_printed = settings.objective == "paper"
        self.attention = InfluenceAttention(features, hidden, settings.layers, rng=rng)
        inputs = features + (hidden if settings.layers else 0) + SCORE_PARTS + FORECAST_PARTS
        self.lstm = MatrixLstm(inputs, hidden, rng=rng)
        self.pooled_scale, self.floor, self.slope = zeros(), zeros(), zeros()
        self.score, self.forecast = GatedSum(hidden, SCORE_PARTS), GatedSum(hidden, FORECAST_PARTS)

    @jax.default_matmul_precision("highest")
    def __call__(
        self, inputs: NetworkInputs, state: State, is_carried: Float[Array, "interval cell"]
    ) -> tuple[Outputs, State]:
        """Run the cells through consecutive intervals, which `inputs` holds one after another."""
        score_parts, forecast_parts = jnp.asarray(inputs.score_parts), jnp.asarray(inputs.forecast_parts)
        own, propagated = self.attention(inputs.tree)
        # Softmax attention averages volume away, so the LSTM also reads the cell's own counts.
        features = [own, score_parts / (score_parts.sum(axis=0) + TINY), forecast_parts]
        if inputs.tree.links:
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
            score = (
                2 * self.score(output, score_parts * SCORE_GATES[:, None]) + pooled * self.pooled_scale[...]
            )
        forecast = self.forecast(FORECAST_FREEDOM * output, forecast_parts * FORECAST_GATES[:, None])
        floor = np.log(BACKGROUND) + 4 * self.floor[...]
        calibrated = jnp.exp(2 * self.slope[...]) * jnp.logaddexp(forecast, floor)
        flat = (score, forecast, calibrated, jnp.square(propagated).sum(axis=0))
        return Outputs(*(values.reshape(is_carried.shape) for values in flat)), state
