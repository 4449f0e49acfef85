"""λ, the weight of each interaction type (Table V): the later engagement that one act of it foretells.

A user's engagement in the next interval is Poisson, with a mean that is linear in the acts of each type
received now, the posts written and a constant. EM fits it, and its sums carry over from night to night.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from ttim_core import constants
from ttim_core.graph import IS_ENGAGEMENT, TYPES, Graph, padded, positions_in
from ttim_core.reward import TypeWeights, credit_per_act, vouched_posts

CAUSES = TYPES + 2
EM_PASSES = 30


class TypeStatistics(NamedTuple):
    """For each cause: how much of it there was, and how much later engagement it is credited with."""

    exposure: Float[np.ndarray, " cause"] = np.zeros(CAUSES, np.float32)
    credited: Float[np.ndarray, " cause"] = np.zeros(CAUSES, np.float32)

    def weights(self) -> TypeWeights:
        is_answer = np.flatnonzero(IS_ENGAGEMENT)
        usual = (self.credited[is_answer].sum() + 1) / (self.exposure[is_answer].sum() + 1)
        # The last entry is for a post.
        acts, prior = constants.AUTHOR_PRIOR, np.append(np.where(IS_ENGAGEMENT, 1.0, constants.WEAK_TIE), 1.0)
        weights = (self.credited[:-1] / usual + acts * prior) / (self.exposure[:-1] + acts)
        return TypeWeights(weights[:TYPES].astype(np.float32), float(weights[TYPES]))


def _causes(graph: Graph) -> Float[np.ndarray, "user cause"]:
    cells = graph.influencer.astype(np.int64) * TYPES + graph.type
    credit = credit_per_act(graph) * graph.trust * graph.count
    acts = np.bincount(cells, credit, graph.size * TYPES).reshape(-1, TYPES)
    return np.column_stack(
        [acts, vouched_posts(graph.posts.sum(axis=1), acts @ IS_ENGAGEMENT), np.ones(graph.size)]
    )


def gather_evidence(graphs: Sequence[Graph], earlier: TypeStatistics) -> TypeStatistics:
    """Add what each of the consecutive `graphs` foretold of the next."""
    if len(graphs) < 2:
        return earlier
    causes_of, later_of = [], []
    for (graph, now), (following, then) in pairwise((graph, _causes(graph)) for graph in graphs):
        rows = slice(None) if graph.is_whole is None else graph.is_whole
        causes_of.append(now[rows])
        later_of.append(
            padded(then[:, :TYPES] @ IS_ENGAGEMENT)[positions_in(following.users, graph.users[rows])]
        )
    causes, later = np.concatenate(causes_of), np.concatenate(later_of)
    # Without this a few hubs would decide everything.
    sample_weight = 1 / np.sqrt(causes.sum(axis=1))
    exposure = earlier.exposure + sample_weight @ causes
    causes, later = causes[later > 0], (sample_weight * later)[later > 0]
    credited = exposure
    for _ in range(EM_PASSES):
        rates = (credited + 1e-3) / (exposure + 1)
        credited = earlier.credited + rates * (later / (causes @ rates) @ causes)
    return TypeStatistics(exposure.astype(np.float32), credited.astype(np.float32))
