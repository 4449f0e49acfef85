"""The factor updates of collaborative topic regression, Eq. 8 and 9.

A stored entry of F has confidence a = 1. Every other entry is a zero of confidence b.
"""

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csc_array, csr_array

from data_contracts.kernels import kernel
from data_contracts.threads import blocks, in_parallel


@kernel
def _solve_entries(
    offsets: Int[np.ndarray, " user+1"],
    topics: Int[np.ndarray, " entry"],
    values: Float[np.ndarray, " entry"],
    gram: Float[np.ndarray, "topic topic"],
) -> None:
    """For each user's topics S, replace `values` by gram[S, S]⁻¹ values, through L D Lᵀ."""
    lower, scaled = np.zeros(gram.shape), np.zeros(len(gram))
    inverse, solution = np.zeros(len(gram)), np.zeros(len(gram))
    for user in range(len(offsets) - 1):
        first, size = offsets[user], offsets[user + 1] - offsets[user]
        for row in range(size):
            topic = np.uint32(topics[first + row])
            pivot, target = gram[topic, topic], values[first + row]
            for column in range(row):
                value = gram[topic, np.uint32(topics[first + column])]
                for inner in range(column):
                    value -= scaled[inner] * lower[column, inner]
                scaled[column], factor = value, value * inverse[column]
                lower[row, column] = factor
                pivot -= value * factor
                target -= factor * solution[column]
            inverse[row], solution[row] = 1 / pivot, target
        for row in range(size):
            solution[row] *= inverse[row]
        for row in range(size - 1, -1, -1):
            values[first + row] = value = solution[row]
            for column in range(row):
                solution[column] -= value * lower[row, column]


def solve_users(
    influence: csr_array, topics: Float[np.ndarray, "topic factor"], b: float, lambda_u: float
) -> Float[np.ndarray, "user factor"]:
    """Eq. 8: u_i = (V C_i Vᵀ + λ_u I)⁻¹ V C_i F_i, in the precision of F.

    By Woodbury's identity a user with s entries needs an s × s solve, not a K × K one, and none if b = 1.
    """
    basis = np.linalg.solve(b * topics.T @ topics + lambda_u * np.eye(topics.shape[1]), topics.T).T
    values = influence.data.astype(np.float64)
    if b != 1:
        gram = np.eye(len(topics)) + (1 - b) * basis @ topics.T
        offsets, columns = influence.indptr.astype(np.int64), influence.indices.astype(np.int32, copy=False)
        in_parallel(
            lambda rows: _solve_entries(offsets[rows[0] : rows[1] + 1], columns, values, gram),
            blocks(influence.shape[0], 8192),
        )
    coefficients = csr_array((values, influence.indices, influence.indptr), shape=influence.shape)
    return coefficients.astype(influence.dtype) @ np.ascontiguousarray(basis, influence.dtype)


def solve_topics(
    influence: csc_array,
    users: Float[np.ndarray, "user factor"],
    theta: Float[np.ndarray, "topic factor"],
    b: float,
    lambda_v: float,
) -> Float[np.ndarray, "topic factor"]:
    """Eq. 9: v_t = (U C_t Uᵀ + λ_v I)⁻¹ (U C_t F_t + λ_v θ_t)."""
    shared = b * (users.T @ users).astype(np.float64) + lambda_v * np.eye(users.shape[1])
    if b == 1:
        return np.linalg.solve(shared, (influence.T @ users + lambda_v * theta).T).T

    def solve(bounds: tuple[int, int]) -> Float[np.ndarray, "block factor"]:
        systems, targets = [], []
        for topic in range(*bounds):
            entries = slice(influence.indptr[topic], influence.indptr[topic + 1])
            present = users.take(influence.indices[entries], axis=0)
            systems.append(present.T @ present)
            targets.append(influence.data[entries] @ present)
        right = np.array(targets) + lambda_v * theta[slice(*bounds)]
        return np.linalg.solve(shared + (1 - b) * np.array(systems, np.float64), right[..., None])[..., 0]

    return np.concatenate(in_parallel(solve, blocks(len(theta), 50)))
