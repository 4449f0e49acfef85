"""Validation as tables. Its rows make SICTR's evaluation."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import polars as pl
from jaxtyping import Float
from scipy.sparse import csc_array

from data_contracts.tables.search import LATER_TRIALS
from data_contracts.tables.sictr import TRIALS
from data_contracts.threads import in_parallel
from flows.stages.sictr.summary import MODEL, NDCG_DEPTH, RECALL_DEPTH
from sictr_core.prediction import Scores, largest
from sictr_core.rivals import Rivals, TfIdf
from sictr_core.tuning import DISCOUNTS, ideals_of
from sictr_core.unseen import Entrant, Fold, Offers, TopicFolds
from sictr_core.validation import Tried, Validator

VALIDATED = "validated on the other folds"


def unseen_trials(validator: Validator) -> pl.DataFrame:
    """SICTR, and its simple rivals with every setting, on each held-out topic."""
    topics = validator.topics
    index = TfIdf.of(topics.texts, topics.words)

    def rows(tried: Tried) -> list[tuple]:
        rivals = Rivals(tried.fold.holdout, index, topics.queries[tried.fold.held]).offers()
        return list(
            _rows(topics, tried.fold, {MODEL: iter([(VALIDATED, validator.unseen_scores(tried))]), **rivals})
        )

    return _table(in_parallel(rows, validator.tried))


def trials_of_forms(topics: TopicFolds, forms: Mapping[str, Entrant]) -> pl.DataFrame:
    """The same for forms of the model that have no search."""

    def rows(fold: Fold) -> list[tuple]:
        asked = topics.words, topics.queries[fold.held]
        methods = {name: fold.holdout.sictr(fold.entered(entrant), *asked) for name, entrant in forms.items()}
        return list(_rows(topics, fold, methods))

    return _table(in_parallel(rows, topics.folds()))


def _table(folds: Iterable[list[tuple]]) -> pl.DataFrame:
    return pl.DataFrame([row for rows in folds for row in rows], TRIALS.schema, orient="row")


def _rows(topics: TopicFolds, fold: Fold, methods: Mapping[str, Offers]) -> Iterator[tuple]:
    weight, truth, held = (
        float(len(topics.timeline.acts.sources)),
        topics.truth[:, fold.held],
        fold.held.tolist(),
    )
    for method, setting, place, ndcg, recall in judge(methods, fold.holdout.users, truth):
        yield method, setting, held[place], fold.number, weight, ndcg, recall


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
    answered = (engagement > 0).sum(axis=0)
    queries = np.flatnonzero(answered)
    gains = np.log1p(engagement.T[queries][:, users].toarray())
    outcomes, ideals = np.stack([gains, gains > 0]), ideals_of(engagement.log1p())[queries]
    for method, offers in methods.items():
        for setting, scores in offers:
            earned, hits = _in_rank_order(scores[queries], outcomes, RECALL_DEPTH)
            ndcg = earned[:, :NDCG_DEPTH] @ DISCOUNTS[: earned.shape[1]] / ideals
            for row in zip(
                queries.tolist(), ndcg.tolist(), (hits.sum(axis=1) / answered[queries]).tolist(), strict=True
            ):
                yield method, setting, *row


def _in_rank_order(
    scores: Scores, outcomes: Float[np.ndarray, "kind query user"], depth: int
) -> Float[np.ndarray, "kind query rank"]:
    """What is expected at each of the first ranks when ties are broken at random."""
    depth = min(depth, scores.shape[1])
    queries, users = np.nonzero(scores >= largest(scores, depth)[:, -1:])
    order = np.lexsort((-scores[queries, users], queries))
    queries, users = queries[order], users[order]
    ties = (
        np.cumsum((np.diff(scores[queries, users], prepend=0) != 0) | (np.diff(queries, prepend=-1) != 0)) - 1
    )
    ranked = ties[np.searchsorted(queries, np.arange(len(scores)))[:, None] + np.arange(depth)]
    return np.stack(
        [(np.bincount(ties, kind[queries, users]) / np.bincount(ties))[ranked] for kind in outcomes]
    )
