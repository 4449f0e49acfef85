"""How likes and the floor turn shares into the published scores."""

from dataclasses import replace

import numpy as np
import pytest

from tests.ttim_core.planted import community, features_of, frames_of, graph_of, with_posts
from ttim_core.constants import RATES
from ttim_core.frames import COUNT_TRACES, SCORE_PARTS
from ttim_core.scoring import SCORE_FLOOR, Scores, Shares, list_weights, mix_in, to_shares


def scores_with(likes):
    """Of four users who write one post each."""
    graph = with_posts(graph_of([], np.ones((4, 1))), likes=np.array(likes, float))
    (frame,) = frames_of([graph])
    return to_shares(frame, np.zeros(4), np.zeros(4)).scores


def test_the_readers_part_is_never_stored_above_its_score():
    score = np.random.default_rng(0).random(500, np.float32)
    scores = Scores(*[score] * len(Scores._fields))._replace(from_readers=score * np.float32(0.999))
    stored = Shares(np.arange(500), scores, np.ones(1)).of_lists(np.ones(1)).scores
    assert (stored.from_readers <= stored.score).all()
    assert stored.from_readers == pytest.approx(score, rel=0.01)


def test_likes_weigh_at_most_as_much_as_acts():
    topic, acts = np.array([0, 0, 1]), np.array([99.0, 10])
    for likes, part in {1: 0.01, 1e6: 0.5}.items():
        kept, gained = mix_in(np.array([0, likes, 0]), topic, acts)
        assert kept == pytest.approx([1 - part, 1]) and gained == pytest.approx([0, part, 0])


def test_an_interval_s_own_likes_change_the_score_alone():
    liked, plain = scores_with([0, 0, 0, 7]), scores_with([np.nan] * 4)
    assert liked.score == pytest.approx([1 / 14] * 3 + [8 / 14], rel=1e-3)
    assert liked.score_without_likes.tolist() == plain.score_without_likes.tolist()
    assert plain.score == pytest.approx(plain.score_without_likes)
    assert liked.forecast.tolist() == plain.forecast.tolist()


@pytest.mark.parametrize(("likes", "counts"), [([1, 1, 1, 0], True), ([1, 1, 1, 1], False)])
def test_a_first_like_is_the_author_s_own_where_nearly_every_post_has_one(likes, counts):
    scores = scores_with(likes)
    assert (scores.score[0] > scores.score_without_likes[0]) == counts


def test_a_negligible_share_stays_only_as_a_user_s_largest_or_for_its_likes():
    faint = SCORE_FLOOR / 10
    plain = np.array([faint, 0.9, faint, 2 * faint, faint, 0.1, 0, 0])
    liked = plain + (np.arange(8) == 4)
    shares = Shares(np.arange(8), Scores(liked, plain, plain, *np.zeros((5, 8))), np.ones(2)).published()
    assert shares.keys.tolist() == [1, 3, 4, 5]
    assert shares.scores.score[2] > 0 == shares.scores.score_without_likes[2] == shares.scores.forecast[2]


def test_the_blank_topic_rests_on_no_fewer_acts_than_the_others_and_a_retired_one_on_none():
    weights, whole = list_weights(np.array([10.0, 30, 4, 3]), np.arange(4) == 2, np.arange(4) == 3)
    assert weights.tolist() == [10, 30, 20, 0] and whole == 44


def test_the_averages_equal_a_dense_twin():
    graphs = [replace(graph, users=graph.users + 100 * t) for t, graph in enumerate(community(intervals=3))]
    averages = np.zeros((500 * 2, len(RATES)))
    frame = frames_of(graphs)[-1]
    for age, graph in enumerate(graphs, 1):
        newest = np.zeros((500, 2))
        newest[graph.users] = np.log1p(features_of(graph).engagement)
        averages += RATES * (newest.reshape(-1, 1) - averages)
        expected = averages / (1 - (1 - RATES) ** age)
    elsewhere = expected.reshape(500, 1, 2, -1).sum(axis=2) * (
        expected.reshape(500, 2, -1).sum(0) / expected.sum(0)
    )
    inputs = frame.inputs(np.arange(len(frame)))[:, SCORE_PARTS:]
    np.testing.assert_allclose(inputs[:, : len(RATES)], expected[frame.keys], atol=0.003)
    np.testing.assert_allclose(
        inputs[:, COUNT_TRACES:][:, : len(RATES)], elsewhere.reshape(1000, -1)[frame.keys], atol=0.003
    )
