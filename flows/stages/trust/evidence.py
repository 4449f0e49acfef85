"""What trust is judged on, as arrays, and the form of what is found."""

from functools import cached_property
from typing import NamedTuple, SupportsInt

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped
from scipy import sparse

ByUser = Float[np.ndarray, " user"]
ByTie = Float[np.ndarray, " tie"]
Users = Bool[np.ndarray, " user"]


class Writings(NamedTuple):
    """Posts in their author's own words. `repeated` is the share that was written before, by `source`."""

    author: Int[np.ndarray, " post"]
    repeated: Float[np.ndarray, " post"]
    source: Int[np.ndarray, " post"]


class Accounts(NamedTuple):
    """`followers` is NaN where unknown, and `crew` counts those who act in step with one.

    The settings say who `is_clear`. Whoever `was_doubted` on evidence that is out of sight stays so.
    """

    followers: ByUser
    crew: Int[np.ndarray, " user"]
    is_clear: Users
    was_doubted: Users


class Ties:
    """Who engaged with whom, and how often: a row for each pair."""

    def __init__(
        self, users: int, influencer: Int[np.ndarray, " act"], actor: Int[np.ndarray, " act"]
    ) -> None:
        self.users = users
        self._keys, self.of_act, self.acts = np.unique(
            influencer.astype(np.int64) * users + actor, return_inverse=True, return_counts=True
        )
        self.influencer, self.actor = (side.astype(np.int32) for side in np.divmod(self._keys, max(users, 1)))

    def received(self, values: Shaped[np.ndarray, " tie"] | None = None) -> ByUser:
        """Sums for each influencer; without `values`, the size of their audience."""
        return np.bincount(self.influencer, values, self.users)

    def given(self, values: Shaped[np.ndarray, " tie"] | None = None) -> ByUser:
        return np.bincount(self.actor, values, self.users)

    def graph(self, among: Bool[np.ndarray, " tie"] | slice = slice(None)) -> sparse.csr_array:
        """Row by influencer, column by actor."""
        starts = np.concatenate([[0], np.cumsum(np.bincount(self.influencer[among], minlength=self.users))])
        entries = self.acts[among].astype(np.float64), self.actor[among], starts.astype(np.int32)
        return sparse.csr_array(entries, (self.users, self.users))

    @cached_property
    def returned(self) -> Int[np.ndarray, " tie"]:
        """The acts in the other direction."""
        reverse = self.actor.astype(np.int64) * self.users + self.influencer
        _, here, there = np.intersect1d(self._keys, reverse, assume_unique=True, return_indices=True)
        returned = np.zeros_like(self.acts)
        returned[here] = self.acts[there]
        return returned


class Finding(NamedTuple):
    """An account that shows a pattern, with one that it shares it `with_user`, and the evidence in words."""

    user: SupportsInt
    with_user: SupportsInt
    pattern: str
    reason: str


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"
