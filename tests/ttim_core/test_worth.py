"""What a post is worth: the learner against its twin, and the whole on planted forums."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import spearmanr

from tests.ttim_core.planted import (
    FORUM_USERS,
    add_thread,
    chatter,
    forum,
    graph_of,
    graph_within,
    valued,
    with_posts,
)
from ttim_core import worth
from ttim_core.graph import NO_TARGET
from ttim_core.learning import Belief, Design, learn
from ttim_core.noise import effective_threads
from ttim_core.places import Places


def planted_design(rng, posts):
    design = Design(rng.normal(size=(2, posts)), np.array([np.ones(posts), rng.poisson(1, posts)]))
    means = design.terms(np.array([0.5, -0.3, 0, 0.7])).sum(axis=0)
    return design, rng.poisson(means / means.mean() * rng.exponential(2, posts))


def test_learning_finds_the_most_probable_weights():
    design, outcomes = planted_design(np.random.default_rng(0), 400)
    start = Belief(np.zeros(4), 5 * np.eye(4))

    def loss(unknowns):
        weights, scale = unknowns[:4], unknowns[4]
        logs = scale + weights[:2] @ design.features + np.log(np.exp(weights[2:]) @ design.parts)
        return ((1 + outcomes) * np.logaddexp(0, logs) - outcomes * logs).sum() + 2.5 * weights @ weights

    found = learn(start, design, outcomes, np.ones(400, bool)).weights
    np.testing.assert_allclose(found, minimize(loss, np.zeros(5)).x[:4], atol=0.01)


def test_small_intervals_add_up_to_the_planted_weights():
    rng, belief = np.random.default_rng(0), Belief(np.zeros(4), 5 * np.eye(4))
    for _ in range(100):
        belief = learn(belief, *planted_design(rng, 50), np.ones(50, bool))
    *slopes, writing, answers = belief.weights
    assert [*slopes, answers - writing] == pytest.approx([0.5, -0.3, 0.7], abs=0.12)


def test_the_prior_names_the_features_in_their_order():
    graph = graph_within(chatter())[0]
    places, ones = Places(graph.timeline), np.ones(len(graph.timeline.kind))
    assert list(worth.PRIOR["thanks"]) == list(places.written())
    assert [*places.written(), *places.received(ones, ones)] == worth.FEATURES[: -len(worth.FROM_EXPERIENCE)]
    assert tuple(worth.FEATURES[-len(worth.FROM_EXPERIENCE) :]) == worth.FROM_EXPERIENCE


def liked_forum(seed, likes_of):
    rng, graph = np.random.default_rng(seed), graph_within(chatter(seed))[0]
    graph = with_posts(graph, length=rng.integers(20, 2000, len(graph.timeline.kind)))
    means = likes_of(graph.timeline, Places(graph.timeline))
    return with_posts(graph, likes=rng.poisson(means).astype(float)), means


def taught(graphs):
    experience = None
    for graph in graphs:
        reward = valued(graph, experience=experience)
        experience = reward.appraisal.experience
    return reward


TASTES = {
    "short posts": lambda posts, _: 300 / posts.cues.length,
    "latecomers": lambda posts, places: 0.2 + 3 * (places.has_parent & ~places.is_top),
}


@pytest.mark.parametrize("taste", TASTES)
def test_earlier_likes_teach_what_no_other_community_would(taste):
    graphs, means = zip(*(liked_forum(seed, TASTES[taste]) for seed in range(4)), strict=True)
    untrained, trained = (
        spearmanr(reward.by_post, means[-1]).statistic for reward in (valued(graphs[-1]), taught(graphs))
    )
    assert untrained < 0.2 and trained > 0.6


def test_an_interval_is_valued_without_its_own_likes():
    graphs = [liked_forum(seed, TASTES["short posts"])[0] for seed in range(2)]
    hidden = with_posts(graphs[1], likes=graphs[1].timeline.likes * np.nan)
    np.testing.assert_array_equal(taught(graphs).by_post, taught([graphs[0], hidden]).by_post)


@pytest.mark.parametrize("signal", ["thanks", "accepted"])
def test_without_likes_thanks_or_acceptances_teach_which_answers_help(signal):
    def help_forum(seed, is_told):
        """Each question has two answers, and the one with a link solves it."""
        rng, posts = np.random.default_rng(seed), []
        for thread in range(100):
            asker, first, second = rng.choice(FORUM_USERS, 3, replace=False)
            row = 4 * thread
            posts += [
                (row, asker, NO_TARGET),
                (row, first, row),
                (row, second, row),
                (row, asker, row + 1 + thread % 2),
            ]
        graph = forum(posts, FORUM_USERS)
        solves = np.isin(np.arange(400), graph.timeline.target[3::4])
        told = {"thanks": np.arange(400) % 4 == 3, "accepted": solves * 1.0}
        if is_told:
            return with_posts(graph, has_link=solves, **{signal: told[signal]})
        # Nobody has come back yet.
        return with_posts(
            forum(
                [(*post[:2], NO_TARGET) if row % 4 == 3 else post for row, post in enumerate(posts)],
                FORUM_USERS,
            ),
            has_link=solves,
        )

    def premium(graphs):
        answers, links = np.isin(np.arange(400) % 4, (1, 2)), graphs[-1].timeline.cues.has_link
        values = taught(graphs).by_post
        return values[links].mean() / values[answers & ~links].mean()

    last = help_forum(9, is_told=False)
    assert premium([last]) < 1.1 and premium([*(help_forum(seed, True) for seed in range(5)), last]) > 1.2


def liked_questions(seed, asker):
    """A help forum that likes its questions best. User 0 or 1 asks four, and 1 also answers eight."""
    posts = chatter(seed, threads=20)
    for turn in range(4):
        add_thread(posts, 0.2 * turn, asker, [20 + turn, 30 + turn])
    for turn in range(8):
        add_thread(posts, 0.1 * turn, 100 + 8 * seed + turn, [1])
    graph = graph_within(posts)[0]
    asks = graph.timeline.target == NO_TARGET
    return with_posts(graph, asks=asks, likes=np.where(asks, 3.0, 2.0))


def test_a_good_question_counts_but_asking_does_not_add_up_as_answering_does():
    graphs = [liked_questions(seed, 0) for seed in range(12)]
    first, last = (taught(graphs[:count]).by_user[:2, 0] for count in (2, 12))
    assert first[0] > first[1] / 4 and last[0] < last[1] / 8
    assert taught([*graphs, liked_questions(12, 2)]).by_user[2, 0] > 4 * last[0]


def test_answers_repay_questions_and_comments_do_not():
    graphs = [liked_questions(seed, 1) for seed in range(12)]
    timelines = [graph.timeline for graph in graphs]
    comments = [
        with_posts(graph, is_marked=posts.cues.asks | (posts.author != 1))
        for graph, posts in zip(graphs, timelines, strict=True)
    ]
    is_own = timelines[-1].cues.asks & (timelines[-1].author == 1)
    assert taught(graphs).appraisal.kept[is_own].min() == 1
    assert taught(comments).appraisal.kept[is_own].max() < 0.3


def test_where_no_likes_say_otherwise_asking_for_help_earns_less_than_answering():
    posts = chatter()
    add_thread(posts, 0.2, 0, [1])
    graph = graph_within(posts)[0]
    asker, helper = valued(with_posts(graph, asks=graph.timeline.target == NO_TARGET)).by_user[:2, 0]
    assert asker < 0.6 * valued(graph).by_user[0, 0] and helper > 0.9 * valued(graph).by_user[1, 0]


def requests_by(posts, asks):
    """How far the posts of each of the first users are requests for help."""
    graph = graph_within(posts)[0]
    requests = valued(with_posts(graph, asks=asks(graph.timeline))).appraisal.requests
    return [requests[graph.timeline.author == user].max() for user in range(2)]


def test_a_question_that_starts_a_discussion_is_no_request_for_help():
    posts = chatter()
    add_thread(posts, 0.2, 0, range(20, 60))
    add_thread(posts, 0.2, 1, [2, 21])
    starter, asker = requests_by(posts, lambda timeline: timeline.target == NO_TARGET)
    assert starter < 0.01 and asker > 0.95


def test_nor_is_the_odd_question_of_someone_who_mostly_makes_statements():
    posts = chatter() + [(turn / 20, author, NO_TARGET) for author in (0, 1) for turn in range(20)]
    speaker, asker = requests_by(
        posts, lambda each: (each.author == 1) | (each.author == 0) & (each.tick == 0)
    )
    assert speaker < 0.1 and asker > 0.9


def test_records_add_up_while_people_come_and_go():
    rng, experience, posts = np.random.default_rng(0), None, np.zeros(40)
    for _ in range(6):
        users, written = np.sort(rng.choice(40, 15, replace=False)), rng.poisson(1, (15, 1))
        experience = valued(graph_of([], written, users), experience=experience).appraisal.experience
        posts[users] += written[:, 0]
    assert experience.users.tolist() == np.flatnonzero(posts).tolist()
    assert experience.records[:, worth.POSTS].tolist() == posts[posts > 0].tolist()


def test_effective_threads_give_the_variance_of_real_resampling():
    graph, rng = graph_within(chatter(users=40))[0], np.random.default_rng(0)
    reward, places = valued(graph), Places(graph.timeline)
    drawn = rng.poisson(1, (3000, places.count))[:, places.thread]
    sums = np.array([graph.authored(reward.by_post * times)[20:40, 0] for times in drawn])
    threads = effective_threads(graph, places, reward.by_post, 0 * reward.by_edge)[20:40]
    np.testing.assert_allclose(threads.T, [sums.mean(axis=0) ** 2 / sums.var(axis=0)] * 2, rtol=0.12)
