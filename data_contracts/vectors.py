"""Moves between columns and NumPy arrays."""

from typing import Any

import numpy as np
import polars as pl

from data_contracts.shapes import Float, Int

# Where the names are this many times fewer, it pays to drop the other rows first.
_FEW = 20


# `among` is a Series or an Enum; beartype rejects a union that has a Polars data type.
def positions(names: pl.Series, among: Any) -> Int[np.ndarray, " name"]:
    """Each name's row among distinct strings, or -1. As an Enum, they are indexed once for many look-ups.

    For questions, which load no compiled code. Steps have `ids.look_up`.
    """
    if isinstance(among, pl.Enum):
        found = names.cast(among, strict=False).to_physical()
    else:  # for one look-up, a join takes a third of the time of indexing
        rows = among.to_frame("name").with_row_index("row")
        if _FEW * len(names) < len(among):
            rows = rows.filter(among.is_in(names.cast(among.dtype).implode()))
        found = names.to_frame("name").join(rows, on="name", how="left", maintain_order="left")["row"]
    return found.cast(pl.Int32).fill_null(-1).to_numpy()


def to_matrix(column: pl.Series, width: int) -> Float[np.ndarray, "row width"]:
    """Vectors of another length are cut, or filled up with zeros."""
    lengths = column.list.len()
    if (lengths == width).all():
        return column.list.to_array(width).to_numpy()
    matrix = np.zeros((len(column), width), np.float32)
    matrix[np.arange(width) < lengths.to_numpy()[:, None]] = column.list.head(width).explode().drop_nulls()
    return matrix


def to_rows(
    column: pl.Series, rows: Int[np.ndarray, " stored"], shape: tuple[int, int]
) -> Float[np.ndarray, "row width"]:
    """Zeros, with each vector at the start of its row. One whose row is outside `shape` is left out."""
    matrix, stays = np.zeros(shape, np.float32), (rows >= 0) & (rows < shape[0])
    if len(column):
        matrix[rows[stays], : len(column[0])] = to_matrix(column, len(column[0]))[stays]
    return matrix


def to_vectors(matrix: Float[np.ndarray, "row width"]) -> pl.Series:
    return pl.Series(np.ascontiguousarray(matrix, np.float32)).arr.to_list()
