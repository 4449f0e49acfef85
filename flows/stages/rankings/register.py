"""People's numbers, for many look-ups among the same names. Questions use it too, so it needs no Numba."""

import numpy as np
import polars as pl
from jaxtyping import Int, UInt

from flows.stages.ttim.columns import numbers_of

# Where the users are this many times fewer than the names, searching is quicker than indexing.
_FEW = 50


class _Index:
    """The names' 64-bit hashes in order, and where those with the same leading bits begin."""

    def __init__(self, names: pl.Series) -> None:
        hashes = names.hash().to_numpy()
        order, bits = np.argsort(hashes), len(names).bit_length() + 1
        self._shift = np.uint64(64 - bits)
        self._numbers = np.append(order, -1).astype(np.int32)
        self._hashes = np.append(hashes[order], ~np.uint64(0))
        counts = np.bincount((hashes >> self._shift).view(np.int64), minlength=1 << bits)
        self._firsts = (np.cumsum(counts) - counts).astype(np.int32)

    def numbers(self, hashes: UInt[np.ndarray, " user"]) -> Int[np.ndarray, " user"]:
        at = self._firsts.take((hashes >> self._shift).view(np.int64))
        met = self._hashes.take(at)
        early = np.flatnonzero(met < hashes)
        while len(early):
            at[early] += 1
            met[early] = later = self._hashes.take(at[early])
            early = early[later < hashes[early]]
        return np.where(met == hashes, self._numbers.take(at), -1)


class Register:
    """A person's number is their place among the sorted `names`."""

    def __init__(self, names: pl.Series) -> None:
        self.names = names
        self._index: _Index | None = None

    def __len__(self) -> int:
        return len(self.names)

    def __reduce__(self) -> tuple[type, tuple[pl.Series]]:
        """Hashes may differ on another machine."""
        return Register, (self.names,)

    def numbers(self, users: pl.Series) -> Int[np.ndarray, " user"]:
        """Each one's, or -1."""
        if self._index is None and _FEW * len(users) < len(self):
            return numbers_of(users, self.names)
        self._index = self._index or _Index(self.names)
        return self._index.numbers(users.cast(pl.String).hash().to_numpy())
