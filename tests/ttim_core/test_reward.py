"""The reward and the interaction weights."""

from dataclasses import replace

import numpy as np
import pytest

from data_contracts.tables.adjacency import INTERACTION_TYPES
from tests.ttim_core.planted import chatter, features_of, graph_of, graph_within, replies, valued, with_posts
from ttim_core import constants
from ttim_core.graph import IS_ENGAGEMENT
from ttim_core.reward import credit_per_act, reach
from ttim_core.type_weights import TypeStatistics, gather_evidence


def test_reach_has_a_second_hop_that_never_returns():
    audience, onward = reach(replies((0, 1), (1, 2), users=3), np.ones(2))
    assert audience.tolist() == [1, 1, 0] and onward == pytest.approx([np.log(2), 0])
    assert reach(replies((0, 1), (1, 0), users=2), np.ones(2))[1].tolist() == [0, 0]


def test_many_people_count_for_more_than_one_who_repeats():
    reward = valued(replies(*[(0, 2)] * 50, *[(1, fan) for fan in range(3, 9)], users=9)).by_user[:, 0]
    assert reward[2] < reward[0] < reward[1]


def test_the_reward_sums_to_the_posts_and_responses_that_count():
    graph = graph_within(chatter())[0]
    features = features_of(graph)
    assert valued(graph).by_user.sum() == pytest.approx(
        features.posts.sum() + credit_per_act(graph) @ graph.count, 1e-3
    )


def test_what_is_doubted_leaves_the_reward_and_is_told_apart():
    graph = replies(
        *[(star, fan) for star in (0, 1) for fan in range(2 + 20 * star, 22 + 20 * star)], users=42
    )
    graph = replace(graph, trust=np.where(graph.influencer == 1, 1e-3, graph.trust))
    valuation = valued(with_posts(graph, trust=np.where(graph.timeline.author == 1, 1e-3, 1)))
    honest, doubted = valuation.by_user[:2, 0]
    assert doubted < honest / 100 and valuation.doubted[0, 0] == 0
    assert valuation.doubted[1, 0] == pytest.approx(honest, rel=0.5)


def test_unanswered_posts_count_for_little_but_keep_their_order():
    answered = [(3, fan, "reply", 0) for fan in range(4, 14)]
    posts = features_of(graph_of(answered, [[1], [10], [1000], [20], *[[0]] * 10])).posts
    assert posts[0] < posts[1] < posts[2] < posts[3] == 20


@pytest.mark.parametrize("act", ["mention", "repost"])
def test_a_name_that_comes_up_on_every_topic_leads_none_but_leads_overall(act):
    famous = [(0, 10 + fan, act, fan % 3) for fan in range(90)]
    experts = [(1 + topic, 10 + fan, act, topic) for topic in range(3) for fan in range(20)]
    graph = replace(graph_of(famous + experts, np.zeros((100, 4))), is_blank=np.arange(4) == 3)
    reward = valued(graph).by_user
    assert reward[:, :3].argmax(axis=0).tolist() == [1, 2, 3] and reward.sum(axis=1).argmax() == 0
    assert valued(graph).as_it_fell[:, :3].argmax(axis=0).tolist() == [0, 0, 0]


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
        np.where(IS_ENGAGEMENT, 1, constants.WEAK_TIE)
    )
