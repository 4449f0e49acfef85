"""F against outside truth, as the paper compares it with citations."""

import numpy as np
import polars as pl
from jaxtyping import Float

from data_contracts.tables.topics import POST_TOPICS
from data_contracts.vectors import to_matrix
from flows.evaluation.labels import ALL_TOPICS, detection_cases, resolve_labels
from flows.evaluation.sictr.study import Study
from flows.metrics.verdicts import Comparison, Entry
from flows.store.results import Results
from sictr_core.measures import influence_matrix


def against_labels(study: Study, results: Results, labels: pl.DataFrame) -> list[Comparison]:
    """F, and each measure alone, summed over the fine topics that make up a label's topic."""
    groups, _ = resolve_labels(results, study.dataset.users.categories, labels)
    weights = {ALL_TOPICS: np.ones(study.topics)}
    if any(group.topic != ALL_TOPICS for group in groups):
        weights |= dict(enumerate(_topic_shares(study, results).T))
    matrices = {
        "SICTR's F": influence_matrix(study.measures, results.notes("sictr")["engagement_weight"]),
        **{f"{name} alone": values for name, values in study.measures._asdict().items() if values.nnz},
    }
    cases = {
        name: [detection_cases(values @ weights[group.topic], group) for group in groups]
        for name, values in matrices.items()
    }

    def entry(name: str, metric: str) -> Entry:
        return Entry(name, np.concatenate([group[metric] for group in cases[name] if metric in group]))

    metrics = dict.fromkeys(metric for group in next(iter(cases.values())) for metric in group)
    return [
        Comparison("influence matrix", metric, [entry(name, metric) for name in cases]) for metric in metrics
    ]


def _topic_shares(study: Study, results: Results) -> Float[np.ndarray, "fine topic"]:
    """The mean topic shares of each fine topic's posts."""
    count = results.settings.topics.count
    totals, first = np.zeros((study.topics, count)), 0
    for start in results.intervals:
        shares = to_matrix(results.read(POST_TOPICS, start)["shares"], count)
        totals += study.members[first : first + len(shares)].T @ shares
        first += len(shares)
    return totals / np.maximum(totals.sum(axis=1, keepdims=True), 1)
