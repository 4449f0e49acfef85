"""What is summed of people over spans and nights. It grows with the people, and not with their posts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from data_contracts.ids import look_up
from data_contracts.tables.search import MOST_TIES
from data_contracts.tables.sictr import SHORTLIST
from flows.stages.sictr.dataset import Dataset
from sictr_core.earnings import POSTING_CREDIT, last_active, popularity
from sictr_core.measures import Measures, measure
from sictr_core.prediction import largest
from sictr_core.timeline import Timeline

# Until the shortlist is known, this many times its people and their ties are kept.
SPARE = 3


class PeopleTally(NamedTuple):
    """All row for row with `users`. `ties` are actors by those acted on, and unknown `followers` are NaN.

    `popularity` has each of the deeds at each half-life, for the busiest.
    """

    users: pl.Series
    measures: Measures
    ties: csr_array
    popularity: csr_array
    last_active: Float[np.ndarray, " user"]
    followers: Float[np.ndarray, " user"]

    @staticmethod
    def of(
        dataset: Dataset, members: csr_array, people: pl.DataFrame, now: float, half_lives: Sequence[float]
    ) -> "PeopleTally":
        """What the new posts did. `people` has each `user`'s stated `followers`, the latest last."""
        timeline, users = dataset.timeline.since(dataset.first_new), dataset.users
        pairs = timeline.acts.actors, timeline.acts.influencers
        busiest = np.flatnonzero(strongest_of(_traffic(timeline), SPARE * SHORTLIST))
        totals = csr_array(
            np.hstack(tuple(popularity(timeline, busiest, now, half_lives).transpose(1, 2, 0)))
        )
        return PeopleTally(
            users,
            measure(timeline, members),
            _strongest(csr_array((timeline.act_weights(), pairs), (len(users),) * 2)),
            _moved(totals, busiest, len(users)),
            last_active(timeline),
            follower_counts(people, users),
        )

    def added(self, later: "PeopleTally") -> "PeopleTally":
        if self.users.is_empty():
            return later
        rows = look_up(later.users, self.users)
        new = np.flatnonzero(rows < 0)
        rows[new] = len(self.users) + np.arange(len(new))
        users = pl.concat([self.users, later.users.gather(new)], rechunk=True)

        def summed(mine: csr_array, theirs: csr_array) -> csr_array:
            offsets = np.pad(mine.indptr, (0, len(new)), "edge")
            grown = csr_array((mine.data, mine.indices, offsets), (len(users), theirs.shape[1]))
            return grown + _moved(theirs, rows, len(users))

        turned = csr_array(
            (later.ties.data, rows[later.ties.indices], later.ties.indptr), (len(rows), len(users))
        )
        ties, totals = _strongest(summed(self.ties, turned)), summed(self.popularity, later.popularity)
        last, followers = (
            np.pad(values, (0, len(new)), constant_values=np.nan)
            for values in (self.last_active, self.followers)
        )
        last[rows] = np.fmax(last[rows], later.last_active)
        followers[rows] = np.where(np.isnan(later.followers), followers[rows], later.followers)
        return PeopleTally(
            users, Measures(*map(summed, self.measures, later.measures)), ties, totals, last, followers
        )


def follower_counts(people: pl.DataFrame, users: pl.Series) -> Float[np.ndarray, " user"]:
    """Each one's last among `people`, or NaN."""
    counts = people.filter(pl.col("followers") >= 0).reverse()
    return np.append(counts["followers"].to_numpy(), np.nan)[look_up(users, counts["user"])]


def _traffic(timeline: Timeline) -> Float[np.ndarray, " user"]:
    received = np.bincount(timeline.acts.influencers, timeline.acts.trust, timeline.users)
    return (
        received + POSTING_CREDIT * np.bincount(timeline.authors + 1, timeline.trust, timeline.users + 1)[1:]
    )


def _moved(matrix: csr_array, rows: Int[np.ndarray, " row"], size: int) -> csr_array:
    """With its rows at these places among `size`."""
    places = np.repeat(rows.astype(np.int32), np.diff(matrix.indptr)), matrix.indices
    return csr_array((matrix.data, places), (size, matrix.shape[1]))


def strongest_of(values: Float[np.ndarray, " value"], count: int) -> np.ndarray:
    """A mask of the `count` largest. Among equals the later stay."""
    if len(values) <= count:
        return np.ones(len(values), bool)
    least = largest(values, count)[-1]
    stays = values > least
    stays[np.flatnonzero(values == least)[np.count_nonzero(stays) - count :]] = True
    return stays


def _strongest(ties: csr_array) -> csr_array:
    ties.data *= strongest_of(ties.sum(axis=0), SPARE * SHORTLIST)[ties.indices]
    ties.data *= strongest_of(ties.data, SPARE * MOST_TIES)
    ties.eliminate_zeros()
    return ties
