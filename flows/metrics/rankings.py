"""One interval's scores by one method, and how they are averaged and judged."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ttim_core.graph import padded, positions_in

DEPTH = 20
NDCG = f"NDCG@{DEPTH}"
TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "values": np.asarray,
    "square roots": np.sqrt,
    "logarithms": np.log1p,
}
RATES = (1.0, 0.6, 0.4, 0.25, 0.15, 0.08, 0.04, 0.02)


class Ranking(NamedTuple):
    """`users` ascend. Anyone else has 0, and a user with 0 is not ranked."""

    users: Int[np.ndarray, " user"]
    values: Float[np.ndarray, "user topic"]

    @classmethod
    def from_cells(
        cls, keys: Int[np.ndarray, " cell"], values: Float[np.ndarray, " cell"], topics: int
    ) -> "Ranking":
        users, row = np.unique(keys // topics, return_inverse=True)
        matrix = np.zeros((len(users), topics), np.float32)
        matrix[row, keys % topics] = values
        return cls(users, matrix)

    def at(self, users: Int[np.ndarray, " other"]) -> Float[np.ndarray, "other topic"]:
        return padded(self.values)[positions_in(self.users, users)]

    def leaders(self, count: int) -> "Ranking":
        """Only those who are among the first `count` on some topic, or tied with them."""
        if len(self.users) <= count:
            return self
        least = np.partition(np.ascontiguousarray(self.values.T), -count)[:, -count]
        rows = ((self.values >= least) & (self.values > 0)).any(axis=1)
        return Ranking(self.users[rows], self.values[rows])


class Average(NamedTuple):
    """An exponential moving average; `rate` is the weight of the newest value."""

    rate: float
    transform: str

    def __str__(self) -> str:
        return f"average of {self.transform}, rate {self.rate}"

    def update(self, average: Ranking | None, newest: Ranking) -> Ranking:
        values = np.float32(self.rate) * TRANSFORMS[self.transform](newest.values)
        if average is None or self.rate == 1:
            return Ranking(newest.users, values)
        newcomers = newest.users[positions_in(average.users, newest.users) < 0]
        users = np.sort(np.concatenate([average.users, newcomers]), kind="stable")
        return Ranking(users, (1 - self.rate) * average.at(users) + Ranking(newest.users, values).at(users))

    def over(self, rankings: Iterable[Ranking]) -> Iterator[Ranking]:
        average = None
        for ranking in rankings:
            yield (average := self.update(average, ranking))


def ndcg_by_topic(ranking: Ranking, truth: Ranking) -> Float[np.ndarray, " topic"]:
    """The gain is log(1 + truth). NaN for a topic in which nobody has any."""
    # Ranks that the method leaves empty earn nothing.
    ranking, best = ranking.leaders(DEPTH), truth.leaders(DEPTH)
    blanks = np.zeros((DEPTH, truth.values.shape[1]))
    scores = np.concatenate([np.where(ranking.values > 0, ranking.values, -1), blanks]).T
    gains = np.concatenate([np.log1p(truth.at(ranking.users)), blanks]).T
    order = np.argsort(-scores, axis=1)
    # Tied users count by their average.
    tie = np.cumsum(np.diff(np.take_along_axis(scores, order, 1), axis=1, prepend=np.inf) != 0) - 1
    found = (np.bincount(tie, np.take_along_axis(gains, order, 1).ravel()) / np.bincount(tie))[tie]
    discounts = 1 / np.log2(np.arange(DEPTH) + 2)
    ideal = discounts @ -np.sort(-np.log1p(np.concatenate([best.values, blanks])), axis=0)[:DEPTH]
    return found.reshape(scores.shape)[:, :DEPTH] @ discounts / np.where(ideal > 0, ideal, np.nan)


def ndcg_cases(
    rankings: Iterable[Ranking], truths: Sequence[Ranking], judged: Sequence[int], lead: int
) -> Float[np.ndarray, " case"]:
    """NDCG for each topic of each `judged` interval, by the ranking made `lead` intervals before it."""
    wanted = set(judged)
    cases = [ndcg_by_topic(made, truths[t + lead]) for t, made in enumerate(rankings) if t + lead in wanted]
    return np.concatenate(cases) if cases else np.zeros(0)


def tune_average(
    rankings: Sequence[Ranking], truths: Sequence[Ranking], validation: Sequence[int]
) -> Average:
    """The average that best forecasts the `validation` intervals. It reads no later one."""
    if not any(truths[t].values.any() for t in validation):
        return Average(0.4, "square roots")
    rankings = rankings[: max(validation)]
    users = np.unique(np.concatenate([ranking.leaders(5 * DEPTH).users for ranking in rankings]))
    series = np.stack([ranking.at(users) for ranking in rankings])
    gains = {t: np.log1p(truths[t].at(users)) for t in validation}
    discounts = 1 / np.log2(np.arange(DEPTH) + 2)

    def gained(ordered: Float[np.ndarray, "rank topic"]) -> Float[np.ndarray, " topic"]:
        return discounts[: len(ordered)] @ ordered[:DEPTH]

    ideals = {t: gained(-np.sort(-np.log1p(truths[t].values), axis=0)) + 1e-30 for t in validation}

    def quality(average: Average) -> float:
        level, total = np.zeros_like(series[0]), 0.0
        for t, values in enumerate(TRANSFORMS[average.transform](series), 1):
            level += average.rate * (values - level)
            if t in gains:
                order = np.argsort(-level, axis=0)[:DEPTH]
                total += (gained(np.take_along_axis(gains[t] * (level > 0), order, 0)) / ideals[t]).sum()
        return total

    return max((Average(*choice) for choice in product(RATES, TRANSFORMS)), key=quality)


def split_intervals(is_partial: Sequence[bool]) -> tuple[list[int], list[int]]:
    """The whole intervals from 50% to 70% of the range, for validation, and those of the last 30%."""
    count = len(is_partial)
    middle, late = count // 2, count - max(round(0.3 * count), 1)
    whole = [t for t in range(1, count) if not is_partial[t]]
    return [t for t in whole if middle <= t < late], [t for t in whole if t >= late]
