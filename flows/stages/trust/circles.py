"""Small groups that respond to one another a great deal, and that hardly anyone else responds to."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csgraph

from data_contracts.kernels import kernel
from flows.stages.trust.evidence import ByTie, Finding, Ties, Users, counted

# A member gives and gets at least this many acts, and a circle has at least this many.
MEMBER_ACTS, CIRCLE_ACTS = 3, 12
# Two people who quarrel or help each other are common, so it takes more to doubt a pair.
PAIR_ACTS = 36
LARGEST_CIRCLE = 200
# For each outsider who responds to a circle it has this many acts inside, and this many members.
ACTS_PER_OUTSIDER, MEMBERS_PER_OUTSIDER = 10, 0.5
# A group that draws this share of all who respond is the community, and circles that hold it are its custom.
COMMUNITY = 1 / 3
_SWEEPS = 6


def _by_main_ties(ties: Ties, is_active: Users) -> Int[np.ndarray, " user"]:
    """Groups that reach one another by the ties that bring each the bulk of their responses."""
    typical = ties.received(ties.acts**2) / np.maximum(ties.received(ties.acts), 1)
    is_main = (2 * ties.acts >= typical[ties.influencer]) & is_active[ties.influencer] & is_active[ties.actor]
    return csgraph.connected_components(ties.graph(is_main), connection="strong")[1]


def _by_vote(ties: Ties, is_active: Users) -> Int[np.ndarray, " user"]:
    """Label propagation, which finds a circle whose acts are spread thinly over many pairs."""
    graph, labels = ties.graph(is_active[ties.influencer] & is_active[ties.actor]), np.arange(ties.users)
    _propagate(graph.indptr, graph.indices, graph.data, labels)
    return labels


@kernel
def _propagate(
    starts: Int[np.ndarray, " user+1"],
    actors: Int[np.ndarray, " tie"],
    acts: Float[np.ndarray, " tie"],
    labels: Int[np.ndarray, " user"],
) -> None:
    """Each takes the label that most of the responses to them bear, and the lowest of equals."""
    votes = np.zeros(len(labels))
    for _ in range(_SWEEPS):
        for user in range(len(labels)):
            best, most = labels[user], 0.0
            for tie in range(starts[user], starts[user + 1]):
                label = labels[actors[tie]]
                votes[label] += acts[tie]
                if votes[label] > most or (votes[label] == most and label < best):
                    best, most = label, votes[label]
            for tie in range(starts[user], starts[user + 1]):
                votes[labels[actors[tie]]] = 0
            labels[user] = best


def _outsiders(ties: Ties, labels: Int[np.ndarray, " user"], among: Bool[np.ndarray, " tie"]) -> np.ndarray:
    """For each label, how many people outside it respond to its members."""
    circle = labels[ties.influencer]
    is_outside = among & (circle != labels[ties.actor]) & (circle < ties.users)
    pairs = np.unique(circle[is_outside] * ties.users + ties.actor[is_outside])
    return np.bincount(pairs // ties.users, minlength=ties.users + 1)


def closed_circles(ties: Ties, trust: ByTie, is_open: Users) -> Iterator[Finding]:
    """Only an outsider who has `trust` opens a circle. A label of `ties.users` stands for no group."""
    is_active = np.minimum(ties.received(ties.acts), ties.given(ties.acts)) >= MEMBER_ACTS
    nowhere, is_trusted = ties.users, trust > 0.5
    most = COMMUNITY * np.count_nonzero(ties.given())
    for grouping in (_by_main_ties, _by_vote):
        labels = np.where(is_active, grouping(ties, is_active), nowhere).astype(np.int64)
        sizes = np.bincount(labels, minlength=nowhere + 1)
        labels[(sizes[labels] < 2) | (sizes[labels] > LARGEST_CIRCLE)] = nowhere
        labels[(sizes + _outsiders(ties, labels, is_trusted))[labels] > most] = nowhere
        # Someone with an audience of their own lends it to no circle, and belongs to none.
        own_audience = ties.received(is_trusted & (labels[ties.influencer] != labels[ties.actor]))
        labels[own_audience > sizes[labels]] = nowhere

        circle, sizes = labels[ties.influencer], np.bincount(labels, minlength=nowhere + 1)
        inside = np.bincount(circle, ties.acts * (circle == labels[ties.actor]), nowhere + 1)
        opening = np.bincount(circle, ties.acts * trust * (circle != labels[ties.actor]), nowhere + 1)
        outsiders = _outsiders(ties, labels, is_trusted)
        is_closed = (
            (inside >= np.where(sizes == 2, PAIR_ACTS, CIRCLE_ACTS))
            & (inside >= np.maximum(ACTS_PER_OUTSIDER * outsiders, opening))
            & (sizes >= MEMBERS_PER_OUTSIDER * outsiders)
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
