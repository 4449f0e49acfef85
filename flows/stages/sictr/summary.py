"""From trials to evaluation rows. No method is scored on a topic that helped to choose its setting."""

import numpy as np
import polars as pl

from data_contracts.tables.evaluation import EVALUATION
from flows.evaluation.metrics import bootstrap_mean

MODEL = "SICTR"
TEST = "unseen topics"
NDCG_DEPTH, RECALL_DEPTH = 20, 50
METRICS = {"ndcg": f"NDCG@{NDCG_DEPTH}", "recall": f"recall@{RECALL_DEPTH}"}


def best_setting(trials: pl.DataFrame, method: str) -> str | None:
    """The setting with the highest mean NDCG; the earliest among equals."""
    settings = trials.filter(method=method).partition_by("setting")
    if not settings:
        return None
    return max(settings, key=lambda rows: np.mean(rows["ndcg"].to_numpy()))["setting"][0]


def cross_validated(trials: pl.DataFrame, method: str) -> pl.DataFrame:
    """Each topic's row under the setting that did best on the other folds' topics."""
    own = trials.filter(method=method)
    return pl.concat(
        rows.filter(setting=best_setting(own.filter(pl.col("fold") != fold), method) or rows["setting"][0])
        for (fold,), rows in own.group_by("fold", maintain_order=True)
    ).sort("fine_topic")


def summarise(trials: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Each method's mean over topics, and the model's lead over each other method, topic by topic."""
    if trials.is_empty():
        note = "Too few posts or interactions to hold topics out."
        return evaluation_rows([(TEST, METRICS["ndcg"], MODEL, True, None, None, None, note)])
    tested = {
        method: cross_validated(trials, method) for method in trials["method"].unique(maintain_order=True)
    }
    rows: list[tuple] = [
        (TEST, metric, method, method == MODEL, *bootstrap_mean(own[column].to_numpy(), seed), None)
        for column, metric in METRICS.items()
        for method, own in tested.items()
    ]
    model = tested.pop(MODEL)["ndcg"]
    for method, own in tested.items():
        lead = bootstrap_mean((model - own["ndcg"]).to_numpy(), seed)
        rows.append((TEST, f"{MODEL}'s lead in {METRICS['ndcg']}", method, False, *lead, None))
    return evaluation_rows(rows)


def evaluation_rows(rows: list[tuple]) -> pl.DataFrame:
    return pl.DataFrame(rows, EVALUATION.schema, orient="row")
