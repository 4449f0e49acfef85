"""The paper's in-matrix test (§5.2.2, §5.4): hide a fifth of each topic's influential users, and find them.

Each user is offered the same number of topics, from those on which they are not known to be influential.
"""

from collections.abc import Callable, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csr_array

from data_contracts.threads import in_parallel
from sictr_core.ctr import Content, Precisions, alternate
from sictr_core.fit import fit_factors
from sictr_core.least_squares import solve_users

FOLDS = 5
CF_ROUNDS = 8
MOST_USERS = 10_000
METRICS = ("recall", "precision", "accuracy", "F-score")

Matrix = Float[np.ndarray, "user topic"]
Theta = Float[np.ndarray, "topic factor"]

# (λ_u, λ_v). Every method gets as many as its rivals; the first is the paper's.
CTR_PENALTIES = ((0.01, 0.01), (0.3, 100.0), (1.0, 1.0), (3.0, 1.0), (3.0, 3.0), (10.0, 3.0))
PLAIN_PENALTIES = tuple((value, value) for value in (0.01, 0.3, 1.0, 2.0, 3.0, 5.0))


def grid(penalties: Sequence[tuple[float, float]], *confidences: float) -> list[Precisions]:
    return [Precisions(b, *pair) for b, pair in product(confidences, penalties)]


class Method(NamedTuple):
    """`is_graded` methods see F itself, the others only who is influential."""

    predict: Callable[[csr_array, Precisions], Matrix]
    settings: Sequence[Precisions]
    is_graded: bool = False


def factorisation(content: Content, known: csr_array, precisions: Precisions) -> Matrix:
    """Eq. 13, uᵀv, with the factors fitted as they are for a prediction."""
    return content_based(fit_factors(known, content, precisions).topics, known, precisions)


def collaborative_filtering(start: Theta, known: csr_array, precisions: Precisions) -> Matrix:
    """Eq. 8 and 9 with θ = 0, from a random V."""
    users, topics = next(islice(alternate(known, start, 0 * start, precisions), CF_ROUNDS - 1, None))
    return users @ topics.T.astype(users.dtype)


def content_based(theta: Theta, known: csr_array, precisions: Precisions) -> Matrix:
    """V is θ, and only U is learned."""
    return solve_users(known, theta, precisions.b, precisions.lambda_u) @ theta.T


def at_random(known: csr_array, _: Precisions) -> Matrix:
    """Ties are counted by their expectation, so equal scores are an exact random baseline."""
    return np.zeros(known.shape, np.float32)


class HiddenEntries:
    def __init__(self, influence: csr_array, threshold: float, rng: np.random.Generator) -> None:
        users = np.flatnonzero((influence > threshold).sum(axis=1))
        self.graded = influence[np.sort(rng.permutation(users)[:MOST_USERS])].toarray()
        self.is_influential = self.graded > threshold
        self.length = max(1, influence.shape[1] // 10)
        self.folds = _deal(self.is_influential, rng)
        self.is_possible = bool((self.folds >= 0).any())

    def cases(self, method: Method) -> Float[np.ndarray, "metric case"]:
        """METRICS for each fold's users, under the setting that had the best recall on the other folds."""
        trials = in_parallel(lambda fold: self._try(method, self.folds == fold), range(FOLDS))
        recalls = np.array([[cases[0].sum() for cases in trial] for trial in trials])
        best = (recalls.sum(axis=0) - recalls).argmax(axis=1)
        return np.concatenate([trial[setting] for trial, setting in zip(trials, best, strict=True)], axis=1)

    def _try(self, method: Method, is_hidden: Bool[np.ndarray, "user topic"]) -> list[np.ndarray]:
        known = csr_array(
            (self.graded if method.is_graded else self.is_influential) * ~is_hidden, dtype=np.float32
        )
        tested = is_hidden.any(axis=1)
        is_open = (is_hidden | ~self.is_influential)[tested]
        return [
            list_metrics(method.predict(known, setting)[tested], is_hidden[tested], is_open, self.length)
            for setting in method.settings
        ]


def _deal(
    is_influential: Bool[np.ndarray, "user topic"], rng: np.random.Generator
) -> Int[np.ndarray, "user topic"]:
    """Each entry's fold, or -1. A topic with too few influential users for every fold is never hidden."""
    folds = np.full(is_influential.shape, -1, np.int8)
    for topic, column in enumerate(is_influential.T):
        if (size := int(column.sum())) >= FOLDS:
            folds[column, topic] = (rng.permutation(size) + topic) % FOLDS
    return folds


def list_metrics(
    scores: Matrix,
    is_hidden: Bool[np.ndarray, "user topic"],
    is_open: Bool[np.ndarray, "user topic"],
    length: int,
) -> Float[np.ndarray, "metric user"]:
    """METRICS of each user's `length` best open topics. Recall is Eq. 15."""
    scores = np.where(is_open, scores, -np.inf)
    cut = np.partition(scores, -length, axis=1)[:, [-length]]
    is_above, is_tied = scores > cut, is_open & (scores == cut)
    listed, hidden = np.minimum(is_open.sum(axis=1), length), is_hidden.sum(axis=1)
    chance = (listed - is_above.sum(axis=1)) / np.maximum(is_tied.sum(axis=1), 1)
    hits = (is_above & is_hidden).sum(axis=1) + chance * (is_tied & is_hidden).sum(axis=1)
    errors = listed + hidden - 2 * hits
    return np.array(
        [hits / hidden, hits / listed, 1 - errors / is_open.sum(axis=1), 2 * hits / (listed + hidden)]
    )
