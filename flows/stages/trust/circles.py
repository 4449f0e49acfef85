"""Small groups that respond to one another a great deal, and that hardly anyone else responds to."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csgraph

from data_contracts.kernels import kernel
from flows.stages.trust.evidence import ByTie, Finding, Ties, Users, counted

# A member gives and gets at least this many acts, and a circle has at least this many.
MEMBER_ACTS, CIRCLE_ACTS = 3, 15
# Two people who quarrel or help each other are common, so it takes more to doubt a pair.
PAIR_ACTS = 36
LARGEST_CIRCLE = 200
# For each outsider who responds to a circle it has this many acts inside. Colleagues spend most of
# their acts elsewhere: if less than this share stays inside, it takes the second number.
ACTS_PER_OUTSIDER, INWARD, OUTWARD_ACTS_PER_OUTSIDER = 10, 0.45, 40
# The most outsiders, over the root of its size. A party or a team has a fringe in proportion to its size.
FRINGE = 4
# A group that draws this share of all who respond is the community, and circles that hold it are its custom.
COMMUNITY = 1 / 3
_SWEEPS = 6


def _groupings(ties: Ties) -> Iterator[Int[np.ndarray, " user"]]:
    """Ways to group the active, with `ties.users` for everyone else. Each may miss what another finds."""
    is_active = np.minimum(ties.received(ties.acts), ties.given(ties.acts)) >= MEMBER_ACTS
    is_among_active = is_active[ties.influencer] & is_active[ties.actor]
    # Groups that reach one another by the ties that bring each the bulk of their responses.
    typical = ties.received(ties.acts**2) / np.maximum(ties.received(ties.acts), 1)
    main_ties = ties.graph(is_among_active & (2 * ties.acts >= typical[ties.influencer]))
    labels = csgraph.connected_components(main_ties, connection="strong")[1].astype(np.int64)
    yield np.where(is_active, labels, ties.users)
    # Label propagation finds a circle whose acts are spread thinly over many pairs. By mutual ties alone,
    # one that showers others with acts does not draw them in.
    for graph in map(ties.graph, (is_among_active, is_among_active & (ties.returned > 0))):
        labels, lots = np.arange(ties.users), np.random.default_rng(0).random(graph.nnz + _SWEEPS)
        _propagate(graph.indptr, graph.indices, graph.data, lots, labels)
        yield np.where(is_active, labels, ties.users)


@kernel
def _propagate(
    starts: Int[np.ndarray, " user+1"],
    actors: Int[np.ndarray, " tie"],
    acts: Float[np.ndarray, " tie"],
    lots: Float[np.ndarray, " lot"],
    labels: Int[np.ndarray, " user"],
) -> None:
    """Each takes the label that most of the responses to them bear. Among equals, `lots` below 1 decide."""
    votes = np.zeros(len(labels))
    for sweep in range(_SWEEPS):
        for user in range(len(labels)):
            best, most = labels[user], 0.0
            for tie in range(starts[user], starts[user + 1]):
                label = labels[actors[tie]]
                votes[label] += acts[tie]
                if votes[label] + lots[tie + sweep] > most:
                    best, most = label, votes[label] + lots[tie + sweep]
            for tie in range(starts[user], starts[user + 1]):
                votes[labels[actors[tie]]] = 0
            labels[user] = best


class _Responses(NamedTuple):
    """The few ties that lead to someone in a small group."""

    influencer: Int[np.ndarray, " tie"]
    actor: Int[np.ndarray, " tie"]
    acts: Int[np.ndarray, " tie"]
    trust: ByTie

    def opens(self, labels: Int[np.ndarray, " user"]) -> Bool[np.ndarray, " tie"]:
        return (labels[self.influencer] != labels[self.actor]) & (self.trust > 0.5)

    def outsiders(self, labels: Int[np.ndarray, " user"]) -> Int[np.ndarray, " user+1"]:
        """For each label, how many trusted people outside it respond to its members."""
        pairs = np.unique((labels[self.influencer] * len(labels) + self.actor)[self.opens(labels)])
        return np.bincount(pairs // len(labels), minlength=len(labels) + 1)


def closed_circles(ties: Ties, trust: ByTie, is_open: Users) -> Iterator[Finding]:
    nowhere, spent = ties.users, ties.given(ties.acts)
    most = COMMUNITY * np.count_nonzero(spent)
    for labels in _groupings(ties):
        sizes = np.bincount(labels, minlength=nowhere + 1)
        labels[(sizes[labels] < 2) | (sizes[labels] > LARGEST_CIRCLE)] = nowhere
        rows = np.flatnonzero((labels != nowhere)[ties.influencer])
        responses = _Responses(ties.influencer[rows], ties.actor[rows], ties.acts[rows], trust[rows])
        labels[(sizes + responses.outsiders(labels))[labels] > most] = nowhere
        # Someone with an audience of their own lends it to no circle, and belongs to none.
        labels[np.bincount(responses.influencer, responses.opens(labels), nowhere) > sizes[labels]] = nowhere

        circle, sizes = labels[responses.influencer], np.bincount(labels, minlength=nowhere + 1)
        is_inside, outsiders = circle == labels[responses.actor], responses.outsiders(labels)
        inside = np.bincount(circle, responses.acts * is_inside, nowhere + 1)
        outside = np.bincount(circle, responses.acts * responses.trust * ~is_inside, nowhere + 1)
        is_inward = inside >= INWARD * np.bincount(labels, spent, nowhere + 1)
        needed = np.where(is_inward, ACTS_PER_OUTSIDER, OUTWARD_ACTS_PER_OUTSIDER) * np.maximum(outsiders, 1)
        is_closed = (
            (inside >= np.where(sizes == 2, PAIR_ACTS, CIRCLE_ACTS))
            & (inside >= np.maximum(needed, outside))
            & (outsiders <= FRINGE * np.sqrt(sizes))
        )
        members = np.flatnonzero(is_closed[labels] & (labels != nowhere) & is_open)
        first: dict[int, int] = {}
        for user, label in zip(members, labels[members], strict=True) if len(members) <= most else ():
            others = counted(outsiders[label], "other account") if outsiders[label] else "nobody else"
            reason = (
                f"One of {sizes[label]} accounts that responded to one another {inside[label]:,.0f} times, "
                f"while {others} responded to any of them."
            )
            yield Finding(user, first.setdefault(label, int(user)), "circle", reason)
