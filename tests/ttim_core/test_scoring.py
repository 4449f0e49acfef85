"""How likes and the floor turn shares into the published scores."""

import numpy as np
import pytest

from ttim_core.scoring import SCORE_FLOOR, Likes, Shares, finish_scores, mix_in


def finish(score, authors=(), likes=(), unliked=100):
    """`score` is a user by topic matrix, with 10 acts behind each topic. Liked posts are on topic 0."""
    score = np.array(score, float)
    topics, flat = score.shape[1], score.ravel()
    shares = Shares(np.arange(score.size), flat, flat / 2, flat, np.full(topics, 10.0))
    posts = Likes(np.array(authors, int), np.array(likes, int), np.eye(topics)[[0] * len(likes)], unliked)
    return finish_scores(shares, posts)


def test_likes_weigh_at_most_as_much_as_acts():
    topic, acts = np.array([0, 0, 1]), np.array([99.0, 10])
    for likes, part in {1: 0.01, 1e6: 0.5}.items():
        kept, gained = mix_in(np.array([0, likes, 0]), topic, acts)
        assert kept == pytest.approx([1 - part, 1]) and gained == pytest.approx([0, part, 0])


def test_likes_change_the_score_alone():
    _, scores = finish([[0.5], [0.5]], authors=[1], likes=[10])
    assert scores.score == pytest.approx([0.25, 0.75])
    assert scores.from_readers == pytest.approx([0.125, 0.125])
    assert scores.score_without_likes.tolist() == scores.forecast.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(("liked", "counts"), [(3, True), (4, False)])
def test_a_first_like_is_the_author_s_own_where_nearly_every_post_has_one(liked, counts):
    _, scores = finish([[0.5], [0.5]], authors=[1] * liked, likes=[1] * liked, unliked=1)
    assert (scores.score[1] > 0.5) == counts


def test_a_negligible_share_stays_only_as_a_user_s_largest_or_for_its_likes():
    faint = SCORE_FLOOR / 10
    keys, scores = finish([[faint, 0.9], [faint, 2 * faint], [faint, 0.1]], authors=[2], likes=[5])
    assert keys.tolist() == [1, 3, 4, 5]
    assert scores.score[2] > 0 == scores.score_without_likes[2] == scores.forecast[2]
