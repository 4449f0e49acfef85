"""Collaborative topic regression: the objective of Eq. 7, and the EM that climbs it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.sparse import csr_array

from sictr_core.least_squares import solve_topics, solve_users
from sictr_core.prediction import TINY


class Precisions(NamedTuple):
    """The paper's b, λ_u and λ_v, with a = 1."""

    b: float
    lambda_u: float
    lambda_v: float


class Content(NamedTuple):
    """The second round of topic modelling: the fine topics' texts, and θ and β for them."""

    words: Float[np.ndarray, "topic word"]
    theta: Float[np.ndarray, "topic factor"]
    beta: Float[np.ndarray, "factor word"]


class Factors(NamedTuple):
    users: Float[np.ndarray, "user factor"]
    topics: Float[np.ndarray, "topic factor"]
    content: Content


def squared_error(
    influence: csr_array,
    users: Float[np.ndarray, "user factor"],
    topics: Float[np.ndarray, "topic factor"],
    b: float,
) -> float:
    """Σ c_it (F_it − u_iᵀ v_t)², without forming U Vᵀ."""
    users, entries = users.astype(np.float64), influence.tocoo()
    fitted = np.einsum("ef,ef->e", users[entries.row], topics[entries.col])
    everywhere = np.sum((users.T @ users) * (topics.T @ topics))
    return float(b * (everywhere - fitted @ fitted) + np.sum((entries.data - fitted) ** 2))


def objective(influence: csr_array, factors: Factors, precisions: Precisions) -> float:
    """Eq. 7, with the λ_v term as a penalty: the printed sign is a slip."""
    users, topics, (words, theta, beta) = factors
    penalty = precisions.lambda_u * np.sum(users**2) + precisions.lambda_v * np.sum((topics - theta) ** 2)
    likelihood = np.sum(words * np.log(theta @ beta + TINY))
    return float(likelihood - (penalty + squared_error(influence, users, topics, precisions.b)) / 2)


def solve_theta(
    assigned: Float[np.ndarray, "topic factor"], topics: Float[np.ndarray, "topic factor"], lambda_v: float
) -> Float[np.ndarray, "topic factor"]:
    """The exact maximum of Eq. 10 on the simplex: Σ_k γ_k log θ_k − λ_v ‖v − θ‖² / 2, γ = Σ_n φ_n.

    Given the multiplier of Σθ = 1, each θ_k is the root of a quadratic; bisection finds the multiplier.
    """
    low = (assigned + lambda_v * (topics - 1)).max(axis=1, keepdims=True)
    high = assigned.sum(axis=1, keepdims=True) + lambda_v * topics.max(axis=1, keepdims=True)
    for _ in range(48):
        middle = (low + high) / 2
        slope = lambda_v * topics - middle
        spread = np.sqrt(slope**2 + 4 * lambda_v * assigned) + np.abs(slope)
        theta = np.where(slope < 0, 2 * assigned / (spread + TINY), spread / (2 * lambda_v))
        is_over = theta.sum(axis=1, keepdims=True) > 1
        low, high = np.where(is_over, middle, low), np.where(is_over, high, middle)
    return theta / theta.sum(axis=1, keepdims=True)


def update_content(content: Content, topics: Float[np.ndarray, "topic factor"], lambda_v: float) -> Content:
    """One E step, φ_tnk ∝ θ_tk β_kw, then θ by Eq. 10 and β by Eq. 11."""
    words, theta, beta = content
    assigned, beta = _assign(words, theta, beta)
    return Content(words, solve_theta(assigned, topics, lambda_v), beta)


def _assign(
    words: Float[np.ndarray, "topic word"],
    theta: Float[np.ndarray, "topic factor"],
    beta: Float[np.ndarray, "factor word"],
) -> tuple[Float[np.ndarray, "topic factor"], Float[np.ndarray, "factor word"]]:
    """Each topic's words by factor, and the β that follows."""
    ratios = theta @ beta
    ratios += TINY
    np.divide(words, ratios, out=ratios)
    emitted = beta * (theta.T @ ratios) + TINY
    return theta * (ratios @ beta.T), emitted / emitted.sum(axis=1, keepdims=True)


def settled(content: Content, rounds: int) -> Content:
    """θ and β after rounds of the EM on the texts alone, which far outweigh V in Eq. 10."""
    words, theta, beta = (values.astype(np.float32) for values in content)
    for _ in range(rounds):
        # The floors keep products from becoming subnormal, which is slow.
        assigned, beta = _assign(words, theta + 1e-12, beta + 1e-15)
        theta = assigned / (assigned.sum(axis=1, keepdims=True) + TINY)
    return Content(content.words, theta.astype(np.float64), beta)


def alternate(
    influence: csr_array,
    topics: Float[np.ndarray, "topic factor"],
    theta: Float[np.ndarray, "topic factor"],
    precisions: Precisions,
) -> Iterator[tuple[Float[np.ndarray, "user factor"], Float[np.ndarray, "topic factor"]]]:
    """U and V after each round of Eq. 8 and 9 with θ fixed, without end. V starts at `topics`."""
    by_topic = influence.tocsc()
    while True:
        users = solve_users(influence, topics, precisions.b, precisions.lambda_u)
        topics = solve_topics(by_topic, users, theta, precisions.b, precisions.lambda_v)
        yield users, topics


def em_steps(influence: csr_array, content: Content, precisions: Precisions) -> Iterator[Factors]:
    """The factors after each round of Eq. 8 to 11, without end. V starts at θ."""
    topics = content.theta
    while True:
        users, topics = next(alternate(influence, topics, content.theta, precisions))
        content = update_content(content, topics, precisions.lambda_v)
        yield Factors(users, topics, content)
