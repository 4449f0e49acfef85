"""Integer ids for names and words, and sums by them. Compiled, so questions do not load it."""

from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int, UInt

from data_contracts.kernels import kernel
from data_contracts.texts import Texts


@kernel
def _find(
    known: UInt[np.ndarray, " known"], asked: UInt[np.ndarray, " asked"], rows: Int[np.ndarray, " asked"]
) -> None:
    """The first row of `known` that has each hash that is `asked`, or -1."""
    size = 2 * len(known) + 1
    table = np.full(size, -1, np.int32)
    for turn in range(len(known) + len(asked)):
        key = known[turn] if turn < len(known) else asked[turn - len(known)]
        slot = np.int64(key >> np.uint64(33)) * size >> 31
        while table[slot] >= 0 and known[table[slot]] != key:
            slot = (slot + 1) % size
        if turn >= len(known):
            rows[turn - len(known)] = table[slot]
        elif table[slot] < 0:
            table[slot] = turn


def look_up(asked: pl.Series, known: pl.Series) -> Int[np.ndarray, " asked"]:
    """The first row of `known` that has each value, or -1, as for a null.

    Values are compared by 64-bit hashes, in a sixth of the time of a join.
    """
    rows = np.empty(len(asked), np.int32)
    _find(*(np.array(side.hash().to_numpy()) for side in (known, asked.cast(known.dtype))), rows)
    if asked.has_nulls():
        rows[asked.is_null().to_numpy()] = -1
    return rows


class Groups(NamedTuple):
    """Each row's group, and each group's first row. Groups are numbered as they first appear."""

    of_row: Int[np.ndarray, " row"]
    firsts: Int[np.ndarray, " group"]

    @classmethod
    def of(cls, keys: pl.DataFrame) -> "Groups":
        hashes = keys.hash_rows()
        first = look_up(hashes, hashes)
        is_first = first == np.arange(len(first))
        return cls((np.cumsum(is_first) - 1)[first], np.flatnonzero(is_first))


@kernel
def _add_rows(
    rows: Float[np.ndarray, "row topic"],
    groups: Int[np.ndarray, " row"],
    sums: Float[np.ndarray, "group topic"],
) -> None:
    for row in range(len(rows)):
        for topic in range(rows.shape[1]):
            sums[groups[row], topic] += rows[row, topic]


def sum_rows(
    rows: Float[np.ndarray, "row topic"], groups: np.ndarray, group_count: int
) -> Float[np.ndarray, "group topic"]:
    sums = np.zeros((group_count, rows.shape[1]))
    _add_rows(np.require(rows, requirements=["C", "W"]), groups.astype(np.int64), sums)
    return sums.astype(np.float32)


@kernel
def _renumber(
    lengths: UInt[np.ndarray, " post"],
    places: UInt[np.ndarray, " token"],
    firsts: Int[np.ndarray, " post"],
    numbers: Int[np.ndarray, " word"],
    offsets: Int[np.ndarray, " post+1"],
    words: Int[np.ndarray, " token"],
) -> None:
    token = kept = 0
    for post in range(len(lengths)):
        for _ in range(lengths[post]):
            words[kept] = numbers[firsts[post] + places[token]]
            kept += words[kept] >= 0
            token += 1
        offsets[post + 1] = kept


def to_texts(
    column: pl.Series, numbers: Int[np.ndarray, " word"], vocabulary: int, firsts: pl.Series | None = None
) -> Texts:
    """Lists of an interval's own word numbers, with word w as `numbers[w]`, or dropped if that is -1.

    For several intervals, `firsts` says where each post's interval begins in `numbers`.
    """
    places = column.explode().drop_nulls().to_numpy(writable=True)
    starts = np.zeros(len(column), np.int64) if firsts is None else firsts.to_numpy().astype(np.int64)
    offsets, words = np.zeros(len(column) + 1, np.int64), np.empty(len(places), np.int32)
    _renumber(
        column.list.len().to_numpy(writable=True), places, starts, numbers.astype(np.int32), offsets, words
    )
    return Texts(offsets, words[: offsets[-1]], vocabulary)
