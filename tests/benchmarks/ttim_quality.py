"""TTIM beside its baselines on the real communities: the tables of docs/evaluation-ttim.md.

Run: python -m tests.benchmarks.ttim_quality [FOLDER]. The stores are kept in FOLDER, if one is given.
"""

import json
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from data_contracts.settings.ttim import TtimSettings
from flows.evaluation.ttim import detect, forecast
from flows.evaluation.ttim.contest import Baseline
from flows.metrics.rankings import Ranking
from flows.metrics.verdicts import MODEL, ONLINE_MODEL
from flows.stages.ttim.compilation import keeping_compiled_programs
from tests.benchmarks.commands import DATA
from tests.benchmarks.forecast_gates import gates_without
from tests.benchmarks.ttim_selection import CHOICES, OF_THE_SCORE, chosen, first_values
from tests.benchmarks.ttim_sets import (
    LIKED,
    OTHER_SETS,
    SETS,
    TRAINED_PART,
    Community,
    forecast_ndcg,
    markdown,
)
from tests.benchmarks.worth_prior import prior_without
from ttim_core.baselines.counts import reach_and_activity
from ttim_core.reward import count_acts, measure
from ttim_core.type_weights import TypeStatistics, gather_evidence
from ttim_core.worth import experience_from

# MODEL has the prior, constants and settings that were chosen without the community that it is judged on.
SHIPPED = "As it ships"
LABELS = {
    "Reddit": ("reddit-college/influencers.csv", "precision@k, sum over time", "P@100"),
    "Congress": ("congress/followers.csv", "rank correlation, sum over time", "Followers ρ"),
}
VARIANTS = {
    "No attention": {"layers": 0},
    "No LSTM state": {"lstm": False},
    "No silent readers": {"readers": 0},
    "Eq. 9 as printed": {"objective": "paper"},
}


def boosted_trees(community, prior, settings):
    """On the features and parts that the model reads, taught by the same likes."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    graphs, experience, rows = community.graphs(), experience_from(prior), []
    weights = gather_evidence(graphs, TypeStatistics()).weights()
    for graph in graphs:
        acts, _ = count_acts(graph, weights, TtimSettings(**settings))
        *_, experience, design = measure(acts, experience).appraisal
        rows.append(np.vstack(design).T)
    taught = [t for t in community.judged if t < int(TRAINED_PART * len(graphs))]
    likes = np.nan_to_num(np.concatenate([community.known[t][0] for t in taught]))
    trees = HistGradientBoostingRegressor(
        loss="poisson", min_samples_leaf=40, max_leaf_nodes=15, random_state=0
    )
    trees.fit(np.concatenate([rows[t] for t in taught]), likes)
    return community.counted([trees.predict(each) for each in rows])


def earlier_likes(community):
    """Posts, times their author's mean likes in the intervals that have any, shrunk towards everyone's."""
    taught = [likes for likes, _ in community.known[: int(TRAINED_PART * len(community.known))]]
    likes, posts = (
        community.totals(community.counted(each)).sum(axis=1)
        for each in (taught, [t * 0 + 1 for t in taught])
    )
    rate = (likes + 10 * likes.sum() / posts.sum()) / (posts + 10)
    return community.counted([rate[g.users[g.timeline.author]] for g in community.contest.graphs])


@contextmanager
def left_out(community, communities):
    """Yields the prior and the settings, and sets the constants, that were chosen without the community."""
    with chosen(json.loads(CHOICES.read_text())[community.name] | gates_without(community.name)) as settings:
        yield prior_without({community.name}, communities, **settings), settings


def earlier_reward(community):
    """The baseline's constants are the model's, so it is also judged under those that searches start from."""
    with chosen(first_values(OF_THE_SCORE)) as settings:
        graphs = community.contest.graphs
        weights = gather_evidence(graphs, TypeStatistics()).weights()
        return [Ranking(g.users, reach_and_activity(g, weights, settings["zeta1"])) for g in graphs]


def same_interval(community, communities):
    """Rows of method, column and value."""
    plain, liked, name = community.graphs(), community.graphs(TRAINED_PART), community.name
    baselines = {each.name: each.rankings for each in community.contest.baselines if each.rankings}
    baselines["Replies written"] = community.replies_written()
    baselines["Posts but comments"] = community.posts_but_comments()
    baselines["Training reward, first values"] = earlier_reward(community)
    with left_out(community, communities) as (prior, settings):
        without, taught = ({MODEL: community.scores(graphs, prior, **settings)} for graphs in (plain, liked))
        others = {
            "Untrained": community.scores(plain, prior, **settings, learning_rate=1e-12),
            **{
                each: community.scores(liked, prior, **settings | changes)
                for each, changes in VARIANTS.items()
            },
            "Boosted trees": boosted_trees(community, prior, settings),
            "Posts times earlier likes": earlier_likes(community),
        }
    without[SHIPPED], taught[SHIPPED] = community.scores(plain), community.scores(liked)
    tests = {"No likes": (without, {}, community.judged), "Early likes": (taught, others, community.late)}
    for test, (models, rivals, judged) in tests.items():
        for method, rankings in (models | rivals | baselines).items():
            yield method, f"{test}, {name}", community.ndcg(rankings, judged)
            if name != "Reddit":
                yield method, f"Accepted, {test.lower()}, {name}", community.helpers_found(rankings)


def judge(community, communities=None):
    """Without the other `communities`, only what ships is judged."""
    name, contest = community.name, community.contest
    rows = list(same_interval(community, communities)) if communities and name in LIKED else []
    chain = community.chain
    compared = forecast(chain, chain.test)
    print(f"{name}, seed {community.seed}. {compared.sentence()}", flush=True)
    found = [(compared.rows(), f"Forecast, {name}")]
    if communities:
        with left_out(community, communities) as (prior, settings):
            made = community.forecasts(chain.graphs, prior, **settings)
            scores = community.scores(community.graphs(), prior, **settings) if name in LABELS else []
        rows.append((MODEL, f"Forecast, {name}", forecast_ndcg(chain, made, chain.test)))
    if communities and name in LABELS:
        path, metric, column = LABELS[name]
        for method, rankings in {MODEL: scores, SHIPPED: list(contest.model("score"))}.items():
            rows.append((method, f"Overlap, {name}", community.overlap(rankings)))
            rows.append((method, f"Most podiums, {name}", community.most_podiums(rankings)))
        contest.baselines = [*contest.baselines, Baseline(MODEL, scores)]
        comparisons, _ = detect({SHIPPED: contest}, pl.read_csv(DATA / path))
        found += [(each.rows(), f"{column}, {name}") for each in comparisons if each.metric == metric]
    for table, column in found:
        methods = table["method"].replace(ONLINE_MODEL, SHIPPED)
        rows += [(method, column, value) for method, value in zip(methods, table["value"], strict=True)]
    return rows


def run(quick):
    row = {"work": "TTIM fits and all baselines", "input": "beer", "method": "influence", "seconds": None}
    if not DATA.exists():
        return [row | {"note": "skipped: no data"}]
    with TemporaryDirectory() as folder:
        started = time.perf_counter()
        method, column, value = judge(Community("beer", 0, Path(folder)))[0]
    return [row | {"seconds": time.perf_counter() - started, "note": f"{method}, {column}: {value:.3f}"}]


def means(rows):
    table = pl.DataFrame(rows, {"Method": pl.String, "column": pl.String, "value": pl.Float64}, orient="row")
    return markdown(table.pivot("column", index="Method", aggregate_function="mean", sort_columns=True))


@keeping_compiled_programs()
def main(folder):
    rows = []
    for seed in range(3):
        communities = {name: Community(name, seed, folder) for name in SETS}
        for community in (*communities.values(), *(Community(name, seed, folder) for name in OTHER_SETS)):
            rows += judge(community, communities)
        print(f"The mean of {seed + 1} seeds", means(rows), sep="\n", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
