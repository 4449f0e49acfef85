"""Removes surplus topics.

Sampling more topics than are wanted, then merging, avoids LDA's usual local optimum, in which one topic
covers two subjects while another holds half a subject, or only filler.
"""

from itertools import combinations

import numpy as np
from jaxtyping import Float


def _log_likelihood(counts: Float[np.ndarray, " row"]) -> float:
    counts = counts[counts > 0]
    return float((counts * np.log(counts / counts.sum())).sum())


def _joining_loss(a: Float[np.ndarray, " row"], b: Float[np.ndarray, " row"]) -> float:
    """The log likelihood lost by giving two count vectors one distribution; 0 if they are proportional."""
    return _log_likelihood(a) + _log_likelihood(b) - _log_likelihood(a + b)


def merge_topics(
    by_word: Float[np.ndarray, "word many"],
    by_document: Float[np.ndarray, "document many"],
    topics: int,
    seeded: int,
) -> Float[np.ndarray, "word topic"]:
    """Take the cheapest step until `topics` remain. The first `seeded` topics stay as they are.

    Two topics join at no cost if they have the same words, or occur in the same documents. One topic is
    spread over the others at no cost if it takes the same part of every document, as filler does.
    """
    words, documents = (
        dict(enumerate(np.array(side.T, np.float64, order="C"))) for side in (by_word, by_document)
    )
    lengths = by_document.sum(axis=1, dtype=np.float64)

    def cost(a: int, b: int) -> float:
        if a == b:
            return _joining_loss(documents[a], lengths - documents[a])
        return min(_joining_loss(words[a], words[b]), _joining_loss(documents[a], documents[b]))

    free = range(seeded, by_word.shape[1])
    costs = {pair: cost(*pair) for pair in (*combinations(free, 2), *zip(free, free, strict=True))}
    while len(words) > topics:
        kept, gone = min(costs, key=costs.__getitem__)
        gone_words, gone_documents = words.pop(gone), documents.pop(gone)
        heirs = [kept] if kept != gone else [topic for topic in words if topic >= seeded]
        parts = np.array([documents[heir] for heir in heirs]) + 1e-9
        for heir, inherited in zip(heirs, gone_documents * parts / parts.sum(axis=0), strict=True):
            documents[heir] += inherited
            words[heir] += gone_words * inherited.sum() / max(gone_documents.sum(), 1e-9)
        # Spreading changes each heir only a little, so their costs are left as they are.
        costs = {
            pair: cost(*pair) if kept in pair else value for pair, value in costs.items() if gone not in pair
        }
    return np.stack(list(words.values()), axis=1).astype(np.float32)
