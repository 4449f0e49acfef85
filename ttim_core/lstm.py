"""The matrix-adaptive LSTM, Eq. 4-8. A user's M x P state is M rows here, one for each topic."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from ttim_core.attention import xavier, zeros

# H and C side by side.
State = Float[Array, "cell 2*hidden"]


class MatrixLstm(nnx.Module):
    """The columns of the weights are those of I, G, O and the new content, in that order."""

    def __init__(self, features: int, hidden: int, *, rng: np.random.Generator) -> None:
        self.from_input = xavier(rng, features, 4 * hidden)
        self.from_output = xavier(rng, hidden, 4 * hidden)
        self.from_last_cell = xavier(rng, hidden, 2 * hidden)
        self.from_cell = xavier(rng, hidden, hidden)
        self.bias = zeros(4 * hidden)

    def drive(self, features: Float[Array, "*cell feature"]) -> Float[Array, "*cell 4*hidden"]:
        """F_t W_x + b, which needs no state and so is computed for all intervals at once."""
        return features @ self.from_input[...] + self.bias[...]

    def __call__(self, state: State, drive: Float[Array, "cell 4*hidden"]) -> State:
        output, cell = jnp.split(state, 2, axis=-1)
        to_input, to_forget, to_output, content = jnp.split(
            drive + output @ self.from_output[...], 4, axis=-1
        )
        peep_input, peep_forget = jnp.split(cell @ self.from_last_cell[...], 2, axis=-1)
        input_gate = jax.nn.sigmoid(to_input + peep_input)  # Eq. 4
        forget_gate = jax.nn.sigmoid(to_forget + peep_forget)  # Eq. 5
        cell = forget_gate * cell + input_gate * jnp.tanh(content)  # Eq. 6
        output_gate = jax.nn.sigmoid(to_output + cell @ self.from_cell[...])  # Eq. 7
        return jnp.concatenate([output_gate * jnp.tanh(cell), cell], axis=-1)  # Eq. 8
