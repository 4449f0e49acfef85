"""The influence attention network, Eq. 1-3. Its weights are shared across topics."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from ttim_core.neighbourhood import LINK_FEATURES, Tree


def xavier(rng: np.random.Generator, inputs: int, outputs: int) -> nnx.Param:
    """Drawn by NumPy, since JAX would compile a kernel for each shape."""
    bound = np.sqrt(6 / (inputs + outputs))
    return nnx.Param(rng.uniform(-bound, bound, (inputs, outputs)).astype(np.float32))


def zeros(*shape: int) -> nnx.Param:
    return nnx.Param(np.zeros(shape, np.float32))


class InfluenceAttention(nnx.Module):
    def __init__(self, features: int, hidden: int, layers: int, *, rng: np.random.Generator) -> None:
        self.from_self = xavier(rng, features, hidden)
        self.from_neighbour = xavier(rng, features, hidden)
        self.from_link = xavier(rng, LINK_FEATURES, hidden)
        self.to_coefficient = xavier(rng, hidden, 1)
        self.layers = nnx.List([xavier(rng, hidden if p else features, hidden) for p in range(layers)])

    def coefficients(
        self,
        children: Float[Array, "node slot feature"],
        links: Float[Array, "node slot link"],
        is_tie: Float[Array, "node slot"],
    ) -> Float[Array, "node slot"]:
        """Eq. 1, e_ij = MLP(X_i, X_j, A_ij), and Eq. 2, its softmax over i's neighbours."""
        own = (children[:, 0] @ self.from_self[...])[:, None]
        hidden = jax.nn.leaky_relu(own + children @ self.from_neighbour[...] + links @ self.from_link[...])
        return jax.nn.softmax(jnp.where(is_tie, (hidden @ self.to_coefficient[...])[..., 0], -1e9))

    def __call__(self, tree: Tree) -> tuple[Float[Array, "cell feature"], Float[Array, "cell hidden"]]:
        """The cells' own features X, and F: Eq. 3, applied from the leaves inwards."""
        own = propagated = jnp.asarray(tree.leaves)
        for weights, links, is_tie in zip(self.layers, tree.links[::-1], tree.is_tie[::-1], strict=True):
            children = own.reshape(*is_tie.shape, -1)
            attention = self.coefficients(children, jnp.asarray(links), jnp.asarray(is_tie))
            messages = (propagated @ weights[...]).reshape(*is_tie.shape, -1)
            own, propagated = children[:, 0], jax.nn.relu((attention[..., None] * messages).sum(axis=1))
        return own, propagated
