"""From trials to comparisons. No method is scored on a topic that helped to choose its setting."""

import numpy as np
import polars as pl

from flows.metrics.verdicts import Comparison, Entry

MODEL = "SICTR"
TEST = "unseen topics"
LATER_TEST = "later threads"
TOO_LITTLE = "too few posts or interactions to hold topics out"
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


def comparisons(trials: pl.DataFrame) -> list[Comparison]:
    """One for each metric, with a case for each fine topic."""
    if trials.is_empty():
        return [Comparison(TEST, METRICS["ndcg"], [Entry(MODEL, note=TOO_LITTLE)])]
    tested = {
        method: cross_validated(trials, method) for method in trials["method"].unique(maintain_order=True)
    }
    return [
        Comparison(TEST, metric, [Entry(method, rows[column].to_numpy()) for method, rows in tested.items()])
        for column, metric in METRICS.items()
    ]


def later_comparisons(trials: pl.DataFrame) -> list[Comparison]:
    """With a case for each thread; none where there were too few."""
    methods = trials.group_by("method", maintain_order=True)
    entries = [Entry(str(method), rows["ndcg"].to_numpy()) for (method,), rows in methods]
    return [Comparison(LATER_TEST, METRICS["ndcg"], entries)] if entries else []
