"""The detection test: scores pooled over time, against labelled users."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float

from flows.evaluation.labels import ALL_TOPICS, Labels, detection_cases
from flows.metrics.rankings import Ranking
from flows.metrics.verdicts import Comparison, Entry

POOLINGS = {"sum": np.add, "max": np.maximum}


def pool(rankings: Iterable[Ranking], topic: int, users: int, pooling: str) -> Float[np.ndarray, " user"]:
    pooled = np.zeros(users)
    for ranking in rankings:
        values = ranking.values.sum(axis=1) if topic == ALL_TOPICS else ranking.values[:, topic]
        pooled[ranking.users] = POOLINGS[pooling](pooled[ranking.users], values)
    return pooled


def detection(
    methods: list[tuple[str, list[Ranking] | None, str | None]], labels: list[Labels], users: int
) -> list[Comparison]:
    """A comparison for each pooling and metric. A method is its name, its rankings if any, and a note."""
    comparisons = []
    for pooling in POOLINGS:
        cases = {
            name: [detection_cases(pool(rankings, group.topic, users, pooling), group) for group in labels]
            for name, rankings, _ in methods
            if rankings is not None
        }
        for metric in dict.fromkeys(metric for group in next(iter(cases.values())) for metric in group):
            entries = [
                Entry(
                    name,
                    np.concatenate([[], *(group.get(metric, []) for group in cases.get(name, []))]),
                    note,
                )
                for name, _, note in methods
            ]
            comparisons.append(Comparison("detection", f"{metric}, {pooling} over time", entries))
    return comparisons
