"""The influence attention network, Eq. 1-3. Its weights are shared across topics."""

from functools import partial
from typing import NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float

from ttim_core.neighbourhood import LINK_FEATURES


class Tree(NamedTuple):
    """The receptive field of some cells, a level for each hop. Slot 0 of a node's children is itself.

    `links[l]` lead from level l to level l + 1, and are all 0 where there is no tie. Cells are the last axis
    of all that the network reads, because a CPU vectorises along it and the others are short.
    """

    leaves: Float[Array, "leaf feature cell"]
    links: tuple[Float[Array, "_node _slot link cell"], ...]

    @classmethod
    def from_flat(cls, flat: Float[Array, "input cell"], slots: list[int]) -> "Tree":
        """From what `Neighbourhood.gather` wrote."""
        links, nodes, cells = [], 1, flat.shape[1]
        for width in slots:
            level, flat = jnp.split(flat, [nodes * width * LINK_FEATURES])
            links.append(level.reshape(nodes, width, LINK_FEATURES, cells))
            nodes *= width
        return cls(flat.reshape(nodes, -1, cells), tuple(links))


@runtime_checkable
class Draws(Protocol):
    def uniform(self, low: float, high: float, shape: tuple[int, int], /) -> np.ndarray: ...


def xavier(rng: Draws, inputs: int, outputs: int) -> nnx.Param:
    """A matrix to multiply from the left. NumPy draws it, since JAX would compile a kernel for each shape."""
    bound = np.sqrt(6 / (inputs + outputs))
    return nnx.Param(rng.uniform(-bound, bound, (outputs, inputs)).astype(np.float32))


def zeros(*shape: int) -> nnx.Param:
    return nnx.Param(np.zeros(shape, np.float32))


class InfluenceAttention(nnx.Module):
    def __init__(self, features: int, hidden: int, layers: int, *, rng: Draws) -> None:
        self.from_self = xavier(rng, features, hidden)
        self.from_neighbour = xavier(rng, features, hidden)
        self.from_link = xavier(rng, LINK_FEATURES, hidden)
        self.to_coefficient = xavier(rng, hidden, 1)
        self.layers = nnx.List([xavier(rng, hidden if p else features, hidden) for p in range(layers)])

    def coefficients(
        self,
        children: Float[Array, "slot feature cell"],
        links: Float[Array, "slot link cell"],
        is_tie: Bool[Array, "slot cell"],
    ) -> Float[Array, "slot cell"]:
        """Eq. 1, e_ij = MLP(X_i, X_j, A_ij), and Eq. 2, its softmax over i's neighbours."""
        own = self.from_self[...] @ children[0]
        # Slot by slot, the operands stay in the CPU's cache.
        hidden = [
            jax.nn.leaky_relu(own + self.from_neighbour[...] @ child + self.from_link[...] @ link)
            for child, link in zip(children, links, strict=True)
        ]
        scores = jnp.concatenate([self.to_coefficient[...] @ each for each in hidden])
        return jax.nn.softmax(jnp.where(is_tie, scores, -1e9), axis=0)

    def layer(self, weights: Array, node: tuple[Array, Array, Array, Array]) -> Float[Array, "hidden cell"]:
        """Eq. 3 for one node of the tree."""
        children, messages, links, is_tie = node
        attention = self.coefficients(children, links, is_tie)
        return jax.nn.relu(
            sum(a * (weights @ message) for a, message in zip(attention, messages, strict=True))
        )

    # A GPU would otherwise multiply with ten-bit mantissas.
    @jax.default_matmul_precision("highest")
    def __call__(self, tree: Tree) -> tuple[Float[Array, "feature cell"], Float[Array, "hidden cell"]]:
        """The cells' own features X, and F: Eq. 3, applied from the leaves inwards."""
        own = propagated = tree.leaves
        for weights, links in zip(self.layers, tree.links[::-1], strict=True):
            is_tie = links.sum(axis=2) > 0
            children, messages = (
                each.reshape(*is_tie.shape[:2], *each.shape[1:]) for each in (own, propagated)
            )
            layer = partial(self.layer, jnp.asarray(weights[...]))
            own, propagated = children[:, 0], jax.lax.map(layer, (children, messages, links, is_tie))
        return own[0], propagated[0]
