"""Chooses a store's blend and half-life on its own tests."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csc_array

from sictr_core.blend import (
    FIRST_GUESS,
    PARTS,
    POPULAR_PARTS,
    UNMATCHED,
    Blend,
    Broad,
    fixed_blend,
    presence,
    scaled_parts,
)
from sictr_core.prediction import LEADERS, relative

DISCOUNTS = 1 / np.log2(np.arange(LEADERS) + 2)
# Only those who are high in some part can lead a blend of the parts.
CONTENDERS = 120
# A step moves this much of the weight to one part. Cases are few, so it must gain this many standard errors.
STEPS, MOST_STEPS, STEP_SURETY = (0.15, 0.4), 8, 0.5
# Or to SICTR's own parts together, which suit a forum.
OWN_BLEND = fixed_blend(0.6, 0.45).weights
# A test counts this much more while the blend is behind some single part on it.
LAG_COST = 1.5
# Evidence fades faster only if that gains this many standard errors.
SURETY = 2.0
# A broad text's weights are fitted to the gains of this many leaders, and pulled so far towards the others.
FITTED_LEADERS, PULL = 60, 0.1


def ideals_of(gains: csc_array) -> Float[np.ndarray, " query"]:
    """The best DCG for each column."""
    columns = np.repeat(np.arange(gains.shape[1]), np.diff(gains.indptr))
    ranks = np.arange(gains.nnz) - gains.indptr[columns]
    discounted = gains.data[np.lexsort((-gains.data, columns))] / np.log2(ranks + 2)
    return np.bincount(columns, discounted * (ranks < LEADERS), gains.shape[1])


def dcg(
    scores: Float[np.ndarray, "case user"], gains: Float[np.ndarray, "case user"]
) -> Float[np.ndarray, " case"]:
    """Whoever has no score is not listed."""
    top = np.argsort(-scores, axis=1)[:, :LEADERS]
    return np.take_along_axis(gains * (scores > 0), top, 1) @ DISCOUNTS[: top.shape[1]]


class Cases(NamedTuple):
    """Texts with known outcomes: what is known of the contenders, and their gains over the ideal.

    Cases without time have no absences, and one popularity that serves every half-life.
    """

    record: Float[np.ndarray, "recorded case contender"]
    popularity: Float[np.ndarray, "life deed case contender"]
    absences: Float[np.ndarray, "case contender"]
    gains: Float[np.ndarray, "case contender"]
    matched: Float[np.ndarray, "case contender"]
    wording: Float[np.ndarray, "case 2"]
    folds: Int[np.ndarray, " case"]

    @staticmethod
    def of(
        record: Float[np.ndarray, "recorded query user"],
        popularity: Float[np.ndarray, "life deed user"],
        absences: Float[np.ndarray, " user"],
        half_lives: Sequence[float],
        gains: Float[np.ndarray, "query user"],
        matched: Float[np.ndarray, "query user"],
        wording: Float[np.ndarray, "query 2"],
        folds: Int[np.ndarray, " query"],
    ) -> "Cases":
        best = _contenders(record, popularity, absences, half_lives)
        queries = np.arange(len(best))[:, None]
        columns = (
            record[:, queries, best],
            popularity[:, :, best],
            absences[best],
            gains[queries, best],
            matched[queries, best],
        )
        spare = (0, CONTENDERS - best.shape[1])
        padded = (np.pad(c, ((0, 0),) * (c.ndim - 1) + (spare,)) if spare[1] else c for c in columns)
        return Cases._make([*(np.ascontiguousarray(column, np.float32) for column in padded), wording, folds])

    @staticmethod
    def joined(groups: Sequence["Cases"]) -> "Cases":
        *columns, wording, folds = zip(*groups, strict=True)
        return Cases._make(
            [*(np.concatenate(column, -2) for column in columns), *map(np.concatenate, (wording, folds))]
        )

    def parts(self, life: int, days: float) -> Float[np.ndarray, "part case contender"]:
        popularity = self.popularity[min(life, len(self.popularity) - 1)]
        return scaled_parts(self.record, popularity, presence(self.absences, days))


def _contenders(
    record: Float[np.ndarray, "recorded query user"],
    popularity: Float[np.ndarray, "life deed user"],
    absences: Float[np.ndarray, " user"],
    half_lives: Sequence[float],
) -> Int[np.ndarray, "query contender"]:
    """By their highest standing in any part, at a long, a middling or a short half-life."""
    best, some = relative(record).max(axis=0), slice(None, len(popularity), max(len(popularity) // 2, 1))
    standing = np.max([relative(best * presence(absences, days)) for days in half_lives[some]], axis=0)
    standing = np.maximum(standing, relative(np.sqrt(popularity[some])).max(axis=(0, 1)))
    count = min(CONTENDERS, standing.shape[1])
    return np.sort(np.argpartition(-standing, count - 1, axis=1)[:, :count])


def alone(part: str) -> tuple[float, ...]:
    return Blend.of({part: 1.0}).weights


class Tuner:
    """Each test counts alike, and the last tells the half-lives apart. Tunings share what they try.

    If the first test `is_broad`, it also gives the weights for texts that are as broad as its own.
    """

    def __init__(self, tests: Sequence[Cases], half_lives: Sequence[float], is_broad: bool = False) -> None:
        self.tests, self.half_lives, self.is_broad = tests, half_lives, is_broad and len(tests) > 1
        self._parts, self.ndcg, self.tune = cache(self._parts_of), cache(self._ndcg), cache(self._tune)

    def _parts_of(self, test: int, life: int) -> Float[np.ndarray, "part case contender"]:
        return self.tests[test].parts(life, self.half_lives[life])

    def _ndcg(self, weights: tuple[float, ...], life: int, test: int) -> Float[np.ndarray, " case"]:
        return dcg(Blend(weights).score(self._parts(test, life)), self.tests[test].gains)

    def results(self, blend: Blend, test: int) -> Float[np.ndarray, " case"]:
        """NDCG@20 of the whole blend, as it answers."""
        cases, life = self.tests[test], self.half_lives.index(blend.recency_days or self.half_lives[0])
        return dcg(blend.for_texts(self._parts(test, life), cases.wording, cases.matched), cases.gains)

    def _tune(self, without_fold: int | None = None) -> Blend:
        used = [test.folds != without_fold for test in self.tests]
        if not any(test.gains[cases].any() for cases, test in zip(used, self.tests, strict=True)):
            return Blend(FIRST_GUESS.weights, self.half_lives[0], UNMATCHED)
        if (
            without_fold is None
            and len(folds := np.unique(np.concatenate([t.folds for t in self.tests]))) > 1
        ):
            # One climb follows chance, and these are needed anyway.
            weights = _shares(np.mean([self.tune(fold).weights for fold in folds.tolist()], axis=0))
        else:
            weights = self._climb(self._half_life(list(map(alone, POPULAR_PARTS)), used[-1]), used)
        days = self.half_lives[self._half_life([weights], used[-1])]
        return Blend(weights, days, UNMATCHED, self._broad(weights, used) if self.is_broad else None)

    def _broad(self, weights: tuple[float, ...], used: Sequence[Bool[np.ndarray, " _case"]]) -> Broad | None:
        """None, unless the first test's texts are broader than the others'."""
        own, *others = (test.wording[cases, 0] for test, cases in zip(self.tests, used, strict=True))
        if min(len(own), len(rest := np.concatenate(others))) < 2 or own.mean() >= rest.mean():
            return None
        # The log odds of two normal distributions with one variance.
        slope = 2 * (rest.mean() - own.mean()) / (own.var() + rest.var() + 1e-6)
        parts = self._parts(-len(self.tests), 0)[:, used[0]]
        fitted = _regressed(parts, self.tests[0].gains[used[0]], np.array(weights))
        return Broad(_shares(fitted), round(float(own.mean() + rest.mean()) / 2, 3), round(float(slope), 3))

    def _half_life(self, candidates: Sequence[tuple[float, ...]], used: Bool[np.ndarray, " case"]) -> int:
        if len(self.tests[-1].popularity) == 1 or not used.any():
            return 0
        by_life = [
            max((self.ndcg(weights, life, -1)[used] for weights in candidates), key=np.sum)
            for life in range(len(self.half_lives))
        ]
        best = int(np.argmax(np.sum(by_life, axis=1)))
        lead = by_life[best] - by_life[0]
        return best if lead.mean() > SURETY * lead.std() / np.sqrt(len(lead)) else 0

    def _climb(self, life: int, used: Sequence[Bool[np.ndarray, " _case"]]) -> tuple[float, ...]:
        """From the first guess, by steps towards single parts."""
        tests = {test: cases for test, cases in enumerate(used, -len(used)) if cases.any()}
        is_live = np.any([self._parts(test, life).any(axis=(1, 2)) for test in tests], axis=0)
        singles = [alone(part) for part in compress(PARTS, is_live)]

        def results(weights: tuple[float, ...]) -> list[Float[np.ndarray, " _case"]]:
            return [self.ndcg(weights, life, test)[cases] for test, cases in tests.items()]

        def means(weights: tuple[float, ...]) -> Float[np.ndarray, " test"]:
            return np.array([ndcg.mean() for ndcg in results(weights)])

        def sure_gain(start: tuple[float, ...], stakes: np.ndarray, end: tuple[float, ...]) -> float:
            leads = list(map(np.subtract, results(end), results(start)))
            error = np.sqrt(stakes**2 @ [lead.var() / len(lead) for lead in leads])
            return float(stakes @ [lead.mean() for lead in leads] - STEP_SURETY * error)

        simple, weights = np.max(list(map(means, singles)), axis=0), _shares(is_live * FIRST_GUESS.weights)
        for _ in range(MOST_STEPS):
            gain = partial(sure_gain, weights, 1 + LAG_COST * (means(weights) < simple))
            start = np.array(weights)
            moves = [
                start + step * (np.array(end) - start) for end in (*singles, OWN_BLEND) for step in STEPS
            ]
            if gain(best := max(map(_shares, moves), key=gain)) <= 0:
                break
            weights = best
        return weights


def _regressed(
    parts: Float[np.ndarray, "part case contender"],
    gains: Float[np.ndarray, "case contender"],
    start: Float[np.ndarray, " part"],
) -> Float[np.ndarray, " part"]:
    """Weights that explain how the leaders' gains differ, by least squares, with none negative.

    Broad subjects have many people with gains, so this finds what the steps of a climb are too coarse for.
    """
    top = np.argsort(-np.tensordot(start, parts, 1), axis=1)[:, :FITTED_LEADERS]
    rows = np.take_along_axis(np.concatenate([parts, gains[None]]), top[None], 2).astype(np.float64)
    rows = (rows - rows.mean(axis=2, keepdims=True)).reshape(len(rows), -1)
    gram, target, weights = rows[:-1] @ rows[:-1].T, rows[:-1] @ rows[-1], start.copy()
    size = start @ gram @ start
    if start @ target <= 0:
        return start
    gram, target = gram / size + PULL * np.eye(len(start)), target / (start @ target) + PULL * start
    for part in list(range(len(start))) * 100:
        weights[part] = max(weights[part] + (target[part] - gram[part] @ weights) / gram[part, part], 0)
    return weights


def _shares(weights: Float[np.ndarray, " part"]) -> tuple[float, ...]:
    return tuple((weights / max(weights.sum(), 1e-9)).round(3).tolist())
