"""Fits what a new community starts from: ttim_core/worth_prior.json.

Run: python -m tests.benchmarks.worth_prior [FOLDER]. It reads the first 60% of each community's intervals.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from data_contracts.settings.ttim import TtimSettings
from tests.benchmarks.ttim_sets import LIKED, TRAINED_PART, Community
from ttim_core import constants
from ttim_core.graph import Kind
from ttim_core.learning import Belief, Design, slope_and_curvature
from ttim_core.reward import count_acts, measure
from ttim_core.type_weights import TypeStatistics, gather_evidence
from ttim_core.worth import FEATURES, FROM_EXPERIENCE, PART_NAMES, PRIOR, experience_from, when_written

# Communities differ far more than their sizes suggest, so each counts as only this many liked posts.
COMMUNITY_POSTS = 10
# Slopes travel less well than rates do, so they are pulled harder towards 0.
SLOPE_RIDGE, RATE_RIDGE = 30.0, 3.0
# What experience adds is alike everywhere. Comments exist only where a source marks them, by the same rules.
RIDGES = dict.fromkeys(FROM_EXPERIENCE, RATE_RIDGE) | {"is a comment": 0.3}


def fit_together(communities, firmness):
    """Each community is a list of (design, outcomes), one for each interval."""
    weights = np.zeros(len(firmness))
    for _ in range(8):
        gradient, curvature = -firmness * weights, np.diag(firmness)
        for intervals in communities:
            found = [slope_and_curvature(weights, *each) for each in intervals if each[1].any()]
            part = COMMUNITY_POSTS / sum(np.count_nonzero(outcomes) for _, outcomes in intervals)
            gradient = gradient + part * sum(each for each, _ in found)
            curvature = curvature + part * sum(each for _, each in found)
        step = np.linalg.solve(curvature, gradient)
        weights += step / max(1, np.abs(step).max())
    return weights


def _own(graph, design, outcomes):
    rows = (graph.timeline.kind != Kind.REPOST) & ~np.isnan(outcomes)
    return Design(design.features[:, rows], design.parts[:, rows]), outcomes[rows]


def fit_prior(communities, **settings):
    """From each community's graphs."""
    counted = []
    for graphs in (graphs[: int(TRAINED_PART * len(graphs))] for graphs in communities):
        type_weights = gather_evidence(graphs, TypeStatistics()).weights()
        counted.append([count_acts(graph, type_weights, TtimSettings(**settings))[0] for graph in graphs])
    thanked = [[_own(a.graph, when_written(a.design), a.places.thanks) for a in acts] for acts in counted]
    written, names = list(PRIOR["thanks"]), FEATURES
    slopes = fit_together(thanked, np.full(len(written) + 1, SLOPE_RIDGE))[:-1]
    # Of the present prior, only the names of its weights matter here.
    start = experience_from(PRIOR)._replace(thanks=Belief.around(np.append(slopes, 0)))

    liked = []
    for intervals in counted:
        experience = start
        liked.append([])
        for acts in intervals:
            *_, requests, experience, design = measure(acts, experience).appraisal
            # Until a community's own likes show that it values questions, asking for help earns little.
            likes = acts.graph.timeline.likes * (1 - requests)
            liked[-1].append(_own(acts.graph, design, likes**constants.LIKES_POWER))
    ridges = [RIDGES.get(name, SLOPE_RIDGE) for name in names] + [RATE_RIDGE] * len(PART_NAMES)
    weights = fit_together(liked, np.array(ridges))
    return {
        part: dict(zip(keys, values.round(3).tolist(), strict=True))
        for part, keys, values in (
            ("thanks", written, slopes),
            ("slopes", names, weights[: len(names)]),
            ("rates", PART_NAMES, weights[len(names) :]),
        )
    }


def prior_without(left_out, communities, **settings):
    return fit_prior(
        [communities[name].graphs(TRAINED_PART) for name in LIKED if name not in left_out], **settings
    )


def main(folder):
    prior = prior_without((), {name: Community(name, 0, folder) for name in LIKED})
    (Path(constants.__file__).parent / "worth_prior.json").write_text(json.dumps(prior, indent=2) + "\n")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
