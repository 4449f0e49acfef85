"""F against outside truth, as the paper compares it with citations."""

import numpy as np
import polars as pl
from jaxtyping import Float

from data_contracts.tables.topics import POST_TOPICS
from data_contracts.vectors import to_matrix
from flows.evaluation.labels import ALL_TOPICS, Scorer, compare_on_labels, resolve_labels
from flows.evaluation.sictr.study import Study
from flows.metrics.verdicts import Comparison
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

    def scorer(name: str) -> Scorer:
        return name, lambda topic: matrices[name] @ weights[topic], None

    return compare_on_labels("influence matrix", list(map(scorer, matrices)), groups)


def _topic_shares(study: Study, results: Results) -> Float[np.ndarray, "fine topic"]:
    """The mean topic shares of each fine topic's posts."""
    count = results.settings.topics.count
    totals, first = np.zeros((study.topics, count)), 0
    for start in results.intervals:
        shares = to_matrix(results.read(POST_TOPICS, start)["shares"], count)
        totals += study.members[first : first + len(shares)].T @ shares
        first += len(shares)
    return totals / np.maximum(totals.sum(axis=1, keepdims=True), 1)
