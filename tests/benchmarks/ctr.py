"""CTR's factor updates beside implicit's ALS, both run until they reach the same objective."""

import importlib.util
import time

import numpy as np
from scipy.sparse import csr_array, csr_matrix

from data_contracts.threads import serial_blas
from sictr_core.ctr import Precisions, alternate, squared_error

TOPICS, FACTORS, ROUNDS = 300, 50, 15
PRECISIONS = Precisions(b=0.01, lambda_u=0.01, lambda_v=0.01)


def planted_matrix(users, entries, rng):
    """A binary F: users of heavy-tailed breadth, who keep mostly to one of 30 groups of topics."""
    sizes = np.clip(rng.lognormal(np.log(entries) - 0.5, 1.0, users), 1, TOPICS).round().astype(int)
    rows = np.repeat(np.arange(users), sizes)
    popularity = 1 / np.arange(10, TOPICS + 10)
    anywhere = rng.choice(TOPICS, len(rows), p=popularity / popularity.sum())
    at_home = rows % 30 + 30 * rng.integers(TOPICS // 30, size=len(rows))
    columns = np.where(rng.random(len(rows)) < 0.5, at_home, anywhere)
    places = rows.astype(np.int32), columns.astype(np.int32)
    return (csr_array((np.ones(len(rows)), places), (users, TOPICS)) > 0).astype(np.float32)


def loss(matrix, users, topics):
    users, topics = users.astype(float), topics.astype(float)
    penalty = PRECISIONS.lambda_u * np.sum(users**2) + PRECISIONS.lambda_v * np.sum(topics**2)
    return squared_error(matrix, users, topics, PRECISIONS.b) + penalty


def fit_implicit(matrix, use_cg):
    from implicit.cpu.als import AlternatingLeastSquares

    # Its confidences are ours over b, and so is its regularisation.
    with serial_blas():  # as implicit advises; its import has loaded a second BLAS
        model = AlternatingLeastSquares(
            FACTORS, PRECISIONS.lambda_u / PRECISIONS.b, use_cg=use_cg, iterations=ROUNDS, random_state=0
        )
        confidences, started = csr_matrix(matrix / PRECISIONS.b), time.perf_counter()
        model.fit(confidences, show_progress=False)
    return time.perf_counter() - started, loss(matrix, model.user_factors, model.item_factors)


def fit_ours(matrix, target, most_rounds):
    start, seconds = np.random.default_rng(0).normal(size=(TOPICS, FACTORS)) * 0.1, 0.0
    steps = alternate(matrix, start, np.zeros_like(start), PRECISIONS)
    for rounds in range(1, most_rounds + 1):
        started = time.perf_counter()
        factors = next(steps)
        seconds += time.perf_counter() - started
        if (reached := loss(matrix, *factors)) <= target:
            return seconds, reached, rounds
    return seconds, reached, most_rounds


def compare(matrix, compile_seconds):
    where = {"work": "CTR factor updates", "input": f"{matrix.shape[0]:,} users, {matrix.nnz:,} entries"}
    if importlib.util.find_spec("implicit") is None:
        rows, target = [{**where, "method": "implicit", "seconds": None, "note": "not installed"}], None
    else:
        peers = {"implicit, conjugate gradients": fit_implicit(matrix, True)}
        peers["implicit, Cholesky"] = fit_implicit(matrix, False)
        rows = [
            {
                **where,
                "method": name,
                "seconds": seconds,
                "note": f"{ROUNDS} rounds, objective {reached:,.0f}",
            }
            for name, (seconds, reached) in peers.items()
        ]
        target = min(peers.values())[1]
    seconds, reached, rounds = fit_ours(matrix, target or 0, 4 * ROUNDS if target else ROUNDS)
    note = (
        f"{rounds} rounds, objective {reached:,.0f}; {compile_seconds:.1f} s to compile or load, not counted"
    )
    return [{**where, "method": "influence", "seconds": seconds, "note": note}, *rows]


def run(quick):
    rng = np.random.default_rng(0)
    with serial_blas():
        compile_seconds = fit_ours(planted_matrix(100, 3, rng), 0, 1)[0]
        matrices = [planted_matrix(10_000 if quick else 100_000, entries, rng) for entries in (5, 20)]
        return [row for matrix in matrices for row in compare(matrix, compile_seconds)]


if __name__ == "__main__":
    print(*run(quick=False), sep="\n")
