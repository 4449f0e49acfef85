"""The layer that values single posts, and how it learns from one interval at a time.

    E[outcome] ∝ exp(slopes · features) × Σ_k exp(rate_k) × part_k

Outcomes are negative binomial, on a scale of their own in each interval. A Gaussian belief about the
weights carries all earlier evidence (the Laplace approximation), so no past post need be kept.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Real

from ttim_core import constants

NEWTON_STEPS, TOLERANCE = 8, 0.03
# Larger intervals are thinned to this many posts.
MOST_POSTS = 30_000

Weights = Float[np.ndarray, " weight"]


class Design(NamedTuple):
    """What the layer reads. Every post has some part above 0."""

    features: Float[np.ndarray, "feature post"]
    parts: Float[np.ndarray, "part post"]

    def terms(self, weights: Weights) -> Float[np.ndarray, "part post"]:
        """What each part adds to each post."""
        slopes, rates = np.split(weights.astype(np.float32), [len(self.features)])
        logs = slopes @ self.features
        return np.exp(logs - logs.max(initial=-np.inf)) * (np.exp(rates)[:, None] * self.parts)


class Belief(NamedTuple):
    """The likeliest weights, slopes first, and the inverse of their covariance."""

    weights: Weights
    precision: Float[np.ndarray, "weight weight"]

    @classmethod
    def around(cls, weights: Weights) -> "Belief":
        return cls(weights, constants.WEIGHT_PRIOR * np.eye(len(weights)))


def slope_and_curvature(
    weights: Weights, design: Design, outcomes: Real[np.ndarray, " post"]
) -> tuple[Weights, Float[np.ndarray, "weight weight"]]:
    """The log-likelihood's gradient and expected curvature, with the outcomes' scale fitted and left out."""
    terms = design.terms(weights).astype(np.float64) + 1e-30
    means = terms.sum(axis=0)
    jacobian = np.concatenate([design.features, terms / means])
    means *= outcomes.sum() / means.sum()
    for _ in range(3):
        means *= (outcomes / (1 + means)).sum() / (means / (1 + means)).sum()
    information = means / (1 + means)
    jacobian -= (jacobian @ information / information.sum())[:, None]
    return jacobian @ ((outcomes - means) / (1 + means)), (jacobian * information) @ jacobian.T


def learn(
    belief: Belief, design: Design, outcomes: Real[np.ndarray, " post"], is_known: Bool[np.ndarray, " post"]
) -> Belief:
    """The belief after seeing the `outcomes` of the posts for which they are known."""
    rows = np.flatnonzero(is_known)
    rows = rows[:: len(rows) // MOST_POSTS + 1]
    design, outcomes = Design(design.features[:, rows], design.parts[:, rows]), outcomes[rows]
    if not outcomes.any():
        return belief
    weights = belief.weights
    for _ in range(NEWTON_STEPS):
        gradient, curvature = slope_and_curvature(weights, design, outcomes)
        precision = belief.precision + curvature
        step = np.linalg.solve(precision, gradient - belief.precision @ (weights - belief.weights))
        # One viral post must not throw the weights far.
        weights = weights + step / max(1, np.abs(step).max())
        if np.abs(step).max() < TOLERANCE:
            break
    return Belief(weights, precision)
