"""SICTR beside its baselines: in the matrix, on unseen topics, and against labels."""

import numpy as np
import polars as pl
from jaxtyping import Float

from data_contracts.settings.sictr import SictrSettings, TopicModelName
from data_contracts.tables.search import LATER_TRIALS
from data_contracts.tables.sictr import TRIALS
from data_contracts.tables.topics import POST_TOPICS, TOPICS
from data_contracts.threads import serial_blas
from data_contracts.vectors import to_matrix
from flows import progress
from flows.evaluation.labels import ALL_TOPICS, Scorer, compare_on_labels, resolve_labels
from flows.evaluation.sictr import in_matrix
from flows.evaluation.sictr.study import PAPER_FORM, Study
from flows.metrics.verdicts import Comparison, Entry
from flows.stages.sictr.summary import comparisons, later_comparisons
from flows.stages.sictr.trials import later_trials, trials_of_forms, unseen_trials
from flows.store.results import Results
from sictr_core.measures import influence_matrix
from sictr_core.unseen import Entrant
from sictr_core.validation import Validator

# So large that V stays at θ.
CONTENT_ONLY = 1e9


def evaluate(
    results: Results, labels: pl.DataFrame | None, *, sweeps: bool = False
) -> tuple[pl.DataFrame, list[str]]:
    """EVALUATION rows, and plain sentences on whether SICTR beats the best baseline.

    `labels` has `user`, and may have `value` and `topic`. `sweeps` adds the paper's §5.4.2 to §5.4.5.
    """
    with serial_blas():
        study = Study.of(results)
        detection = [] if labels is None else against_labels(study, results, labels)
        progress.detail("unseen topics")
        unseen = held_out(study, results)
        progress.detail("in-matrix prediction")
        hidden = in_matrix.all_methods(study)
        swept = list(in_matrix.sweeps(study)) if sweeps else []
    sentences = [found.sentence() for found in unseen if found.metric == unseen[0].metric]
    sentences += [hidden[0].sentence(), *in_matrix.ratio_sentences(hidden[0])]
    sentences += [found.sentence() for found in detection if found.metric not in ("F1", "ROC AUC")]
    return pl.concat(found.rows() for found in (*unseen, *hidden, *detection, *swept)), sentences


def held_out(study: Study, results: Results) -> list[Comparison]:
    """The stage's two tests, with the paper's baselines added on the unseen topics."""
    settings = study.settings.sictr

    def in_paper_form(second_round: TopicModelName, lambda_v: float | None = None) -> Entrant:
        paper = SictrSettings(form="paper", threshold=settings.threshold, lambda_v=lambda_v)
        return study.content(second_round), paper

    others = {
        PAPER_FORM: in_paper_form("btm"),
        "WNTM-CTR": in_paper_form("wntm"),
        "LDA-CTR": in_paper_form("lda"),
        "content-based": in_paper_form("lda", CONTENT_ONLY),
    }
    topics = study.folds()
    # A standard fit ran these very tests, and its figures are the ones that the user has already seen.
    if len(results.state.blocks) == 1 and results.find(LATER_TRIALS):
        own, later = results.read(TRIALS), results.read(LATER_TRIALS)
    else:
        entrant = study.content(settings.second_round), settings
        validator = Validator(topics, study.library(topics), entrant, study.rng())
        own, later = unseen_trials(validator), later_trials(validator)
    unseen = comparisons(pl.concat([own, trials_of_forms(topics, others)]))
    plain = [Entry("CF", note="it cannot score a topic that has no entries")] if own.height else []
    return [
        *(found._replace(entries=[*found.entries, *plain]) for found in unseen),
        *later_comparisons(later),
    ]


def against_labels(study: Study, results: Results, labels: pl.DataFrame) -> list[Comparison]:
    """As the paper does with citations: F, and each measure alone, summed over a label's fine topics."""
    groups, _ = resolve_labels(results, study.dataset.users, labels)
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
    count = results.read(TOPICS).height
    totals, first = np.zeros((study.topics, count)), 0
    for start in results.intervals:
        shares = to_matrix(results.read(POST_TOPICS, start)["shares"], count)
        totals += study.members[first : first + len(shares)].T @ shares
        first += len(shares)
    return totals / np.maximum(totals.sum(axis=1, keepdims=True), 1)
