"""Sparse products with dense results, which SciPy takes several times as long over."""

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from data_contracts.kernels import kernel

# A matrix's `indptr`, `indices` and `data`.
Rows = tuple[Int[np.ndarray, " _bound"], Int[np.ndarray, " _entry"], Float[np.ndarray, " _entry"]]


def rows_of(matrix: csr_array) -> Rows:
    """In one set of types, so that each kernel is compiled once."""
    parts = zip((matrix.indptr, matrix.indices, matrix.data), (np.int64, np.int32, np.float32), strict=True)
    bounds, columns, values = (part.astype(dtype, copy=False) for part, dtype in parts)
    return bounds, columns, values


@kernel
def add_product(left: Rows, right: Rows, totals: Float[np.ndarray, "row column"]) -> None:
    """Adds `left @ right`."""
    (bounds, inner, weights), (right_bounds, columns, values) = left, right
    for row in range(len(totals)):
        for at in range(bounds[row], bounds[row + 1]):
            weight = weights[at]
            for entry in range(right_bounds[inner[at]], right_bounds[inner[at] + 1]):
                totals[row, np.uint32(columns[np.uint64(entry)])] += weight * values[np.uint64(entry)]


def product(left: csr_array, right: csr_array) -> Float[np.ndarray, "row column"]:
    totals = np.zeros((left.shape[0], right.shape[1]), np.float32)
    add_product(rows_of(left), rows_of(right), totals)
    return totals


@kernel
def _add_rows(
    matrix: Rows,
    is_turned: bool,
    dense: Float[np.ndarray, "inner width"],
    totals: Float[np.ndarray, "row width"],
) -> None:
    bounds, columns, values = matrix
    for row in range(len(bounds) - 1):
        for at in range(bounds[row], bounds[row + 1]):
            column, value = np.int64(columns[at]), values[at]
            source, target = (dense[row], totals[column]) if is_turned else (dense[column], totals[row])
            for place in range(len(target)):
                target[place] += value * source[place]


def times(
    matrix: csr_array, dense: Float[np.ndarray, "inner width"], *, is_turned: bool = False
) -> Float[np.ndarray, "row width"]:
    """`matrix @ dense`, or the same of its transpose."""
    totals = np.zeros((matrix.shape[is_turned], dense.shape[1]), np.float32)
    _add_rows(rows_of(matrix), is_turned, np.ascontiguousarray(dense, np.float32), totals)
    return totals
