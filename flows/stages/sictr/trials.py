"""Validation as tables. Its rows make SICTR's evaluation."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from scipy.sparse import csc_array

from data_contracts.tables.search import LATER_TRIALS
from data_contracts.tables.sictr import TRIALS
from flows.metrics import ndcg_at, precision_at
from flows.stages.sictr.summary import MODEL, NDCG_DEPTH, RECALL_DEPTH
from sictr_core.unseen import Entrant, Fold, Offers, TopicFolds
from sictr_core.validation import Validator

VALIDATED = "validated on the other folds"


def unseen_trials(validator: Validator) -> pl.DataFrame:
    """SICTR, and its simple rivals with every setting, on each held-out topic."""
    rows: list[tuple] = []
    for tried in validator.tried:
        methods = {MODEL: iter([(VALIDATED, validator.unseen_scores(tried))]), **tried.fold.holdout.rivals()}
        rows += _rows(validator.topics, tried.fold, methods)
    return pl.DataFrame(rows, TRIALS.schema, orient="row")


def trials_of_forms(topics: TopicFolds, forms: Mapping[str, Entrant]) -> pl.DataFrame:
    """The same for forms of the model that have no search."""
    rows: list[tuple] = []
    for fold in topics.folds():
        methods = {name: fold.holdout.sictr(fold.entered(entrant)) for name, entrant in forms.items()}
        rows += _rows(topics, fold, methods)
    return pl.DataFrame(rows, TRIALS.schema, orient="row")


def _rows(topics: TopicFolds, fold: Fold, methods: Mapping[str, Offers]) -> Iterator[tuple]:
    weight, truth = float(len(topics.timeline.acts.sources)), topics.truth[:, fold.held]
    for method, setting, place, ndcg, recall in judge(methods, fold.holdout.users, truth):
        yield method, setting, int(fold.held[place]), fold.number, weight, ndcg, recall


def later_trials(validator: Validator) -> pl.DataFrame:
    if not validator.has_later:
        return LATER_TRIALS.empty()
    own, rivals = validator.later_results()
    named = {MODEL: own} | {part.replace("all", "recent"): ndcg for part, ndcg in rivals.items()}
    return pl.concat(pl.DataFrame({"method": method, "ndcg": ndcg}) for method, ndcg in named.items())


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
