"""Moves between columns and NumPy arrays."""

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from data_contracts.table import Vector


def positions(names: pl.Series, among: pl.Series) -> Int[np.ndarray, " name"]:
    """Each name's row in `among`, or -1."""
    rows = among.to_frame("name").with_row_index("row")
    found = names.to_frame("name").join(rows, on="name", how="left", maintain_order="left")
    return found["row"].cast(pl.Int32).fill_null(-1).to_numpy()


def to_matrix(column: pl.Series, width: int) -> Float[np.ndarray, "row width"]:
    if column.is_empty():
        return np.zeros((0, width), np.float32)
    return column.list.to_array(width).to_numpy()


def to_vectors(matrix: Float[np.ndarray, "row width"]) -> pl.Series:
    if len(matrix) == 0:
        return pl.Series(dtype=Vector)
    return pl.Series(np.ascontiguousarray(matrix, np.float32)).arr.to_list()
