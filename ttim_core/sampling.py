"""A part of a huge interval, small enough to train on."""

from dataclasses import replace

import numpy as np

from data_contracts.tables.topics import EARLIER
from ttim_core.graph import Cues, Graph, Words, padded

_GOLDEN = (5**0.5 - 1) / 2


def sample_of(graph: Graph, part: float) -> Graph:
    """This part of the users, the same in every interval, with all that they wrote and received.

    Those who responded to them come along, but are not `is_whole`.
    """
    if part >= 1:
        return graph
    posts, is_whole = graph.timeline, graph.users * _GOLDEN % 1 < part
    edges, is_own = np.flatnonzero(is_whole[graph.influencer]), padded(is_whole)[posts.author]
    rows = np.flatnonzero(is_own | (posts.target >= 0) & is_own[posts.target.clip(0)])
    is_present = padded(is_whole)
    is_present[graph.actor[edges]] = is_present[posts.author[rows]] = True
    is_present = is_present[:-1]
    user, row = padded(np.cumsum(is_present, dtype=np.int32) - 1, -1), np.full(len(is_own), EARLIER, np.int32)
    row[rows] = np.arange(len(rows))
    words, target = Words(*(each[is_present[graph.words.user]] for each in graph.words)), posts.target[rows]
    timeline = posts._replace(
        **{
            name: getattr(posts, name)[rows]
            for name in ("tick", "kind", "shares", "trust", "likes", "accepted")
        },
        author=user[posts.author[rows]],
        target=np.where(target >= 0, row[target.clip(0)], target),
        cues=Cues(*(each[rows] for each in posts.cues)),
    )
    return replace(
        graph,
        **{name: getattr(graph, name)[is_present] for name in ("users", "posts", "reposts")},
        **{name: getattr(graph, name)[edges] for name in ("type", "count", "trust", "weights")},
        influencer=user[graph.influencer[edges]],
        actor=user[graph.actor[edges]],
        words=words._replace(user=user[words.user]),
        timeline=timeline,
        is_whole=is_whole[is_present],
    )
