"""Many lists sorted at once, so that a thousand short ones cost no more than one long one."""

import numpy as np
from jaxtyping import Bool, Float, Int, Integer

Values = Float[np.ndarray, " value"]
Lists = Integer[np.ndarray, " value"]


def _coded(values: Values, lists: Lists | int) -> Int[np.ndarray, " value"]:
    """Positive floats are in the order of their bits."""
    return (
        np.asarray(lists, np.int64) << 32
        | np.maximum(values, 0).astype(np.float32).view(np.int32) & 0x7FFFFFFF
    )


class Sorted:
    """The values above 0 of each list, by its number. Without `lists`, all are of one."""

    def __init__(self, values: Values, lists: Lists | None = None) -> None:
        rows = np.flatnonzero(values > 0)
        # Sorting values is many times quicker than sorting their places.
        self._codes = np.sort(_coded(values[rows], 0 if lists is None else lists[rows]))
        last = 0 if lists is None else int(lists.max(initial=0))
        self._ends = np.searchsorted(self._codes, np.arange(1, last + 2) << 32)
        self.sizes = np.diff(self._ends, prepend=0)

    def ahead(self, values: Values, lists: Lists | int) -> Int[np.ndarray, " value"]:
        """How many of its list are above each value."""
        return self._ends[lists] - np.searchsorted(self._codes, _coded(values, lists), "right")

    def ranks(self, values: Values, lists: Lists | int = 0) -> Int[np.ndarray, " value"]:
        """Equal values share a rank, and a value of 0 has the rank 0."""
        return (self.ahead(values, lists) + 1) * (values > 0)

    def leads(self, values: Values, lists: Lists, depth: int) -> Bool[np.ndarray, " value"]:
        """Whether each is among the first `depth` of its list, or tied with one that is."""
        least, is_long = np.zeros(len(self.sizes), np.float32), self.sizes > depth
        least[is_long] = self._codes[self._ends[is_long] - depth].astype(np.int32).view(np.float32)
        return (values > 0) & (values.astype(np.float32, copy=False) >= least[lists])


def ranks_of(rows: Int[np.ndarray, " row"], values: Values) -> Int[np.ndarray, " row"]:
    """Those of a few rows of one list, for which the values below them need no sorting."""
    own = values[rows]
    return Sorted(values[values > own[own > 0].min(initial=np.inf)]).ranks(own)
