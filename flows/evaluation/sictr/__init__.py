"""SICTR beside its baselines: in the matrix, on unseen topics, and against labels."""

import polars as pl

from data_contracts.threads import serial_blas
from flows import progress
from flows.evaluation.sictr import in_matrix
from flows.evaluation.sictr.labelled import against_labels
from flows.evaluation.sictr.study import Study
from flows.evaluation.sictr.unseen import unseen_topics
from flows.store.results import Results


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
        unseen = unseen_topics(study, results)
        progress.detail("in-matrix prediction")
        hidden = in_matrix.all_methods(study)
        swept = list(in_matrix.sweeps(study)) if sweeps else []
    sentences = [unseen[0].sentence(), hidden[0].sentence(), *in_matrix.ratio_sentences(hidden[0])]
    sentences += [found.sentence() for found in detection if found.metric not in ("F1", "ROC AUC")]
    return pl.concat(found.rows() for found in (*unseen, *hidden, *detection, *swept)), sentences
