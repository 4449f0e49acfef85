"""Moves between `Vector` columns and NumPy matrices."""

import numpy as np
import polars as pl
from jaxtyping import Float

from data_contracts.table import Vector


def to_matrix(column: pl.Series, width: int) -> Float[np.ndarray, "row width"]:
    if column.is_empty():
        return np.zeros((0, width), np.float32)
    return column.list.to_array(width).to_numpy()


def to_vectors(matrix: Float[np.ndarray, "row width"]) -> pl.Series:
    if len(matrix) == 0:
        return pl.Series(dtype=Vector)
    return pl.Series(np.ascontiguousarray(matrix, np.float32)).arr.to_list()
