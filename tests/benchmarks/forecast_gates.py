"""Learns where the forecast's gates start, from the first 70% of eight communities' intervals.

Run: python -m tests.benchmarks.forecast_gates [FOLDER]. It writes forecast_gates.json: what is learned
without each community, and without "nobody", which is `constants.FORECAST_GATES`.
"""

import json
import sys
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize

from data_contracts.settings.ttim import TtimSettings
from flows.metrics.rankings import DEPTH
from tests.benchmarks.ttim_sets import OTHER_SETS, SETS, Community
from ttim_core.frames import FORECAST_PARTS, SCORE_PARTS, Memory, build_frames, observe
from ttim_core.graph import positions_in
from ttim_core.type_weights import TypeStatistics, gather_evidence
from ttim_core.worth import PRIOR, experience_from

GATES, NOBODY = Path(__file__).with_suffix(".json"), "nobody"
# A list is read from the top, so only so many of each topic's most prominent cells compete.
CANDIDATES = 5 * DEPTH
# It holds the gates' logarithms together.
RIDGE = 3e-4
EVEN = np.log(1 / FORECAST_PARTS)


def gates_without(name):
    return {"FORECAST_GATES": json.loads(GATES.read_text())[name]}


def contests_in(graphs):
    """For each topic in each interval, the candidates' parts, and their part in the next one's ideal DCG."""
    settings, weights = TtimSettings(), gather_evidence(graphs, TypeStatistics()).weights()
    seen = map(partial(observe, type_weights=weights, settings=settings, top_words=10), graphs)
    discounts, found = 1 / np.log2(np.arange(DEPTH) + 2), []
    for frame, later in pairwise(build_frames(seen, Memory(experience_from(PRIOR)), settings)):
        for topic in np.flatnonzero(~graphs[0].is_blank):
            cells = np.flatnonzero(frame.topic[:-1] == topic)
            best = -np.sort(-later.gain[later.topic == topic])[:DEPTH]
            # Young averages are all alike, whatever their rates.
            if frame.age >= len(graphs) // 3 and len(cells) >= CANDIDATES and best.any():
                rows = cells[np.argsort(-frame.prominence[cells])[:CANDIDATES]]
                parts = frame.inputs(rows)[:, SCORE_PARTS : SCORE_PARTS + FORECAST_PARTS]
                gains = later.gain[positions_in(later.keys, frame.keys[rows])]
                found.append((parts, gains / (best @ discounts[: len(best)])))
    return tuple(map(np.stack, zip(*found, strict=True)))


def learn_gates(communities):
    """Each of the `communities` counts alike. The floor and the slope are those of `Outputs.calibrated`."""

    @jax.jit
    @jax.value_and_grad
    def loss(weights):
        gates, (floor, slope), total = weights[:-2], weights[-2:], 0
        for parts, gains in communities:
            logits = jnp.exp(slope) * jnp.log(parts @ jnp.exp(gates) + jnp.exp(floor))
            total -= (gains * jax.nn.log_softmax(logits)).sum(axis=1).mean()
        return total / len(communities) + RIDGE * jnp.square(gates - EVEN).sum()

    start = np.append(np.full(FORECAST_PARTS, EVEN), [EVEN, 0])
    return np.exp(minimize(loss, start, jac=True).x[:-2]).round(3).tolist()


def main(folder):
    chains = {name: Community(name, 0, folder).chain for name in SETS | OTHER_SETS}
    contests = {name: contests_in(chain.graphs[: chain.test[0]]) for name, chain in chains.items()}
    lines = []
    for left_out in (*contests, NOBODY):
        gates = learn_gates([each for name, each in contests.items() if name != left_out])
        lines.append(f"  {json.dumps(left_out)}: {json.dumps(gates)}")
    GATES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
