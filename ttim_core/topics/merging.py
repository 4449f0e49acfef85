"""Merges surplus topics. Sampling more than are wanted, then merging, avoids LDA's usual local optimum,
in which one topic covers two subjects while another subject is split in two."""

from itertools import combinations

import numpy as np
from jaxtyping import Float


def _log_likelihood(counts: Float[np.ndarray, " row"]) -> float:
    counts = counts[counts > 0]
    return float((counts * np.log(counts / counts.sum())).sum())


def merge_topics(
    by_word: Float[np.ndarray, "word many"],
    by_document: Float[np.ndarray, "document many"],
    topics: int,
    seeded: int,
) -> Float[np.ndarray, "word topic"]:
    """Join the closest pair until `topics` remain. The first `seeded` topics stay as they are.

    A join costs no likelihood if the two have the same words, or if they occur in the same documents;
    so its cost is taken as the smaller of the two losses.
    """
    sides = [dict(enumerate(np.ascontiguousarray(side.T, np.float64))) for side in (by_word, by_document)]
    own = [{topic: _log_likelihood(counts) for topic, counts in side.items()} for side in sides]

    def cost(a: int, b: int) -> float:
        return min(
            alone[a] + alone[b] - _log_likelihood(side[a] + side[b])
            for side, alone in zip(sides, own, strict=True)
        )

    costs = {pair: cost(*pair) for pair in combinations(range(seeded, by_word.shape[1]), 2)}
    while len(sides[0]) > topics:
        kept, joined = min(costs, key=costs.__getitem__)
        for side, alone in zip(sides, own, strict=True):
            side[kept] = side[kept] + side.pop(joined)
            alone[kept] = _log_likelihood(side[kept])
        costs = {
            pair: cost(*pair) if kept in pair else value
            for pair, value in costs.items()
            if joined not in pair
        }
    return np.stack(list(sides[0].values()), axis=1).astype(np.float32)
