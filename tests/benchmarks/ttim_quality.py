"""TTIM beside its baselines on the real communities: the tables of docs/evaluation-ttim.md.

Run: python -m tests.benchmarks.ttim_quality [FOLDER]. The stores are kept in FOLDER, if one is given.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from data_contracts.settings.ttim import TtimSettings
from flows.evaluation.full import refitted
from flows.evaluation.ttim import detect, forecast
from flows.evaluation.ttim.contest import Baseline, Contest
from flows.metrics.verdicts import MODEL, ONLINE_MODEL
from tests.benchmarks.commands import DATA
from tests.benchmarks.ttim_sets import LIKED, OTHER_SETS, SETS, TRAINED_PART, Community, markdown
from tests.benchmarks.worth_prior import prior_without
from ttim_core.places import as_matrix
from ttim_core.reward import measure
from ttim_core.type_weights import TypeStatistics, gather_evidence
from ttim_core.worth import PRIOR, experience_from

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


def boosted_trees(community, prior):
    """On the features and parts that the model reads, taught by the same likes."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    graphs, experience, rows = community.graphs(), experience_from(prior), []
    weights = gather_evidence(graphs, TypeStatistics()).weights()
    for graph in graphs:
        appraisal = measure(graph, weights, experience, TtimSettings()).appraisal
        experience = appraisal.experience
        rows.append(np.vstack([as_matrix(appraisal.features), appraisal.parts]).T)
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


def same_interval(community, prior):
    """Rows of method, column and value."""
    plain, liked, name = community.graphs(), community.graphs(TRAINED_PART), community.name
    baselines = {each.name: each.rankings for each in community.contest.baselines if each.rankings}
    baselines["Replies written"] = community.replies_written()
    without = {MODEL: community.scores(plain, prior), "With the prior that ships": community.scores(plain)}
    taught = {
        MODEL: community.scores(liked, prior),
        "With the prior that ships": community.scores(liked),
        "Untrained": community.scores(plain, prior, learning_rate=1e-12),
        **{variant: community.scores(liked, prior, **changes) for variant, changes in VARIANTS.items()},
        "Boosted trees": boosted_trees(community, prior),
        "Posts times earlier likes": earlier_likes(community),
    }
    for method, rankings in (without | baselines).items():
        yield method, f"No likes, {name}", community.ndcg(rankings, community.judged)
        if name != "Reddit":
            yield method, f"Accepted, {name}", community.helpers_found(rankings)
    for method, rankings in (taught | baselines).items():
        yield method, f"Early likes, {name}", community.ndcg(rankings, community.late)
    if name != "Reddit":
        yield f"{MODEL}, with early likes", f"Accepted, {name}", community.helpers_found(taught[MODEL])


def judge(community, prior):
    name, contest = community.name, community.contest
    rows = list(same_interval(community, prior)) if name in LIKED else []
    chain = Contest(refitted(community.results, is_online=True))
    compared = forecast(chain, chain.test)
    print(f"{name}, seed {community.seed}. {compared.sentence()}", flush=True)
    found = [(compared.rows(), f"Forecast, {name}")]
    if name in LABELS:
        path, metric, column = LABELS[name]
        scores = community.scores(community.graphs(), prior)
        rows.append((MODEL, f"Overlap, {name}", community.overlap(scores)))
        contest.baselines = [*contest.baselines, Baseline("left out", scores)]
        comparisons, _ = detect({"as it ships": contest}, pl.read_csv(DATA / path))
        found += [(each.rows(), f"{column}, {name}") for each in comparisons if each.metric == metric]
    names = {ONLINE_MODEL: MODEL, "left out": MODEL, "as it ships": "With the prior that ships"}
    for table, column in found:
        rows += [
            (names.get(method, method), column, value) for method, value in table["method", "value"].rows()
        ]
    return rows


def run(quick):
    row = {"work": "TTIM fits and all baselines", "input": "beer", "method": "influence", "seconds": None}
    if not DATA.exists():
        return [row | {"note": "skipped: no data"}]
    with TemporaryDirectory() as folder:
        started = time.perf_counter()
        method, column, value = judge(Community("beer", 0, Path(folder)), PRIOR)[0]
    return [row | {"seconds": time.perf_counter() - started, "note": f"{method}, {column}: {value:.3f}"}]


def means(rows):
    table = pl.DataFrame(rows, {"Method": pl.String, "column": pl.String, "value": pl.Float64}, orient="row")
    return markdown(table.pivot("column", index="Method", aggregate_function="mean", sort_columns=True))


def main(folder):
    rows = []
    for seed in range(3):
        communities = {name: Community(name, seed, folder) for name in SETS}
        for name, community in communities.items():
            rows += judge(community, prior_without(name, communities))
        print(f"The mean of {seed + 1} seeds", means(rows), sep="\n", flush=True)
    print(
        "Seed 0",
        means([row for name in OTHER_SETS for row in judge(Community(name, 0, folder), PRIOR)]),
        sep="\n",
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
