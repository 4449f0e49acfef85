"""Principal axes, and k-means on the sphere. Both search long enough for their random start not to show."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from data_contracts.threads import blocks

_KRYLOV_BLOCKS, _SPARE_AXES = 8, 2
# The search runs on this many small clusters, of at most that many of the points.
_SUMMARY_POINTS, _SUMMARISED = 400, 30_000
_SWAPS, _ROUNDS = 12, 20
# The summary misjudges near ties, so this many of its best results are tried on the points.
_FINALISTS = 8
_BLOCK_POINTS = 10_000


def leading_axes(
    product: Callable[[np.ndarray], np.ndarray], size: int, rank: int, rng: np.random.Generator
) -> Float[np.ndarray, "size axis"]:
    """Up to `rank` leading eigenvectors of the symmetric matrix that `product` multiplies by: block Lanczos.

    Each is shortened as its eigenvalue nears the first that is left out, so a near tie there changes little.
    """
    block = rng.standard_normal((size, min(size, rank + _SPARE_AXES)), np.float32)
    basis = images = np.zeros((size, 0), np.float32)
    for _ in range(_KRYLOV_BLOCKS):
        block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
        basis, block = np.hstack([basis, block]), product(block)
        images = np.hstack([images, block])
    # Where the matrix has a low rank, the blocks repeat one another.
    lengths, directions = np.linalg.eigh((basis.T @ basis).astype(np.float64))
    whitening = directions[:, lengths > 1e-2] / np.sqrt(lengths[lengths > 1e-2])
    values, vectors = np.linalg.eigh(whitening.T @ (basis.T @ images) @ whitening)
    leading = np.flatnonzero(values > 1e-4 * max(values[-1], 1e-3))[-rank:]
    left_out = max(values[leading[0] - 1], 0) if len(values) > len(leading) > 0 else 0
    scales = np.sqrt(1 - 0.99 * left_out / values[leading])
    return (basis @ (whitening @ vectors[:, leading] * scales)).astype(np.float32)


def unit(rows: Float[np.ndarray, "row axis"]) -> Float[np.ndarray, "row axis"]:
    return rows / (np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + np.float32(1e-12))


def nearest(
    points: Float[np.ndarray, "point axis"], centres: Float[np.ndarray, "cluster axis"]
) -> Int[np.ndarray, " point"]:
    pieces = blocks(len(points), _BLOCK_POINTS)
    return np.concatenate([(points[first:last] @ centres.T).argmax(axis=1) for first, last in pieces])


def membership(clusters: Int[np.ndarray, " point"], count: int) -> sparse.csc_array:
    """Clusters by points."""
    size = len(clusters)
    return sparse.csc_array((np.ones(size, np.float32), clusters, np.arange(size + 1)), (count, size))


def _settle(points: np.ndarray, centres: np.ndarray, fixed: int) -> tuple[float, np.ndarray]:
    """Lloyd's rounds. Returns the sum of the points' lengths along their centres, and the centres."""
    fit, identity = 0.0, np.eye(len(centres), dtype=np.float32)
    for _ in range(_ROUNDS):
        sums = identity[(points @ centres.T).argmax(axis=1)].T @ points
        centres = np.vstack([centres[:fixed], unit(sums[fixed:])])
        fit, before = float((sums * centres).sum()), fit
        if fit <= before * (1 + 1e-5):
            break
    return fit, centres


def _draw(chances: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Distinct places, by their chances."""
    return np.argsort(rng.exponential(size=len(chances)) / np.maximum(chances, 1e-12))[:count]


def cluster(
    points: Float[np.ndarray, "point axis"],
    fixed: Float[np.ndarray, "fixed axis"],
    count: int,
    searches: int,
    rng: np.random.Generator,
) -> Float[np.ndarray, "cluster axis"]:
    """Up to `count` centres, of which the first are `fixed`. A point's length is its weight.

    Each search moves one centre at a time to a point that is served badly, and keeps the move if it pays.
    """
    summary = some = np.ascontiguousarray(points[:: -(-len(points) // _SUMMARISED)])
    if len(some) > (size := max(_SUMMARY_POINTS, 4 * count)):
        summary = some[_draw(np.linalg.norm(some, axis=1), size, rng)]
        for _ in range(2):
            summary = membership(nearest(some, unit(summary)), size) @ some
    weights, directions = np.linalg.norm(summary, axis=1), unit(summary)
    found = {}
    for _ in range(searches):
        centres = np.vstack([fixed, directions[_draw(weights, count - len(fixed), rng)]])
        best = _settle(summary, centres, len(fixed))
        for _ in range(_SWAPS if len(fixed) < count < len(fixed) + len(summary) else 0):
            centres = best[1].copy()
            lost = weights - (summary @ centres.T).max(axis=1)
            centres[rng.integers(len(fixed), count)] = directions[_draw(lost, 1, rng)[0]]
            best = max(best, _settle(summary, centres, len(fixed)), key=lambda settled: settled[0])
        found[float(f"{best[0]:.5g}")] = best[1]
    settled = (_settle(some, found[fit], len(fixed)) for fit in sorted(found)[-_FINALISTS:])
    return _settle(points, max(settled, key=lambda each: each[0])[1], len(fixed))[1]
