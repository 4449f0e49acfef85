"""How both cores compile their inner loops, and the one loop that they share: the E step of LDA."""

import inspect
from collections.abc import Callable
from functools import partial

import numba
import numpy as np
from jaxtyping import Float, Int

LDA_ROUNDS = 10


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compiled once for each machine, and free to run in threads."""
    # Numba cannot see through the wrapper that a runtime type checker adds.
    njit = partial(numba.njit, nogil=True, fastmath=True, error_model="numpy")
    try:
        return njit(cache=True)(inspect.unwrap(function))
    except RuntimeError:  # no folder can be written to, as in a read-only container
        return njit()(inspect.unwrap(function))


@kernel
def lda_e_step(
    offsets: Int[np.ndarray, " document+1"],
    words: Int[np.ndarray, " entry"],
    repeats: Float[np.ndarray, " entry"] | None,
    phi: Float[np.ndarray, "word topic"],
    alpha: float,
    by_document: Float[np.ndarray, "document topic"],
    by_word: Float[np.ndarray, "counted topic"],
) -> None:
    """Expected topic counts, from P(z | w, d) ∝ (n_dz + α) φ_zw.

    They are written to `by_document`, and added to `by_word` unless that is empty. Without `repeats`, each
    entry is one token.
    """
    topics = phi.shape[1]
    theta, pull = np.empty(topics, np.float32), np.empty(topics, np.float32)
    for document in range(len(offsets) - 1):
        for k in range(topics):
            theta[k] = 1
        for step in range(LDA_ROUNDS):
            for k in range(topics):
                pull[k] = 0
            for entry in range(offsets[document], offsets[document + 1]):
                word, total = words[entry], np.float32(0)
                for k in range(topics):
                    total += theta[k] * phi[word, k]
                scale = (np.float32(1) if repeats is None else repeats[entry]) / total
                for k in range(topics):
                    pull[k] += phi[word, k] * scale
                if step == LDA_ROUNDS - 1 and len(by_word):
                    for k in range(topics):
                        by_word[word, k] += theta[k] * phi[word, k] * scale
            for k in range(topics):
                by_document[document, k] = theta[k] * pull[k]
                theta[k] = by_document[document, k] + np.float32(alpha)
