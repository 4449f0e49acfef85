"""The matrix-adaptive LSTM, Eq. 4-8. A user's M x P state is M cells here, one for each topic."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from ttim_core.attention import Draws, xavier, zeros

# H and C stacked.
State = Float[Array, "state cell"]


class MatrixLstm(nnx.Module):
    """The rows of the weights are those of I, G, O and the new content, in that order."""

    def __init__(self, features: int, hidden: int, *, rng: Draws) -> None:
        self.from_input = xavier(rng, features, 4 * hidden)
        self.from_output = xavier(rng, hidden, 4 * hidden)
        self.from_last_cell = xavier(rng, hidden, 2 * hidden)
        self.from_cell = xavier(rng, hidden, hidden)
        self.bias = zeros(4 * hidden, 1)

    def drive(self, *features: Float[Array, "_feature cell"]) -> Float[Array, "gate cell"]:
        """F_t W_x + b, which needs no state and so is computed for all intervals at once.

        F_t comes in pieces, so that no gradient is computed for those that are plain data.
        """
        blocks = jnp.split(self.from_input[...], np.cumsum([len(piece) for piece in features])[:-1], axis=1)
        return sum((block @ piece for block, piece in zip(blocks, features, strict=True)), self.bias[...])

    def __call__(self, state: State, drive: Float[Array, "gate cell"]) -> State:
        output, cell = jnp.split(state, 2)
        to_input, to_forget, to_output, content = jnp.split(drive + self.from_output[...] @ output, 4)
        peep_input, peep_forget = jnp.split(self.from_last_cell[...] @ cell, 2)
        input_gate = jax.nn.sigmoid(to_input + peep_input)  # Eq. 4
        forget_gate = jax.nn.sigmoid(to_forget + peep_forget)  # Eq. 5
        cell = forget_gate * cell + input_gate * jnp.tanh(content)  # Eq. 6
        output_gate = jax.nn.sigmoid(to_output + self.from_cell[...] @ cell)  # Eq. 7
        return jnp.concatenate([output_gate * jnp.tanh(cell), cell])  # Eq. 8
