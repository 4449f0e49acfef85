"""The unseen-topic test. Its rows both choose SICTR's settings and make its evaluation."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import polars as pl
from scipy.sparse import csc_array

from data_contracts.settings.sictr import SictrSettings
from data_contracts.tables.sictr import TRIALS
from flows.metrics import ndcg_at, precision_at
from flows.stages.sictr.dataset import FLOOR
from flows.stages.sictr.summary import MODEL, NDCG_DEPTH, RECALL_DEPTH, best_setting
from sictr_core.model import Choice, choices
from sictr_core.unseen import FOLDS, Entrant, Offers, TopicFolds


def run_trials(
    topics: TopicFolds, entrants: Mapping[str, Entrant], folds: Iterable[int] = range(FOLDS)
) -> pl.DataFrame:
    """Every method and setting on each topic of these folds."""
    rows, weight = [], float(len(topics.timeline.acts.sources))
    for fold in folds:
        held, users, methods = topics.hold_out(fold, entrants)
        for method, setting, place, ndcg, recall in judge(methods, users, topics.truth[:, held]):
            rows.append((method, setting, int(held[place]), fold, weight, ndcg, recall))
    return pl.DataFrame(rows, TRIALS.schema, orient="row")


def judge(
    methods: Mapping[str, Offers], users: np.ndarray, engagement: csc_array
) -> Iterator[tuple[str, str, int, float, float]]:
    """NDCG and recall for each query that anyone earned engagement on, ranked or not."""
    ranked, is_unranked = np.log1p(engagement[users].toarray().T), np.ones(engagement.shape[0], bool)
    is_unranked[users] = False
    answered, cases = (engagement > 0).sum(axis=0), {}
    for query in np.flatnonzero(answered).tolist():
        column = engagement[:, [query]].tocoo()
        cases[query] = np.log1p(np.sort(column.data[is_unranked[column.row]])[-NDCG_DEPTH:])
    for method, offers in methods.items():
        for setting, scores in offers:
            by_query = np.ascontiguousarray(scores.T)
            for query, missed in cases.items():
                # Those whom no method could rank raise the ideal, and come after a list's end.
                last = np.full(NDCG_DEPTH + len(missed), -2.0)
                last[:NDCG_DEPTH] = -1
                gains = np.concatenate([ranked[query], np.zeros(NDCG_DEPTH), missed])
                ndcg = ndcg_at(np.concatenate([by_query[query], last]), gains, NDCG_DEPTH)
                hits = precision_at(by_query[query], ranked[query] > 0, RECALL_DEPTH) * RECALL_DEPTH
                yield method, setting, query, ndcg, hits / answered[query]


def accumulate(earlier: pl.DataFrame, new: pl.DataFrame, fade: float) -> pl.DataFrame:
    """Weighted means over the fits so far."""
    both = earlier.join(
        new, [*TRIALS.key, "fold"], "full", coalesce=True, maintain_order="left_right"
    ).fill_null(0)
    old, recent = pl.col("weight") * fade, pl.col("weight_right")
    means = (
        (pl.col(name) * old + pl.col(f"{name}_right") * recent) / (old + recent)
        for name in ("ndcg", "recall")
    )
    return both.filter(old + recent > FLOOR).select(*TRIALS.key, "fold", *means, weight=old + recent)


def best_choice(trials: pl.DataFrame, settings: SictrSettings) -> Choice:
    candidates = choices(settings)
    return {str(choice): choice for choice in candidates}.get(
        best_setting(trials, MODEL) or "", candidates[0]
    )
