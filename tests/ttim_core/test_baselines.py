"""Each baseline on a case whose answer is known."""

import networkx as nx
import numpy as np
import pytest

from tests.ttim_core.planted import STARS, community, graph_of, replies
from ttim_core.baselines import counts, coupled_gnn, reachable, tap, walks

# 0 is answered by 1 and 2, and 1 by 3.
TREE = replies((0, 1), (0, 2), (1, 3), users=4)


def test_in_degree_counts_people_and_not_hashtags():
    acts = [
        (0, 1, "reply", 0),
        (0, 1, "reply", 0),
        (0, 1, "quote", 0),
        (0, 2, "mention", 0),
        (1, 2, "hashtag", 0),
    ]
    graph = graph_of(acts, [[2], [0], [5]])
    assert counts.in_degree(graph).tolist() == [2, 0, 0]
    assert counts.post_count(graph).tolist() == [2, 0, 5]
    assert graph.engagement().tolist() == [[4], [0], [0]]


def test_refluence_credits_the_starter_and_the_first_to_spread():
    author, actor, chain = np.array([[0, 0, 0, 4], [1, 2, 3, 2], [7, 7, 7, 8]])
    assert counts.refluence(author, actor, chain, 5).tolist() == [3, 2, 0, 0, 0]


def test_pagerank_equals_networkx():
    pairs = [(i, j) for i, j in np.random.default_rng(0).integers(12, size=(30, 2)).tolist() if i != j]
    web = nx.MultiDiGraph((j, i) for i, j in pairs)
    expected = nx.pagerank(web, personalization={j: 1 for _, j in pairs}, tol=1e-10)
    found = walks.pagerank(replies(*pairs, users=12))[:, 0] / len(pairs)
    assert found == pytest.approx([expected.get(user, 0) for user in range(12)], abs=1e-5)


def test_twitterrank_follows_volume_and_shared_interest():
    # 2 follows 0 (3 posts, similarity 1/2) and 1 (1 post, similarity 1/2); the reply is ignored.
    acts = [(0, 2, "follow", 0), (1, 2, "follow", 0), (1, 0, "reply", 0)]
    rank = walks.twitterrank(graph_of(acts, [[3, 0], [0, 1], [1, 1]]))[:, 0]
    assert rank == pytest.approx(0.15 * np.array([3 + 0.85 * 3 / 8, 0.85 * 1 / 8, 1]), abs=1e-5)


def plain_tap(pairs, users, sweeps):
    sources = {i: [j for j, actor in pairs if actor == i] for i in range(users)}
    hearers = {j: [i for influencer, i in pairs if influencer == j] for j in range(users)}
    g = {(i, j): (len(hearers[i]) if i == j else 1) + tap.FLOOR for i in sources for j in [*sources[i], i]}
    b = {(i, j): np.log(g[i, j] / sum(g[i, k] for k in [*sources[i], i])) for i, j in g}
    r, a = dict.fromkeys(g, 0.0), dict.fromkeys(g, 0.0)
    for _ in range(sweeps):
        for i, j in g:
            rival = max((b[i, k] + a[i, k] for k in [*sources[i], i] if k != j), default=tap.LOWEST)
            r[i, j] = (r[i, j] + b[i, j] - rival) / 2
        for i, j in g:
            others = max((min(r[k, j], 0) for k in hearers[j] if k != i), default=0)
            a[i, j] = (a[i, j] + (others if i == j else min(max(r[j, j], 0), -min(r[j, j], 0) - others))) / 2
    return [sum(1 / (1 + np.exp(-r[i, j] - a[i, j])) for i in hearers[j]) for j in range(users)]


def test_tap_equals_its_plain_twin(monkeypatch):
    monkeypatch.setattr(tap, "MOST_SWEEPS", 4)
    pairs = [(0, 1), (0, 2), (0, 3), (1, 3), (1, 4), (2, 0), (4, 2)]
    assert tap.tap(replies(*pairs, users=5))[:, 0] == pytest.approx(plain_tap(pairs, 5, 4), abs=1e-4)


def test_tap_gives_a_lone_source_all_its_listeners():
    assert tap.tap(replies((0, 1), (0, 2), users=3))[:, 0] == pytest.approx([2, 0, 0], abs=1e-3)


@pytest.mark.parametrize(
    ("graph", "is_cascade", "spread"),
    [
        (TREE, True, [4, 2, 1, 1]),
        (TREE, False, [2.25, 1.5, 1, 1]),
        (replies((0, 2), (1, 2), users=3), True, [1.5, 1.5, 1]),
        (replies((0, 1), (1, 0), users=2), True, [2, 2]),
        (replies((0, 1), (1, 0), users=2), False, [1.5, 1.5]),
    ],
)
def test_reachable_sets_estimate_the_expected_spread(graph, is_cascade, spread, monkeypatch):
    monkeypatch.setattr(reachable, "MOST_SETS_PER_USER", 10_000)
    assert reachable.expected_spread(graph, is_cascade, 0) == pytest.approx(spread, abs=0.03)


def test_coupled_gnn_learns_who_starts_large_cascades():
    graphs = community(intervals=3)
    sizes = coupled_gnn.cascade_sizes(coupled_gnn.train(graphs[:2], 0), graphs[2])
    assert set(STARS) <= set(np.argsort(-sizes)[:5])
    assert coupled_gnn.train(graphs[:1], 0) is None
