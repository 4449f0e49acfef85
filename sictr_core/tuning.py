"""Chooses a store's blend and half-life on its own held-out topics and later threads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csc_array

from sictr_core.blend import FIRST_GUESS, PARTS, Blend
from sictr_core.prediction import LEADERS

DISCOUNTS = 1 / np.log2(np.arange(LEADERS) + 2)
# Only those who are high in some part can lead a blend of the parts.
CONTENDERS = 200
# A step moves this much of the weight to one part, and must gain this much NDCG.
STEPS, LEAST_GAIN, MOST_STEPS = (0.1, 0.3), 0.0005, 10
# The cases are few, so the first guess holds where they say little.
PULL, LAG_COST = 0.03, 1.5
# Evidence fades faster only if that gains this many standard errors.
SURETY = 2.0


class Cases(NamedTuple):
    """Texts with known outcomes: the contenders' parts under each half-life, and their gains over the ideal.

    Cases without time have one set of parts, which serves every half-life.
    """

    parts: Float[np.ndarray, "life part case contender"]
    gains: Float[np.ndarray, "case contender"]
    folds: Int[np.ndarray, " case"]

    @staticmethod
    def of(
        parts: Float[np.ndarray, "life part user query"],
        users: Int[np.ndarray, " user"],
        gains: csc_array,
        fold: int,
    ) -> "Cases":
        """`gains` is everyone by queries. A query without any is left out."""
        ideals = np.array([_ideal(column) for column in np.split(gains.data, gains.indptr[1:-1])])
        queries = np.flatnonzero(ideals)
        best = _contenders(parts[:: max(len(parts) // 2, 1)][..., queries])
        found = gains[:, queries].toarray()[users[best], np.arange(len(queries))[:, None]]
        spare = ((0, 0), (0, CONTENDERS - best.shape[1]))
        return Cases(
            np.pad(parts[:, :, best, queries[:, None]], ((0, 0), (0, 0), *spare)),
            np.pad(found / ideals[queries, None], spare),
            np.full(len(queries), fold),
        )

    @staticmethod
    def joined(groups: Sequence["Cases"]) -> "Cases":
        parts, gains, folds = zip(*groups, strict=True)
        return Cases(np.concatenate(parts, 2), np.concatenate(gains), np.concatenate(folds))

    def ndcg(self, weights: tuple[float, ...], life: int) -> Float[np.ndarray, " case"]:
        scores = Blend(weights).score(self.parts[min(life, len(self.parts) - 1)])
        top = np.argsort(-scores, axis=1)[:, :LEADERS]
        return np.take_along_axis(self.gains * (scores > 0), top, 1) @ DISCOUNTS


def _contenders(parts: Float[np.ndarray, "life part user query"]) -> Int[np.ndarray, "query contender"]:
    """By their highest score in any part, over that of the part's last leader."""
    by_query, leaders = np.ascontiguousarray(parts.swapaxes(2, 3)), min(LEADERS, parts.shape[2])
    last = np.partition(by_query, -leaders)[..., -leaders, None]
    return np.argsort(-(by_query / (last + 1e-6)).max(axis=(0, 1)), kind="stable")[:, :CONTENDERS]


def _ideal(gains: Float[np.ndarray, " gain"]) -> float:
    best = -np.sort(-gains)[:LEADERS]
    return float(best @ DISCOUNTS[: len(best)])


def alone(part: str) -> tuple[float, ...]:
    return Blend.of({part: 1.0}).weights


class Tuner:
    """Each test counts alike, and the last tells the half-lives apart. Tunings share what they try."""

    def __init__(self, tests: Sequence[Cases], half_lives: Sequence[float]) -> None:
        self.tests, self.half_lives = tests, half_lives
        self._tried: dict[tuple[tuple[float, ...], int], list[Float[np.ndarray, " _case"]]] = {}

    def results(self, weights: tuple[float, ...], life: int) -> list[Float[np.ndarray, " _case"]]:
        """Each test's NDCG@20, case by case."""
        if (weights, life) not in self._tried:
            self._tried[weights, life] = [test.ndcg(weights, life) for test in self.tests]
        return self._tried[weights, life]

    def tune(self, without_fold: int | None = None) -> Blend:
        """The mean of several climbs, each without one fold, since a single one follows chance."""
        used = [test.folds != without_fold for test in self.tests]
        if not any(cases.any() and test.parts.any() for cases, test in zip(used, self.tests, strict=True)):
            return FIRST_GUESS._replace(recency_days=self.half_lives[0])
        singles = [
            alone(part) for at, part in enumerate(PARTS) if any(t.parts[0, at].any() for t in self.tests)
        ]
        life = self._half_life(singles, used[-1])
        folds = {
            int(fold) for test, cases in zip(self.tests, used, strict=True) for fold in test.folds[cases]
        }
        climbs = [
            self._climb(
                singles, life, [cases & (t.folds != fold) for t, cases in zip(self.tests, used, strict=True)]
            )
            for fold in (sorted(folds) if len(folds) > 1 else [-1])
        ]
        weights = tuple(np.mean(climbs, axis=0).round(3).tolist())
        return Blend(weights, self.half_lives[self._half_life([weights], used[-1])])

    def _half_life(self, candidates: Sequence[tuple[float, ...]], used: Bool[np.ndarray, " case"]) -> int:
        if len(self.tests[-1].parts) == 1 or not used.any():
            return 0
        by_life = [
            max((self.results(weights, life)[-1][used] for weights in candidates), key=np.sum)
            for life in range(len(self.half_lives))
        ]
        best = int(np.argmax(np.sum(by_life, axis=1)))
        lead = by_life[best] - by_life[0]
        return best if lead.mean() > SURETY * lead.std() / np.sqrt(len(lead)) else 0

    def _climb(
        self, singles: Sequence[tuple[float, ...]], life: int, used: Sequence[Bool[np.ndarray, " _case"]]
    ) -> tuple[float, ...]:
        """From the first guess, or from the best single part if that is better."""

        def means(weights: tuple[float, ...]) -> Float[np.ndarray, " test"]:
            pairs = zip(self.results(weights, life), used, strict=True)
            return np.array([ndcg[cases].mean() for ndcg, cases in pairs if cases.any()])

        simple = np.max(list(map(means, singles)), axis=0)

        def worth(weights: tuple[float, ...]) -> float:
            """Falling behind a single part costs more than leading it gains."""
            found, departure = means(weights), np.subtract(weights, FIRST_GUESS.weights)
            return float(
                np.sum(found - LAG_COST * np.maximum(simple - found, 0)) - PULL * departure @ departure
            )

        weights = max([FIRST_GUESS.weights, *singles], key=worth)
        for _ in range(MOST_STEPS):
            moves = (
                tuple(((1 - step) * np.array(weights) + step * np.array(single)).round(3).tolist())
                for single in singles
                for step in STEPS
            )
            best = max(moves, key=worth)
            if worth(best) < worth(weights) + LEAST_GAIN:
                break
            weights = best
        return weights
