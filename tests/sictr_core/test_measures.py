import networkx as nx
import numpy as np
import pytest
from scipy.sparse import csr_array

from sictr_core import earnings
from sictr_core.measures import Measures, influence_matrix, measure, strongest
from tests.sictr_core.timelines import timeline_of
from tests.texts import texts_of

USERS, POSTS, ACTS, TOPICS, WORDS = 25, 60, 150, 3, 9


@pytest.fixture
def timeline():
    rng = np.random.default_rng(0)
    texts = texts_of([rng.integers(WORDS, size=rng.integers(7)) for _ in range(POSTS)], WORDS)
    acts = *rng.integers(USERS, size=(2, ACTS)), *rng.integers(POSTS, size=(2, ACTS))
    return timeline_of(USERS, texts, rng.integers(-1, USERS, size=POSTS), acts)


@pytest.fixture
def members():
    return csr_array(np.random.default_rng(1).random((POSTS, TOPICS)) < 0.5, dtype=np.float32)


def sparse(*rows):
    return csr_array(np.array(rows, np.float32))


def test_the_measures_match_counting_and_networkx(timeline, members):
    found = Measures(*(values.toarray() for values in measure(timeline, members)))
    for topic, is_member in enumerate(members.toarray().T > 0):
        acts, authors = timeline.acts.where(is_member[timeline.acts.subjects]), timeline.authors[is_member]
        np.testing.assert_array_equal(
            found.activity[:, topic], np.bincount(authors[authors >= 0], None, USERS)
        )
        np.testing.assert_array_equal(found.engagement[:, topic], np.bincount(acts.influencers, None, USERS))
        ranks = nx.pagerank(nx.MultiDiGraph(zip(acts.actors, acts.influencers, strict=True)), tol=1e-10)
        ours = found.centrality[list(ranks), topic] + 1
        np.testing.assert_allclose(ours / ours.sum(), list(ranks.values()), rtol=0.01)


def test_removed_posts_leave_no_trace_as_subject_source_or_activity(timeline):
    is_removed = np.arange(POSTS) % 3 == 0
    remaining = timeline.without(is_removed)
    assert remaining.written()[:, is_removed].nnz == remaining.received()[:, is_removed].nnz == 0
    assert len(remaining.acts.sources) > 0
    assert not is_removed[remaining.acts.sources].any()


def test_two_nights_add_up_to_the_whole(timeline, members):
    late = timeline.since(30)
    is_early = np.arange(POSTS) < 30
    early = timeline._replace(
        authors=np.where(is_early, timeline.authors, -1),
        acts=timeline.acts.where(is_early[timeline.acts.sources]),
    )
    for whole, first, second in zip(
        *(measure(part, members)[:2] for part in (timeline, early, late)), strict=True
    ):
        np.testing.assert_array_equal(whole.toarray(), (first + second).toarray())


def test_a_measure_that_the_data_lacks_is_left_out():
    nothing, posts = sparse([0], [0], [0]), sparse([3], [1], [0])
    assert influence_matrix(Measures(posts, nothing, nothing)).toarray()[:, 0] == pytest.approx([1, 0.5, 0])
    answers = sparse([0], [7], [0])
    weighted = influence_matrix(Measures(posts, answers, nothing), engagement_weight=3.0)
    assert weighted.toarray()[:, 0] == pytest.approx([1 / 4, 3.5 / 4, 0])


def test_followers_count_only_where_known_and_only_on_a_users_own_topics():
    nothing, posts = sparse([0], [0], [0], [0]), sparse([3], [3], [3], [0])
    found = influence_matrix(Measures(posts, nothing, nothing), followers=np.array([99, 9, np.nan, 1e6]))
    assert found.toarray()[:, 0] == pytest.approx([1, 0.75, 1, 0])


def test_a_niche_leader_is_stronger_than_someone_middling_everywhere():
    assert strongest(sparse([0.5, 0.5, 0.5], [0, 0, 0], [0, 0, 0.9])).tolist() == [2, 0]


def test_each_word_keeps_its_leading_users(monkeypatch):
    monkeypatch.setattr(earnings, "USERS_PER_WORD", 4)
    credit = np.random.default_rng(2).random((WORDS, USERS), np.float32)
    credit[0, 2:] = 0
    expected = credit * (credit >= np.sort(credit)[:, -4, None])
    np.testing.assert_array_equal(earnings.leading_users(csr_array(credit)).toarray(), expected)
