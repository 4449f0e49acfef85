"""CoupledGNN (Cao et al. 2020), which is supervised: it learns how far a cascade spreads from its adopters.

Here a cascade starts at one user of an interval's graph, and ends with all who engage with them in the next.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int
from scipy import sparse

from ttim_core.baselines.counts import in_degree, post_count
from ttim_core.graph import Graph, positions_in

LAYERS, FEATURES, GATE_WIDTH = 3, 4, 20
STEPS, BATCH, LEARNING_RATE = 300, 5, 0.01
# A training cascade is cut to this many of the nearest users, and of the edges among them.
NODES, EDGES = 256, 1024

Weights = dict[str, Array]


class PaddedGraph(NamedTuple):
    """Edges run from influencer to actor. Padding edges join the last node, which is padding too."""

    features: Float[np.ndarray, "node feature"]
    source: Int[np.ndarray, " edge"]
    target: Int[np.ndarray, " edge"]
    is_user: Float[np.ndarray, " node"]


def _describe(graph: Graph) -> tuple[Float[np.ndarray, "user feature"], sparse.csr_array]:
    adjacency = graph.ties() > 0
    counts = [in_degree(graph), adjacency.sum(axis=0), post_count(graph), graph.engagement().sum(axis=1)]
    return np.log1p(np.column_stack(counts)).astype(np.float32) / 3, adjacency


def _pad(values: np.ndarray, size: int, fill: int = 0) -> np.ndarray:
    widths = [(0, max(size - len(values), 0))] + [(0, 0)] * (values.ndim - 1)
    return np.pad(values[:size], widths, constant_values=fill)


def _pad_graph(features: np.ndarray, adjacency: sparse.csr_array, nodes: int, edges: int) -> PaddedGraph:
    source, target = (_pad(ends.astype(np.int32), edges, nodes - 1) for ends in adjacency.nonzero())
    return PaddedGraph(_pad(features, nodes), source, target, _pad(np.ones(len(features), np.float32), nodes))


def activation(weights: Weights, graph: PaddedGraph, adopted: Float[Array, " node"]) -> Float[Array, " node"]:
    """Each user's final state, which sums to the cascade's size. State and features feed each other."""
    nodes = len(adopted)
    features, source, target, is_user = map(jnp.asarray, graph)
    spontaneous = jnp.exp(features @ weights["spontaneous"] - 7)
    state = adopted + (1 - adopted) * spontaneous
    for layer in range(LAYERS):
        w = {name: values[layer] for name, values in weights.items()}
        features = features @ w["transform"]
        ends = jnp.concatenate([features[target], features[source]], axis=1)
        pressure = jax.ops.segment_sum(
            jax.nn.leaky_relu(ends @ w["beta"] + 0.1) * state[source], target, nodes
        )
        attention = jnp.exp(jnp.minimum(jax.nn.leaky_relu(ends @ w["gamma"]), 20))
        attention /= jax.ops.segment_sum(attention, target, nodes)[target]
        gate = jax.nn.elu(state[:, None] * w["gate_in"]) @ w["gate_out"]
        heard = jax.ops.segment_sum((attention * gate[source])[:, None] * features[source], target, nodes)
        features = jax.nn.elu(w["mix"][0] * features + w["mix"][1] * heard)
        state = jax.nn.elu(w["mix"][2] * state + w["mix"][3] * (pressure + spontaneous))
        state = adopted + (1 - adopted) * state
    return (adopted + (1 - adopted) * jnp.tanh(state)) * is_user


def _loss(
    weights: Weights, graph: PaddedGraph, joined: Float[Array, " node"], size: Float[Array, ""]
) -> Array:
    states = activation(weights, graph, jnp.zeros(NODES).at[0].set(1))
    chance = jnp.clip(states, 1e-4, 1 - 1e-4)
    cross_entropy = -(joined * jnp.log(chance) + (1 - joined) * jnp.log1p(-chance)) * graph.is_user
    return jnp.square(states.sum() / size - 1) + 0.5 * cross_entropy.sum() / graph.is_user.sum()


@jax.jit
def _optimise(weights: Weights, batches: tuple) -> Weights:
    optimiser = optax.chain(
        optax.clip_by_global_norm(1), optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, STEPS))
    )

    def step(carry: tuple, batch: tuple) -> tuple[tuple, None]:
        weights, state = carry
        gradient = jax.grad(lambda w: jax.vmap(_loss, (None, 0, 0, 0))(w, *batch).mean())(weights)
        updates, state = optimiser.update(gradient, state)
        return (optax.apply_updates(weights, updates), state), None

    return jax.lax.scan(step, (weights, optimiser.init(weights)), batches)[0][0]


def _cascades(now: Graph, then: Graph, count: int, rng: np.random.Generator) -> list[tuple]:
    (features, adjacency), (_, later) = _describe(now), _describe(then)
    audience = in_degree(now)
    cascades = []
    for starter in rng.choice(now.size, count, p=audience / audience.sum()):
        near = sparse.csgraph.breadth_first_order(adjacency, starter, return_predecessors=False)[: NODES - 1]
        row = positions_in(then.users, now.users[[starter]])[0]
        adopters = then.users[later.indices[later.indptr[row] : later.indptr[row + 1]] if row >= 0 else []]
        joined = np.isin(now.users[near], adopters) | (near == starter)
        graph = _pad_graph(features[near], adjacency[near][:, near], NODES, EDGES)
        cascades.append((graph, _pad(joined.astype(np.float32), NODES), np.float32(1 + len(adopters))))
    return cascades


def train(graphs: Sequence[Graph], seed: int) -> Weights | None:
    """None when no two consecutive graphs give a cascade to learn from."""
    rng = np.random.default_rng(seed)
    steps = [(now, then) for now, then in pairwise(graphs) if now.is_engagement.any()]
    if not steps:
        return None
    counts = rng.multinomial(STEPS * BATCH, np.full(len(steps), 1 / len(steps)))
    cascades = [
        each for step, count in zip(steps, counts, strict=True) for each in _cascades(*step, int(count), rng)
    ]
    order = rng.permutation(len(cascades)).reshape(STEPS, BATCH)
    shapes = {"beta": 2 * FEATURES, "gamma": 2 * FEATURES, "gate_in": GATE_WIDTH, "gate_out": GATE_WIDTH}
    weights = {name: np.abs(rng.normal(0, 0.05, (LAYERS, width))) for name, width in shapes.items()}
    weights["transform"] = np.tile(np.eye(FEATURES), (LAYERS, 1, 1))
    weights["mix"] = np.tile([1.0, 0.5, 1.0, 0.2], (LAYERS, 1))
    weights["spontaneous"] = np.zeros(FEATURES)
    weights = {name: values.astype(np.float32) for name, values in weights.items()}
    return _optimise(weights, jax.tree.map(lambda *parts: np.stack(parts)[order], *cascades))


@jax.jit
def _marginal_size(weights: Weights, graph: PaddedGraph) -> Float[Array, " node"]:
    return jax.grad(lambda adopted: activation(weights, graph, adopted).sum())(jnp.zeros(len(graph.is_user)))


def cascade_sizes(weights: Weights, graph: Graph) -> Float[np.ndarray, " user"]:
    """The others whom each user would reach as sole adopter, to first order: one pass for all users."""
    features, adjacency = _describe(graph)
    size = 4 ** int(np.ceil(np.log2(max(EDGES, graph.size + 1, adjacency.nnz)) / 2))
    sizes = np.asarray(_marginal_size(weights, _pad_graph(features, adjacency, size, size)))[: graph.size]
    return (sizes - sizes.min(initial=np.inf)) * (in_degree(graph) > 0)
