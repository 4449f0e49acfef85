from functools import partial
from itertools import islice

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array

from sictr_core.ctr import Content, Precisions, em_steps, objective, solve_theta
from sictr_core.in_matrix import HiddenEntries, Method, at_random, factorisation, list_metrics
from sictr_core.least_squares import solve_topics, solve_users
from sictr_core.prediction import fold_in

USERS, TOPICS, FACTORS, WORDS = 40, 14, 4, 30
SETTINGS = [
    Precisions(0.01, 0.01, 0.01),
    Precisions(0.01, 0.01, 100.0),
    Precisions(1.0, 3.0, 100.0),
    Precisions(0.1, 1.0, 1.0),
]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def influence(rng):
    """With a user and a topic that have no entry, and a user who has more entries than there are factors."""
    dense = rng.random((USERS, TOPICS)) * (rng.random((USERS, TOPICS)) < 0.25)
    dense[1] = 0.5
    dense[0] = dense[:, 0] = 0
    return dense


@pytest.fixture
def content(rng):
    words = rng.poisson(0.4, (TOPICS, WORDS)).astype(float)
    return Content(words, rng.dirichlet(np.ones(FACTORS), TOPICS), rng.dirichlet(np.ones(WORDS), FACTORS))


def dense_solve(targets, others, b, penalty, prior):
    """Eq. 8 or 9 as printed, one row at a time."""
    rows = []
    for row, mean in zip(targets, prior, strict=True):
        weighted = others.T * np.where(row > 0, 1, b)
        rows.append(
            np.linalg.solve(weighted @ others + penalty * np.eye(len(mean)), weighted @ row + penalty * mean)
        )
    return np.array(rows)


@pytest.mark.parametrize("precisions", SETTINGS)
def test_the_updates_match_a_dense_solver(influence, content, precisions):
    b, lambda_u, lambda_v = precisions
    users = solve_users(csr_array(influence), content.theta, b, lambda_u)
    topics = solve_topics(csr_array(influence).tocsc(), users, content.theta, b, lambda_v)
    np.testing.assert_allclose(
        users, dense_solve(influence, content.theta, b, lambda_u, 0 * users), atol=1e-9
    )
    np.testing.assert_allclose(topics, dense_solve(influence.T, users, b, lambda_v, content.theta), atol=1e-9)


@pytest.mark.parametrize("precisions", SETTINGS)
def test_the_objective_is_eq_7_and_never_falls(influence, content, precisions):
    steps = list(islice(em_steps(csr_array(influence), content, precisions), 30))
    values = [objective(csr_array(influence), factors, precisions) for factors in steps]
    assert np.diff(values).min() > -1e-9
    assert values[-1] > values[0] + 1
    users, topics, (words, theta, beta) = steps[-1]
    errors = np.where(influence > 0, 1, precisions.b) * (influence - users @ topics.T) ** 2
    penalty = precisions.lambda_u * np.sum(users**2) + precisions.lambda_v * np.sum((topics - theta) ** 2)
    assert values[-1] == pytest.approx(
        np.sum(words * np.log(theta @ beta + 1e-30)) - (errors.sum() + penalty) / 2
    )
    np.testing.assert_allclose(np.concatenate([theta.sum(axis=1), beta.sum(axis=1)]), 1)


@pytest.mark.parametrize("lambda_v", [0.01, 1.0, 100.0])
def test_theta_matches_a_general_constrained_solver(rng, lambda_v):
    assigned, topic = rng.gamma(2, size=FACTORS), rng.normal(size=FACTORS)
    best = minimize(
        lambda theta: lambda_v * np.sum((topic - theta) ** 2) / 2 - assigned @ np.log(theta),
        np.full(FACTORS, 1 / FACTORS),
        bounds=[(1e-9, 1)] * FACTORS,
        constraints={"type": "eq", "fun": lambda theta: theta.sum() - 1},
        tol=1e-13,
    )
    np.testing.assert_allclose(solve_theta(assigned[None], topic[None], lambda_v)[0], best.x, atol=1e-5)


def test_theta_without_words_is_the_projection_onto_the_simplex():
    np.testing.assert_allclose(
        solve_theta(np.zeros((1, 3)), np.array([[0.9, 0.5, -0.4]]), 1.0), [[0.7, 0.3, 0]], atol=1e-9
    )


def test_eq_14_finds_the_planted_group_for_a_new_text(rng):
    groups, themes = np.arange(USERS) % FACTORS, np.arange(TOPICS) % FACTORS
    beta = (np.arange(WORDS) % FACTORS == np.arange(FACTORS)[:, None]) + 0.3 * rng.random((FACTORS, WORDS))
    beta /= beta.sum(axis=1, keepdims=True)
    start = Content(200 * beta[themes], np.full((TOPICS, FACTORS), 1 / FACTORS), beta)
    matrix = csr_array((groups[:, None] == themes) * 1.0)
    fitted = next(islice(em_steps(matrix, start, Precisions(0.01, 0.01, 100.0)), 20, None))
    scores = fitted.users @ fold_in(np.ones((1, 2)), fitted.content.beta[:, [2, 6]]).T
    assert set(groups[np.argsort(-scores[:, 0])[:10]]) == {2}


def test_list_metrics_skip_known_topics_and_share_ties():
    scores = np.array([[9, 5, 4, 1, 0], [0, 0, 0, 0, 0.0]])
    is_hidden = np.array([[0, 1, 0, 1, 0], [0, 1, 0, 0, 0]], bool)
    is_open = np.array([[0, 1, 1, 1, 1]] * 2, bool)
    expected = [[0.5, 0.5], [0.5, 0.25], [0.5, 0.5], [0.5, 1 / 3]]
    np.testing.assert_allclose(list_metrics(scores, is_hidden, is_open, 2), expected)


def test_hidden_entries_are_never_shown_and_planted_ones_are_found(rng):
    blocks = (np.arange(200)[:, None] % 5 == np.arange(30) % 5) * np.float32(0.9)
    hidden, theta = HiddenEntries(csr_array(blocks), 0.3, rng), np.eye(5)[np.arange(30) % 5]
    content = Content(100 * theta, 0.9 * theta + 0.02, 0.9 * np.eye(5) + 0.02)
    methods = partial(factorisation, content), at_random, lambda known, _: known.toarray()
    fitted, chance, copied = (
        hidden.cases(Method(method, SETTINGS[1:2], True))[0].mean() for method in methods
    )
    assert fitted > 0.95
    assert chance == copied == pytest.approx(3 / 25.6, rel=0.05)
