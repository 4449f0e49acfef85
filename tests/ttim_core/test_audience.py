"""Pending answers and bystanders, beside plain loops and on planted threads."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from data_contracts.tables.topics import EARLIER, TICKS
from tests.ttim_core.planted import add_thread, chatter, features_of, forum, graph_within, valued, with_posts
from ttim_core import audience
from ttim_core.constants import AUTHOR_PRIOR, POST_PRIOR
from ttim_core.graph import NO_TARGET, Kind
from ttim_core.places import Places


def plainly_updated(rate, seen, answers, author):
    updated = []
    for post, own in enumerate(author):
        mine = author == own
        prior = rate[post] * (AUTHOR_PRIOR + answers[mine].sum()) / (AUTHOR_PRIOR + (rate * seen)[mine].sum())
        updated.append(prior * (POST_PRIOR + answers[post]) / (POST_PRIOR + prior * seen[post]))
    return np.array(updated)


@pytest.fixture(scope="module")
def weighted():
    timeline = graph_within(chatter(threads=30, users=40), first=0.2)[0].timeline
    weights = np.random.default_rng(0).random(len(timeline.kind)) * (timeline.target != NO_TARGET)
    return timeline, weights * (timeline.author != timeline.author[timeline.target.clip(0)])


def test_pending_answers_equal_a_plain_loop(weighted):
    posts, weights = weighted
    count, tick = len(weights), posts.tick
    inside = [(act, target) for act, target in enumerate(posts.target) if target >= 0]
    answers = np.array([weights[posts.target == post].sum() for post in range(count)])
    rate, seen = np.zeros((2, count))
    for post, kind in enumerate(posts.kind):
        part = (answers[posts.kind == kind].sum() + (kind == Kind.ORIGINAL)) / (answers.sum() + 1)
        acts = [(tick[a] - tick[b], weights[a]) for a, b in inside if posts.kind[b] == kind]
        acts += [(tick[a], part * weights[a]) for a in np.flatnonzero(posts.target == EARLIER)]
        total = sum(weight for _, weight in acts)
        rate[post] = total / (posts.kind == kind).sum()
        seen[post] = sum(weight for delay, weight in acts if tick[post] + delay < TICKS) / (total + 1)
    expected = plainly_updated(rate, seen, answers, posts.author) * (1 - seen)
    np.testing.assert_allclose(audience.pending_answers(posts, weights), expected)


def test_bystanders_equal_a_plain_loop(weighted):
    posts, weights = weighted
    rows, author = range(len(weights)), posts.author

    def chain(post):
        return [post] + (chain(posts.target[post]) if posts.target[post] >= 0 else [])

    def joins(post):
        above = chain(post)[1:]
        is_new = above and author[post] not in {author[above[-1]], *author[above[1:2]]}
        return weights[post] * bool(is_new)

    tops = [post for post in rows if len(chain(post)) == 2 and posts.kind[chain(post)[1]] != Kind.REPLY]
    replies = np.flatnonzero(posts.kind == Kind.REPLY)
    place = []
    for post in replies:
        beside = [top for top in tops if chain(top)[-1] == chain(post)[-1]]
        before, after = (sum(joins(top) for top in beside if (top - post) * side > 0) for side in (-1, 1))
        place.append([1, np.log1p(after), np.log1p(before), post in tops])
    drawn = np.array([sum(joins(a) for a in rows if posts.target[a] == post) for post in replies])

    def loss(slopes):
        logs = np.array(place) @ slopes
        return ((1 + drawn) * np.logaddexp(0, logs) - drawn * logs).sum() + slopes[1:] @ slopes[1:] / 2

    rate = np.exp(np.array(place) @ minimize(loss, np.zeros(4)).x)
    rate, own = rate * drawn.sum() / rate.sum(), np.zeros(len(rows))
    own[replies] = plainly_updated(rate, np.ones(len(rate)), drawn, author[replies])
    expected = [own[post] + sum(own[a] * joins(a) for a in rows if posts.target[a] == post) for post in rows]
    np.testing.assert_allclose(audience.bystanders(Places(posts), weights), expected, rtol=0.02)


def test_pending_answers_foretell_those_that_cross_the_boundary():
    posts = chatter(threads=3000, span=2.0)
    graph, rows = graph_within(posts, 0.5, 1.5)
    late = [parent for time, _, parent in posts if time >= 1.5 and parent >= 0]
    crossing = np.bincount(late, minlength=len(posts))[rows]
    weights = audience.answer_weights(graph, np.ones(len(graph.count)))
    pending = audience.pending_answers(graph.timeline, weights)
    assert pending.sum() == pytest.approx(crossing.sum(), rel=0.4)
    assert np.corrcoef(pending, crossing)[0, 1] > 0.5


def test_a_thread_that_is_still_open_has_more_coming_than_an_old_one():
    posts = chatter()
    add_thread(posts, 0.2, 0, range(20, 40))
    add_thread(posts, 0.99, 1, range(20, 40))
    old, open_ = features_of(graph_within(posts)[0]).pending[:2, 0]
    assert open_ > 5 > 1 > old


def test_little_is_pending_where_the_posts_stop_short_of_the_interval_s_end():
    posts = chatter(threads=600)
    whole, half = (features_of(graph_within(posts, last=last)[0]).pending.sum() for last in (1, 0.5))
    assert half < whole / 10


def test_the_first_reply_in_a_large_thread_is_read_more_than_the_last():
    posts = chatter()
    add_thread(posts, 0.5, 0, [1, *range(20, 60), 2])
    starter, first, last = valued(graph_within(posts)[0]).readers[:3, 0]
    assert starter > first > 5 * last > 0


def test_the_asker_s_thanks_are_no_sign_of_readers():
    posts = chatter()
    (thanked,) = add_thread(posts, 0.5, 0, [1])
    (noticed,) = add_thread(posts, 0.5, 2, [3])
    posts += [(0.51, 0, thanked), (0.51, 4, noticed)]
    bystanders = valued(graph_within(posts)[0]).readers[:, 0]
    assert bystanders[3] > 1.5 * bystanders[1]


def test_bulk_posts_and_doubted_ones_earn_no_unseen_audience():
    posts = chatter()
    posts += [(time + 1e-6, 0, row) for row, (time, _, parent) in enumerate(posts) if parent == NO_TARGET]
    posts += [(0.999, 0, NO_TARGET)] * 100
    for turn in range(30):
        for reply in add_thread(posts, 0.98, 1 + turn % 4, [1 + (turn + 1) % 4]):
            posts.append((0.99, 1 + (turn + 2) % 4, reply))
    graph, ring = graph_within(posts)[0], [1, 2, 3, 4]
    graph = replace(graph, trust=np.where(np.isin(graph.actor, ring), 1e-3, graph.trust))
    graph = with_posts(graph, trust=np.where(np.isin(graph.timeline.author, ring), 1e-3, 1))
    for estimate in (features_of(graph).pending[:, 0], valued(graph).readers[:, 0]):
        assert estimate[:5].max() < estimate.max() / 3


ANY_POST = st.tuples(st.integers(0, TICKS - 1), st.integers(-1, 4), st.integers(NO_TARGET, 30))


@given(st.lists(ANY_POST, min_size=1, max_size=30))
def test_any_threads_give_finite_estimates(posts):
    """Replies may precede their parents, run in loops, or have no author."""
    graph = forum([(*post, min(target, len(posts) - 1)) for *post, target in posts], 5)
    reward = valued(graph)
    for estimate in (features_of(graph).pending, reward.readers, reward.as_it_fell, reward.by_user):
        assert (estimate >= 0).all() and estimate.sum() <= 3 * len(posts)
