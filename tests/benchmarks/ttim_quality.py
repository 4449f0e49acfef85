"""TTIM beside its baselines on the three real data sets: the tables of docs/evaluation-ttim.md.

Run: python -m tests.benchmarks.ttim_quality [FOLDER]. The stores are kept in FOLDER, if one is given.
"""

import sys
import time
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from data_contracts.settings.ttim import TtimSettings
from data_contracts.tables.ttim import SCORES
from flows import api
from flows.evaluation.ttim import detect, evaluate, same_interval
from flows.evaluation.ttim.contest import Baseline, Contest
from flows.evaluation.ttim.search import Validation
from flows.metrics.rankings import Ranking
from flows.metrics.verdicts import MODEL
from flows.store.store import Store

DATA = Path(__file__).parents[3] / "shared" / "data"
# Input, interval, first and last day, labels, outcomes.
SETS = {
    "Reddit": (
        "reddit-college/posts.parquet",
        "week",
        ("2021-10-04", "2021-12-19"),
        "reddit-college/influencers.csv",
        "reddit-college/upvotes.parquet",
    ),
    "Congress": ("congress/tweets", "day", ("2020-10-01", "2020-11-14"), "congress/followers.csv", None),
    "Beer": ("beer", "week", ("2014-01-20", "2020-05-24"), None, None),
}
COLUMNS = {
    ("Reddit", "forecast", "NDCG@20"): "Forecast Reddit",
    ("Congress", "forecast", "NDCG@20"): "Forecast Congress",
    ("Beer", "forecast", "NDCG@20"): "Forecast beer",
    ("Reddit", "same interval", "NDCG@20"): "Upvotes",
    ("Reddit", "same interval, online", "NDCG@20"): "Upvotes, online topics",
    ("Reddit", "detection", "precision@k, sum over time"): "P@100 sum",
    ("Reddit", "detection", "precision@k, max over time"): "P@100 max",
    ("Reddit", "detection", "ROC AUC, sum over time"): "AUC sum",
    ("Congress", "detection", "rank correlation, sum over time"): "Followers ρ",
}
NO_NETWORK = "TTIM without the network"
VARIANTS = {
    "Defaults": {},
    "No attention": {"layers": 0},
    "Two layers": {"layers": 2},
    "No LSTM state": {"lstm": False},
    "No silent readers": {"readers": 0},
    "Max pooling": {"pooling": "max"},
    "Sum pooling": {"pooling": "sum"},
    "ζ₂ = 0": {"zeta2": 0},
    "Ten times the steps": {"steps": 2000},
    "Eq. 9 as printed": {"objective": "paper"},
    "Eq. 9, ten times the steps": {"objective": "paper", "steps": 2000},
}


def variants(results):
    """On the validation intervals alone."""
    validation, top_words = Validation(results), results.settings.topics.top_words
    rows = [
        {"variant": name} | validation.judge(TtimSettings(**changes), top_words)
        for name, changes in VARIANTS.items()
    ]
    return pl.DataFrame(rows)


def without_network(results, labels, outcomes):
    """EVALUATION rows for the ablation that adds the silent readers straight to the reward."""
    contest, settings = Contest(results), results.settings.ttim
    measures = map(contest.measures, range(len(contest.graphs)))
    rankings = [
        Ranking(graph.users, each.reward(settings.zeta1) + settings.readers * each.bystanders)
        for graph, each in zip(contest.graphs, measures, strict=True)
    ]
    contest.baselines = [Baseline(NO_NETWORK, rankings)]
    comparisons, _ = detect({MODEL: contest}, labels)
    if outcomes is not None:
        comparisons.append(same_interval(contest, MODEL, outcomes))
    return pl.concat(comparison.rows() for comparison in comparisons).filter(method=NO_NETWORK)


def top_ten_overlap(results):
    totals = results.scan(SCORES).group_by("topic", "user").agg(pl.col("score").sum()).collect()
    tops = [set(topic.top_k(10, by="score")["user"]) for topic in totals.partition_by("topic")]
    return float(np.mean([len(a & b) / 10 for a, b in combinations(tops, 2)]))


def judge(name, seed, folder):
    """One data set and seed: EVALUATION rows, and sentences."""
    source, interval, (since, until), labels, outcomes = SETS[name]
    options = {"since": since, "until": until, "interval": interval, "settings": {"seed": seed}}
    stores = {way: folder / f"{name}-{way}-{seed}" for way in ("standard", "online")}
    api.backfill(DATA / source, store=stores["online"], **options)
    standard = None
    if labels:
        api.run(DATA / source, store=stores["standard"], **options)
        standard = Store(stores["standard"]).results()
    truths = (
        labels and pl.read_csv(DATA / labels),
        outcomes and pl.read_parquet(DATA / outcomes).rename({"upvotes": "value"}),
    )
    table, sentences = evaluate(standard, Store(stores["online"]).results(), *truths)
    if standard:
        table = pl.concat([table, without_network(standard, *truths)], how="vertical_relaxed")
        sentences.append(f"Two topics' top tens overlap by {top_ten_overlap(standard):.0%} on average.")
    return table.with_columns(data=pl.lit(name)), sentences


def summary(tables):
    """The mean over the seeds, a row for each method."""
    names = pl.DataFrame(
        [(*key, name) for key, name in COLUMNS.items()], ["data", "test", "metric", "column"], orient="row"
    )
    rows = names.join(pl.concat(tables), on=["data", "test", "metric"], maintain_order="left_right")
    return rows.pivot("column", index="method", values="value", aggregate_function="mean")


def run(quick):
    if not DATA.exists():
        return [
            {
                "work": "TTIM evaluation",
                "input": "real data",
                "method": "influence",
                "seconds": None,
                "note": "skipped: no data",
            }
        ]
    rows = []
    with TemporaryDirectory() as folder:
        for name in ["Reddit"] if quick else SETS:
            started = time.perf_counter()
            _, sentences = judge(name, 0, Path(folder))
            seconds = time.perf_counter() - started
            work = "TTIM fits and all baselines"
            rows.append(
                {"work": work, "input": name, "method": "influence", "seconds": seconds, "note": sentences[0]}
            )
    return rows


def main(folder):
    tables = []
    for seed in range(3):
        for name in SETS:
            table, sentences = judge(name, seed, folder)
            tables.append(table)
            print(*(f"{name}, seed {seed}. {sentence}" for sentence in sentences), sep="\n", flush=True)
    style = {
        "tbl_formatting": "MARKDOWN",
        "tbl_hide_column_data_types": True,
        "tbl_hide_dataframe_shape": True,
    }
    with pl.Config(**style, tbl_rows=-1, tbl_cols=-1, tbl_width_chars=300, float_precision=3):
        print(summary(tables), variants(Store(folder / "Reddit-standard-0").results()), sep="\n\n")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
