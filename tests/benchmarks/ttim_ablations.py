"""Each hand-set constant switched off in turn, on the intervals before the last 30%.

Run: python -m tests.benchmarks.ttim_ablations [FOLDER]. Each community's prior comes from the others.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import polars as pl

from tests.benchmarks.ttim_sets import LIKED, SETS, Community, markdown
from tests.benchmarks.worth_prior import prior_without
from ttim_core import constants, training

NEVER = 1e9
OF_THE_SCORE = {
    "ATTENTION_SPAN": NEVER,
    "FREE_POSTS": NEVER,
    "POSTS_PER_ACT": 0,
    "LOOSE_ACTS": 1 / NEVER,
    "QUESTION_WORTH": 1,
    "FREE_QUESTIONS": NEVER,
    "QUESTIONS_PER_ANSWER": 0,
    "WEIGHT_PRIOR": 0.01,
    "LIKES_POWER": 1,
    "AUTHOR_PRIOR": NEVER,
    "POST_PRIOR": NEVER,
    "PRIOR_KEPT": 0,
}
OF_THE_FORECAST = {
    "FORECAST_GATES": np.full(len(constants.FORECAST_GATES), 1 / len(constants.FORECAST_GATES)),
    "WEIGHT_DECAY": 0,
    "AVERAGING_RATE": 1,
}
# These intervals teach, and the others before the last 30% are judged.
TAUGHT_PART = 0.5


def judge_score(communities, priors):
    row = {}
    for name, community in communities.items():
        end = community.late[0]
        plain = community.scores(community.graphs()[:end], priors[name], steps=1)
        if name not in LIKED:
            row[f"{name}, overlap"] = community.overlap(plain)
            continue
        taught = community.scores(community.graphs(TAUGHT_PART)[:end], priors[name], steps=1)
        row[name] = community.ndcg(plain, [t for t in community.judged if t < end])
        row[f"{name}, likes"] = community.ndcg(taught, community.contest.validation)
    return row


def judge_forecast(communities, priors):
    training.cached_network.cache_clear()
    row = {}
    for name, community in communities.items():
        end = community.late[0]
        made = community.forecasts(community.graphs()[:end], priors[name])
        row[name] = community.forecast_ndcg(made, range(end // 3, end))
    return row


def main(folder):
    communities = {name: Community(name, 0, folder) for name in SETS}
    priors = {name: prior_without(name, communities) for name in SETS}
    for judge, switches in ((judge_score, OF_THE_SCORE), (judge_forecast, OF_THE_FORECAST)):
        rows = [{"Without": "(defaults)"} | judge(communities, priors)]
        for name, value in switches.items():
            with mock.patch.object(constants, name, value):
                rows.append({"Without": f"`{name}`"} | judge(communities, priors))
        print(markdown(pl.DataFrame(rows)), flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
