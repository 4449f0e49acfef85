"""Chooses TTIM's constants and defaults on the intervals from 50% to 70%, with each community left out.

Run: python -m tests.benchmarks.ttim_selection [FOLDER]. It writes ttim_choices.json: what is chosen without
each community, and without "nobody", which is what ships. The tables that it prints are the ablations.
"""

import json
import sys
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import jax
import numpy as np
import polars as pl

from tests.benchmarks.forecast_gates import NOBODY, gates_without
from tests.benchmarks.ttim_sets import LIKED, OTHER_SETS, SETS, Community, forecast_ndcg, markdown
from tests.benchmarks.worth_prior import prior_without
from ttim_core import constants
from ttim_core.worth import PRIOR

CHOICES = Path(__file__).with_name("ttim_choices.json")
NEVER = 1e9
# Each is varied with the others at their first values. The last switches it off. Settings are in lower case.
OF_THE_SCORE = {
    "zeta1": (0.5, 0.25, 1.0, 0.0),
    "readers": (8.0, 4.0, 16.0, 0.0),
    "ATTENTION_SPAN": (10.0, 3.0, 30.0, NEVER),
    "FREE_POSTS": (4.0, 2.0, 8.0, NEVER),
    "POSTS_PER_ACT": (2.0, 1.0, 4.0, 0.0),
    "LOOSE_ACTS": (10.0, 3.0, 30.0, 1 / NEVER),
    "WEIGHT_PRIOR": (10.0, 1.0, 3.0, NEVER),
    "LIKES_POWER": (0.8, 0.6, 1.0),
    "AUTHOR_PRIOR": (10.0, 3.0, 30.0, NEVER),
    "POST_PRIOR": (1.0, 0.3, 3.0, NEVER),
}
OF_A_FIRST_INTERVAL = {"WEAK_TIE": (0.1, 0.0, 0.3, 1.0)}
OF_THE_FORECAST = {
    "RATES": ([1.0, 0.4, 0.12, 0.03], [1.0, 0.25, 0.06, 0.015], [1.0] * 4),
    "FORECAST_FREEDOM": (0.4, 0.15, 1.0),
    "AVERAGING_RATE": (0.01, 1.0),
    "window": (3, 2),
}
# The likes of these intervals teach, and the validation intervals follow them.
TAUGHT_PART = 0.5
# It has learned nothing from any community.
BLANK_PRIOR = {part: dict.fromkeys(weights, 0.0) for part, weights in PRIOR.items()}


@contextmanager
def chosen(values):
    """Sets the constants among the `values`, and yields the settings."""
    with ExitStack() as stack:
        for name in filter(str.isupper, values):
            value = np.array(values[name], np.float32) if isinstance(values[name], list) else values[name]
            stack.enter_context(mock.patch.object(constants, name, value))
        yield {name: value for name, value in values.items() if name.islower()}


def judge_score(community, prior, settings):
    """Against the same interval's likes: with none in the input, and with those of the first half.

    A community that has none is judged by the next interval's engagement.
    """
    end, judged = community.late[0], community.contest.validation
    if community.name not in LIKED:
        made = community.rewards(community.graphs()[: end - 1], prior, "as_it_fell", **settings)
        return forecast_ndcg(community.contest, made, judged)
    made = (community.rewards(community.graphs(part)[:end], prior, **settings) for part in (0, TAUGHT_PART))
    return np.mean([community.ndcg(rankings, judged) for rankings in made])


def judge_first_interval(community, prior, settings):
    """Each is valued alone, with λ unlearned, and judged by the next one's engagement."""
    judged = community.contest.validation
    graphs = community.graphs()[: community.late[0] - 1]
    made = [community.rewards([graph], prior, "as_it_fell", **settings)[0] for graph in graphs]
    return forecast_ndcg(community.contest, made, judged)


def judge_forecast(community, prior, settings):
    chain = community.chain
    with chosen(gates_without(community.name)):
        made = community.forecasts(chain.graphs[: chain.test[0] - 1], prior, **settings)
    jax.clear_caches()  # sixty compiled networks are more than a process can map
    return forecast_ndcg(chain, made, chain.validation)


def first_values(grid):
    return {name: values[0] for name, values in grid.items()}


class Search:
    """One group of constants. The others keep the values that searches start from."""

    def __init__(self, grid, judge, communities, prior_for):
        self.grid, self.judge, self.communities, self.prior_for = grid, judge, communities, prior_for
        self._judged = cache(self._judge)

    def _judge(self, name, prior, values):
        start = first_values(OF_THE_SCORE | OF_A_FIRST_INTERVAL | OF_THE_FORECAST)
        with chosen(start | json.loads(values)) as settings:
            return self.judge(self.communities[name], json.loads(prior), settings)

    def figure(self, name, left_out, values):
        return self._judged(name, json.dumps(self.prior_for(name, left_out)), json.dumps(values))

    def choose(self, left_out):
        """Of each constant, the value that loses least where it loses most, on the other communities."""
        start, others, best = first_values(self.grid), [n for n in self.communities if n != left_out], {}
        for constant, values in self.grid.items():
            figures = np.array(
                [[self.figure(n, left_out, start | {constant: v}) for n in others] for v in values]
            )
            best[constant] = values[np.argmin((figures.max(axis=0) - figures).max(axis=1))]
        return best

    def ablations(self):
        start = first_values(self.grid)
        rows = {"(none)": start} | {f"`{name}`": start | {name: self.grid[name][-1]} for name in self.grid}
        return pl.DataFrame(
            {"Switched off": label} | {name: self.figure(name, NOBODY, each) for name in self.communities}
            for label, each in rows.items()
        )


def searches(communities):
    """A community is judged under a prior that has seen neither it nor the one left out."""
    with chosen(first_values(OF_THE_SCORE)) as settings:
        prior = cache(lambda names: prior_without(names, communities, **settings))
        priors = {(a, b): prior(frozenset({a, b} & {*LIKED})) for a in LIKED for b in (*SETS, NOBODY)}
    main_sets = {name: communities[name] for name in SETS}
    yield Search(OF_THE_SCORE, judge_score, main_sets, lambda *names: priors.get(names, BLANK_PRIOR))
    yield Search(OF_A_FIRST_INTERVAL, judge_first_interval, main_sets, lambda *_: BLANK_PRIOR)
    yield Search(OF_THE_FORECAST, judge_forecast, communities, lambda *_: BLANK_PRIOR)


def select(search):
    choices = {left_out: search.choose(left_out) for left_out in (*search.communities, NOBODY)}
    shown = [{"Left out": name} | {k: str(v)[:28] for k, v in each.items()} for name, each in choices.items()]
    print(markdown(pl.DataFrame(shown)))
    for name in search.communities:
        tried = first_values(search.grid), choices[name], choices[NOBODY]
        start, left_out, ships = (search.figure(name, NOBODY, values) for values in tried)
        print(f"{name}: {start:.4f} at the start, {left_out:.4f} left out, {ships:.4f} as it ships")
    print(markdown(search.ablations(), 4), flush=True)
    return choices


def main(folder):
    communities = {name: Community(name, 0, folder) for name in SETS | OTHER_SETS}
    found = list(map(select, searches(communities)))
    choices = {
        name: {k: v for each in found for k, v in each.get(name, each[NOBODY]).items()}
        for name in (*communities, NOBODY)
    }
    lines = (f"  {json.dumps(name)}: {json.dumps(values)}" for name, values in choices.items())
    CHOICES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
