"""What trust does to each measure of quality, and to the time of a run: the tables of docs/trust.md.

Run: python -m tests.benchmarks.trust_quality [FOLDER [COMMUNITY...]]. The stores are kept in FOLDER.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from data_contracts.tables.sictr import SICTR_EVALUATION
from data_contracts.tables.trust import PROFILES, SUSPECTS
from flows.engine.build import build_step
from flows.engine.runner import Runner
from flows.evaluation.ttim import detect
from flows.stages import trust
from tests.benchmarks.commands import DATA
from tests.benchmarks.ttim_quality import LABELS
from tests.benchmarks.ttim_sets import LIKED, SETS, TRAINED_PART, Community, forecast_ndcg, markdown


def figures(community):
    graphs, results = community.graphs(), community.answers.results
    yield "Forecast, NDCG@20", forecast_ndcg(community.contest, community.forecasts(graphs), community.late)
    if community.name in LIKED:
        yield "Likes unseen, NDCG@20", community.ndcg(community.scores(graphs), community.judged)
        taught = community.scores(community.graphs(TRAINED_PART))
        yield "Early likes seen, NDCG@20", community.ndcg(taught, community.late)
    if community.name in LABELS:
        path, metric, column = LABELS[community.name]
        community.contest.baselines = []  # they take minutes, and trust does not move them
        comparisons, _ = detect({"TTIM": community.contest}, pl.read_csv(DATA / path))
        yield from ((column, each.rows()["value"][0]) for each in comparisons if each.metric == metric)
    for test, metric, value in (
        results.read(SICTR_EVALUATION).filter("is_model")["test", "metric", "value"].rows()
    ):
        yield f"`predict`: {test}, {metric}", value


def compare(name, folder, seed=0):
    started = time.process_time()
    community = Community(name, seed, folder, trust={"enabled": True})
    whole, started, results = time.process_time() - started, time.process_time(), community.answers.results
    build_step(trust.STEP, results, Runner(results.settings.run), force=True)
    own = time.process_time() - started
    suspects, authors = results.read(SUSPECTS).height, results.read(PROFILES)["is_author"].sum()
    print(
        f"{name}: trust takes {own:.1f} s of {whole:.1f} s of CPU, and lists {suspects} of {authors} authors"
    )
    with_trust = dict(figures(community))
    for figure, value in figures(Community(name, seed, folder, trust={"enabled": False})):
        yield {"community": name, "figure": figure, "without": value, "with": with_trust[figure]}


def run(quick):
    with TemporaryDirectory() as folder:
        names = (["beer"] if quick else SETS) if DATA.exists() else []
        return [row for name in names for row in compare(name, Path(folder))]


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for name in sys.argv[2:] or SETS:
            rows = compare(name, Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
            print(markdown(pl.DataFrame(rows)), flush=True)
