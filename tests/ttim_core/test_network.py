"""The sparse kernels against dense twins that follow the paper line by line."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, softmax

from tests.ttim_core.planted import graph_of, neighbourhood_of, valued
from ttim_core.attention import InfluenceAttention, Tree
from ttim_core.graph import TYPES, order_by
from ttim_core.lstm import MatrixLstm
from ttim_core.neighbourhood import LINK_FEATURES, node_features, slots_by_hop, tree_width
from ttim_core.objective import Targets, log_utility_loss, printed_loss
from ttim_core.reward import printed_reach

USERS, TOPICS, WORDS = 7, 2, 3


@pytest.fixture
def graph():
    rng = np.random.default_rng(1)
    draws = rng.integers([USERS, USERS, 2, TOPICS], size=(16, 4)).tolist()
    acts = [(i, j, ("reply", "quote")[kind], topic) for i, j, kind, topic in draws if i != j]
    return graph_of(acts, rng.poisson(1, (USERS, TOPICS)))


def dense_adjacency(graph):
    counts, weights = np.zeros((USERS, USERS, TYPES)), np.zeros((USERS, USERS, TOPICS))
    counts[graph.influencer, graph.actor, graph.type] = graph.count
    np.add.at(weights, (graph.influencer, graph.actor), graph.weights)
    return counts, weights


@pytest.mark.parametrize("layers", [1, 2])
def test_attention_equals_its_dense_twin(graph, layers):
    ties = neighbourhood_of(graph, WORDS, neighbours := USERS << layers - 1)
    ties.set_reward(valued(graph).by_user)
    model = InfluenceAttention(node_features(WORDS), 4, layers, rng=np.random.default_rng(0))

    def tree(hops):
        flat = np.empty((USERS, tree_width(WORDS, neighbours, hops)), np.float32)
        ties.gather(np.arange(USERS), np.ones(USERS, np.int16), hops, flat)
        return Tree.from_flat(jnp.asarray(flat.T), slots_by_hop(neighbours, hops))

    counts, weights = dense_adjacency(graph)
    acts = counts.sum(axis=2)
    links = np.zeros((USERS, USERS, LINK_FEATURES))
    links[..., :TYPES], links[..., TYPES] = np.log1p(counts), np.log1p(acts.T)
    links[..., -2] = np.log1p(np.where(acts > 0, weights[..., 1], weights[..., 1].T))
    links[..., -1] = np.eye(USERS)
    x = features = np.asarray(tree(0).leaves[0].T)
    hidden = (
        (x @ model.from_self[...].T)[:, None]
        + x @ model.from_neighbour[...].T
        + links @ model.from_link[...].T
    )
    e = (np.maximum(hidden, 0.01 * hidden) @ model.to_coefficient[...].T)[..., 0]
    a = softmax(np.where(acts + acts.T + np.eye(USERS) > 0, e, -np.inf), axis=1)
    for layer in model.layers:
        features = np.maximum(a @ features @ layer[...].T, 0)

    own, propagated = model(tree(layers))
    assert features.any()
    np.testing.assert_allclose(own.T, x)
    np.testing.assert_allclose(propagated.T, features, atol=1e-5)


def test_a_hub_attends_to_its_strongest_ties():
    acts = [(0, actor, "reply", 0) for actor in (1, 2, 2, 3, 4, 4, 4)]
    graph = graph_of(acts, np.ones((5, 1)))
    ties = neighbourhood_of(graph, WORDS, neighbours=2)
    flat = np.empty((2, tree_width(WORDS, 2, 1)), np.float32)
    ties.gather(np.arange(2), np.zeros(2, np.int16), 1, flat)
    links = np.expm1(flat[:, : 3 * LINK_FEATURES].reshape(2, 3, -1)).round()
    assert links[..., 0].tolist() == [[0, 3, 2], [0, 0, 0]]
    assert links[..., TYPES].tolist() == [[0, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize("count", [0, 500])
def test_ordering_by_counting_equals_a_stable_sort(count):
    keys = np.random.default_rng(0).integers(-1, 9, (2, count))
    np.testing.assert_array_equal(order_by(*keys), np.lexsort(keys[::-1]))


def test_lstm_follows_equations_4_to_8():
    rng = np.random.default_rng(0)
    lstm = MatrixLstm(5, 3, rng=rng)
    lstm.bias[...] = rng.normal(size=(12, 1)).astype(np.float32)
    f, h, c = rng.normal(size=(4, 5)), rng.normal(size=(4, 3)), rng.normal(size=(4, 3))
    w_x, w_h, b = (
        np.split(np.asarray(w[...]).T, 4, -1) for w in (lstm.from_input, lstm.from_output, lstm.bias)
    )
    w_ci, w_cf = np.split(lstm.from_last_cell[...].T, 2, -1)
    i = expit(f @ w_x[0] + h @ w_h[0] + c @ w_ci + b[0])
    g = expit(f @ w_x[1] + h @ w_h[1] + c @ w_cf + b[1])
    cell = g * c + i * np.tanh(f @ w_x[3] + h @ w_h[3] + b[3])
    o = expit(f @ w_x[2] + h @ w_h[2] + cell @ lstm.from_cell[...].T + b[2])
    found = lstm(jnp.hstack([h, c]).T, lstm.drive(jnp.asarray(f).T)).T
    np.testing.assert_allclose(found, np.hstack([o * np.tanh(cell), cell]), atol=1e-5)


def test_printed_objective_is_equation_9(graph):
    type_weights = np.linspace(1, 2, TYPES)
    adjacency = dense_adjacency(graph)[0] @ type_weights
    reach = adjacency @ (1 + adjacency.sum(axis=1))
    np.testing.assert_allclose(printed_reach(graph, type_weights), reach, rtol=1e-6)

    logits, strength = np.random.default_rng(0).random((2, 2, 1, USERS))
    ones = np.ones_like(logits)

    def equation(logits):
        b = jax.nn.softmax(logits, axis=-1)
        gain = ((reach + 3 * strength) * b**2).sum() / 2
        return gain - 5 * ((b[1] - b[0]) ** 2).sum(), gain

    expected, gain = jax.grad(equation, has_aux=True)(logits)
    # However large the objective, its gradient has one size.
    for size in (1, 1e6):
        targets = Targets(ones, size * reach * ones, ones)
        found = jax.grad(printed_loss)(logits, strength, targets, 3 * size, 5 * size)
        np.testing.assert_allclose(-found * gain, expected, rtol=1e-3, atol=1e-5)


def test_log_utility_is_best_at_the_reward_until_smoothness_counts():
    reward = jnp.array([[[1.0, 2, 5]], [[4, 3, 1]]])
    targets = Targets(jnp.array([[[1.0, 3, 2]]] * 2), reward, reward)
    slope = jax.jit(jax.grad(log_utility_loss))
    np.testing.assert_allclose(slope(jnp.log(reward), targets, 0.0), 0, atol=1e-6)
    assert slope(jnp.log(reward), targets, 1.0)[1, 0, 0] > 0.01
