"""The reward and the interaction weights."""

import numpy as np
import pytest

from data_contracts.tables.adjacency import INTERACTION_TYPES
from tests.ttim_core.planted import graph_of, replies
from ttim_core.reward import measure
from ttim_core.type_weights import PRIOR, TypeStatistics, gather_evidence

EQUAL = TypeStatistics().weights()


def test_reach_has_a_second_hop_that_never_returns():
    chain = measure(replies((0, 1), (1, 2), users=3), EQUAL)
    assert chain.reach[:, 0] == pytest.approx([1 + np.log(2) / 2, 1, 0])
    pair = measure(replies((0, 1), (1, 0), users=2), EQUAL)
    assert pair.reach[:, 0] == pytest.approx([0.5, 0.5])


def test_many_people_count_for_more_than_one_who_repeats():
    reach = measure(replies(*[(0, 2)] * 50, *[(1, fan) for fan in range(3, 9)], users=9), EQUAL).reach[:, 0]
    assert 1 < reach[0] < reach[1]


@pytest.mark.parametrize("ring", [[(0, 1), (1, 0)], [(i, (i + 1) % 5) for i in range(5)]])
def test_a_closed_circle_earns_less_than_one_honest_answer(ring):
    measures = measure(replies(*ring * 20, (10, 11), users=12), EQUAL)
    assert measures.reach[:5].max() < measures.reach[10, 0] / 10
    assert measures.engagement[:5].max() < 1


def test_a_small_community_is_no_circle():
    exchanges = [pair for other in range(1, 6) for pair in [(0, other), (other, 0)] * 30]
    measures = measure(replies(*exchanges, (1, 2), (2, 1), users=6), EQUAL)
    assert measures.reach.argmax() == 0
    assert measures.engagement[0, 0] == 150


def test_unanswered_posts_count_for_little_but_keep_their_order():
    activity = measure(
        graph_of([(3, 0, "reply", 0), (3, 1, "reply", 0)], [[1], [10], [1000], [5]]), EQUAL
    ).posts
    assert activity[0] < activity[1] < activity[2] < activity[3] == 5


@pytest.mark.parametrize("leading", ["repost", "mention"])
def test_the_type_that_foretells_engagement_weighs_most(leading):
    rng = np.random.default_rng(0)
    appeal = rng.lognormal(0, 1, (7, 200))
    graphs = []
    for t in range(6):
        acts = []
        for kind, count in {"reply": 900, "repost": 300, "quote": 300, "mention": 300}.items():
            pull = appeal[t + (kind == leading)]
            targets = rng.choice(200, count, p=pull / pull.sum())
            acts += [(int(i), int(rng.integers(200, 2000)), kind, 0) for i in targets]
        graphs.append(graph_of(acts, np.ones((2000, 1))))
    nightly = TypeStatistics()
    for t in range(5):
        nightly = gather_evidence(graphs[t : t + 2], nightly)
    for evidence in (gather_evidence(graphs, TypeStatistics()), nightly):
        assert INTERACTION_TYPES[evidence.weights().types.argmax()] == leading
        assert evidence.weights().types.min() > 0


def test_without_evidence_the_weights_are_the_prior():
    assert gather_evidence([replies((0, 1), users=2)], TypeStatistics()).weights().types == pytest.approx(
        PRIOR[:-1]
    )
