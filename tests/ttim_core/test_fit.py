"""The whole model on planted communities."""

from dataclasses import replace

import numpy as np
import pytest

from data_contracts.errors import DivergedError
from data_contracts.settings.ttim import TtimSettings
from tests.ttim_core.planted import (
    BULK,
    EVENT,
    FORUM_USERS,
    RING,
    RISING,
    SILENT,
    STARS,
    add_thread,
    chatter,
    community,
    frames_of,
    graph_of,
    graph_within,
    replies,
    valued,
)
from ttim_core import fit as fitting
from ttim_core import training
from ttim_core.programs import programs_for
from ttim_core.sampling import sample_of

GRAPHS = community()
NOTHING = graph_of([], np.zeros((0, 2)))


def fit(graphs, seed=0, **settings):
    settings = TtimSettings(**settings)
    return fitting.fit(fitting.Series.of(graphs), settings, programs_for(settings, 10), seed)


def dense(fitted, column="score", users=300):
    """B as (interval, user, topic)."""
    scored = list(fitted.score())
    shares = np.zeros((len(scored), users * len(scored[0].acts)))
    for row, each in zip(shares, scored, strict=True):
        row[each.keys] = getattr(each.scores, column)
    return shares.reshape(len(scored), users, -1)


@pytest.fixture(scope="module")
def fitted():
    return fit(GRAPHS)


@pytest.mark.parametrize("column", ["score", "forecast"])
def test_finds_the_stars_and_not_the_gamers(fitted, column):
    shares = dense(fitted, column)
    assert shares.sum(axis=0).argmax(axis=0).tolist() == list(STARS)
    leaders = set(np.argsort(-shares.sum(axis=0), axis=0)[:10].ravel())
    assert SILENT in leaders
    assert not leaders & {BULK, *RING}
    np.testing.assert_allclose(shares[1:].sum(axis=1), 1, atol=0.02)


def test_an_event_shows_in_its_interval_and_then_fades(fitted):
    shares = dense(fitted)[:, RISING, 0]
    assert shares[EVENT] > 0.05
    assert shares[EVENT + 1] < shares[EVENT] / 3


def test_training_lowers_the_loss_and_repeats_exactly(fitted):
    assert np.mean(fitted.losses[-50:]) < np.mean(fitted.losses[:20])
    np.testing.assert_array_equal(dense(fit(GRAPHS)), dense(fitted))


def test_long_training_collapses_only_the_printed_objective():
    def holders(**settings):
        """The fewest users who hold nine tenths of a topic."""
        shares = dense(fit(GRAPHS * 4, steps=1000, **settings))[-1]
        return (np.cumsum(-np.sort(-shares, axis=0), axis=0) < 0.9).sum(axis=0).mean() + 1

    assert holders(objective="paper") < 10 < 20 < holders()


@pytest.mark.parametrize("seed", range(3))
def test_the_printed_objective_finds_the_hubs_of_a_crowd_from_any_start(seed):
    """Eq. 9 knows no trust, so the ring's members are hubs too."""
    shares = dense(fit(community(users=2000), seed, objective="paper"), users=2000)[-1]
    assert shares[[*STARS, *RING, SILENT]].sum(axis=0).min() > 0.8


def test_weights_that_no_evidence_holds_fade():
    programs = programs_for(TtimSettings(), 10)
    _, (start, blank, _), _ = training.example_arguments(programs, TtimSettings())
    state = start
    for _ in range(100):
        state, _ = programs.train_step(state, blank, np.array([0, 0, 0.5], np.float32))
    assert np.abs(state[0]).max() < np.abs(start[0]).max() / 10


def test_the_ablations_and_another_pooling_still_rank(fitted):
    shares = dense(fit(GRAPHS, layers=0, lstm=False, pooling="max"))
    assert shares.sum(axis=0).argmax(axis=0).tolist() == list(STARS)
    assert not np.allclose(shares, dense(fitted))


def test_training_on_a_sample_of_the_latest_intervals_scores_them_all(fitted, monkeypatch):
    monkeypatch.setattr(fitting, "TRAINING_POSTS", 4000)
    sampled = fit(GRAPHS)
    assert sampled.frames.__name__ == "stream"
    for column in ("score", "forecast"):
        assert np.corrcoef(dense(sampled, column).ravel(), dense(fitted, column).ravel())[0, 1] > 0.98


def test_a_sampled_user_keeps_all_their_posts_and_responses():
    graph = graph_within(chatter())[0]
    sample = sample_of(graph, 0.3)
    whole = sample.users[sample.is_whole]
    assert len(whole) == pytest.approx(0.3 * graph.size, abs=2) and sample.size < 0.8 * graph.size

    def counts(each):
        posts = each.timeline
        answers = np.bincount(posts.target[posts.target >= 0], minlength=len(posts.target))
        return np.hstack([each.engagement(), each.posts, each.authored(answers)])

    np.testing.assert_array_equal(counts(sample)[sample.is_whole], counts(graph)[whole])
    assert valued(sample).by_user.any()
    (frame,) = frames_of([sample])
    assert set(frame.keys[frame.prominence > 0]) <= set(whole)


def test_faint_cells_that_skip_the_network_move_no_leader(fitted, monkeypatch):
    exact = [dense(fitted, column) for column in ("score", "forecast")]
    monkeypatch.setattr(training, "CELLS_PER_TOPIC", 50)
    monkeypatch.setattr(training, "BLOCK_CELLS", 64)
    for column, expected in zip(("score", "forecast"), exact, strict=True):
        # A fifth of those read. Further down, a cell that has just been faint lacks its LSTM state.
        found, leads = dense(fitted, column), expected >= np.sort(expected, axis=1)[:, [-10]]
        assert not np.array_equal(found, expected) and np.array_equal(found > 0, expected > 0)
        # So small a sample leaves the sum of the faint cells, and so the scale of each list, uncertain.
        ratios = np.where(leads, found / (expected + 1e-30), np.nan)
        assert np.nanmax(np.nanmax(ratios, axis=1) / np.nanmin(ratios, axis=1)) < 1.3


def test_nobody_has_a_score_in_an_interval_without_a_post_or_a_response(fitted):
    shares = dense(fitted)
    for graph, scores in zip(GRAPHS, shares, strict=True):
        np.testing.assert_array_equal(scores > 0, graph.posts + graph.engagement() > 0)
    assert (dense(fitted, "forecast")[shares == 0] > 0).any()


def test_a_lone_poster_in_a_still_week_does_not_outrank_a_regular():
    busy = replies(*[(0, 1), (0, 2), (3, 4), (5, 6), (7, 8)], users=9)
    lone, still = replace(replies(users=1), users=np.array([9])), graph_of([], np.zeros((0, 1)))
    fitted = fit([lone, *[still] * 20, busy, busy])
    shares, acts = dense(fitted, users=10)[..., 0], np.array([each.acts[0] for each in fitted.score()])
    assert shares[0, 9] == pytest.approx(0.25) and (acts @ shares).argmax() == 0


@pytest.mark.parametrize("graphs", [[NOTHING], [NOTHING, GRAPHS[0], NOTHING], [GRAPHS[0]]])
def test_empty_and_single_intervals(graphs):
    shares = dense(fit(graphs))
    assert (shares >= 0).all() and (shares.sum(axis=1) <= 1).all()
    assert shares.any() == any(graph.size for graph in graphs)


def test_without_interactions_those_who_post_more_lead():
    shares = dense(fit([graph_of([], [[1], [9], [3]])] * 2), users=3)
    assert np.argsort(-shares[-1, :, 0]).tolist() == [1, 2, 0]


def test_the_order_of_posts_decides_between_equal_audiences():
    posts = chatter()
    add_thread(posts, 0.2, 0, [1, *range(20, 50), 2])
    add_thread(posts, 0.99, 3, [4, *range(20, 50), 5])
    graphs = [graph_within(posts)[0]]
    fitted = fit(graphs)
    forecast = dense(fitted, "forecast", FORUM_USERS)[0, :, 0]
    assert forecast[3] > 2 * forecast[0]
    score, unread = (dense(each, users=FORUM_USERS)[0, :, 0] for each in (fitted, fit(graphs, readers=0)))
    assert score[1] > 1.5 * score[2] and unread[1] == pytest.approx(unread[2], rel=0.1)
    assert score.sum() == pytest.approx(1, abs=0.02)


def test_quiet_users_are_forgotten():
    newcomers = [replace(GRAPHS[0], users=GRAPHS[0].users + 300 * t) for t in range(260)]
    held = [len(frame.memory().keys) for frame in frames_of(newcomers)]
    assert held[0] < held[200] and held[-1] < 1.02 * held[200]


def test_divergence_is_an_error():
    with pytest.raises(DivergedError):
        fit(GRAPHS, learning_rate=1e30)
