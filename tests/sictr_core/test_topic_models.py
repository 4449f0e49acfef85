from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_contracts.kernels import LDA_ROUNDS
from sictr_core import lda
from sictr_core.biterms import REACH, add_by_post, add_by_word, biterm_counts
from sictr_core.lda import bags_of_words
from sictr_core.topic_models import TopicModel, fit_topics, word_probabilities
from tests.texts import texts_of

WORDS = 12
some_posts = st.lists(st.lists(st.integers(0, WORDS - 1), max_size=40), min_size=1, max_size=6)


def biterms(post, reach=REACH):
    return [(post[i], post[j]) for i, j in combinations(range(len(post)), 2) if j - i <= reach]


def random_counts(topics):
    return 20 * np.random.default_rng(topics).random((WORDS, topics), np.float32)


def planted(themes, rng, posts=300):
    """Theme t uses words 20t to 20t + 19 alone."""
    chosen = rng.choice(themes, posts)
    return texts_of([20 * theme + rng.integers(20, size=8) for theme in chosen], 80), chosen


def check_biterm_kernels(by_word, by_post, posts, topics, reach):
    texts, loadings = texts_of(posts, WORDS), random_counts(topics) + np.float32(0.01)
    of_words, of_posts = np.zeros((WORDS, topics)), np.zeros((len(posts), topics))
    for row, post in enumerate(posts):
        for first, second in biterms(post, reach):
            joint = loadings[first] * loadings[second]
            np.add.at(of_words, [first, second], joint / joint.sum())
            of_posts[row] += joint / joint.sum()
    for add, expected, factor in ((by_word, of_words, loadings), (by_post, of_posts, 1)):
        found = np.zeros(expected.shape, np.float32)
        add(texts.offsets, texts.words, loadings, found)
        np.testing.assert_allclose(found * factor, expected, rtol=1e-4)
    assert biterm_counts(texts.lengths).tolist() == [len(biterms(post, reach)) for post in posts]


@given(some_posts, st.sampled_from([1, 3, 37]))
def test_the_biterm_kernel_matches_a_list_of_biterms(posts, topics):
    check_biterm_kernels(add_by_word, add_by_post, posts, topics, REACH)


@pytest.mark.parametrize("reach", [1, 15, 16, 17, 40])
def test_the_biterm_kernel_holds_at_any_reach(monkeypatch, reach):
    """Uncompiled, because the compiled kernel has REACH built in."""
    monkeypatch.setattr("sictr_core.biterms.REACH", reach)
    posts = np.random.default_rng(0).integers(WORDS, size=(2, 90)).tolist()
    check_biterm_kernels(add_by_word.py_func, add_by_post.py_func, posts, 3, reach)


def test_a_posts_shares_are_the_mean_over_its_biterms():
    model, post = TopicModel("btm", random_counts(4)), [0, 3, 3, 7]
    phi = word_probabilities(model.counts)
    totals = (model.counts + 0.1).sum(axis=0)
    joint = np.array([totals * phi[first] * phi[second] for first, second in biterms(post)])
    shares = model.shares(texts_of([post, [5], [], [WORDS]], WORDS + 1))
    np.testing.assert_allclose(shares[0], (joint / joint.sum(axis=1, keepdims=True)).mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(shares[1], totals * phi[5] / (totals @ phi[5]), rtol=1e-5)
    assert not shares[2:].any()


@given(some_posts)
def test_the_lda_kernel_matches_dense_updates(posts):
    documents, phi = bags_of_words(texts_of(posts, WORDS)), word_probabilities(random_counts(5))
    by_document = np.zeros((len(posts), 5))
    for _ in range(LDA_ROUNDS):
        joint = (by_document[:, None] + lda.ALPHA) * phi
        assigned = documents.toarray()[..., None] * joint / joint.sum(axis=2, keepdims=True)
        by_document = assigned.sum(axis=1)
    for found, expected in zip(lda.assign_words(documents, phi), (by_document, assigned.sum(0)), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)


@given(some_posts)
def test_the_word_network_matches_sliding_windows(posts):
    expected = np.zeros((WORDS, WORDS))
    for post in posts:
        for start in range(max(len(post) - lda.NETWORK_WINDOW, 0) + 1):
            for first, second in combinations(post[start : start + lda.NETWORK_WINDOW], 2):
                expected[first, second] += first != second
    np.testing.assert_array_equal(lda.word_network(texts_of(posts, WORDS)).toarray(), expected + expected.T)


@pytest.mark.parametrize("name", ["btm", "wntm", "lda"])
def test_no_topic_mixes_planted_themes(name):
    rng = np.random.default_rng(0)
    texts, themes = planted([0, 1, 2, 3], rng)
    members = fit_topics(name, texts, np.zeros((80, 8), np.float32), rng).members(texts, 0.1).toarray()
    assert members.any(axis=1).all()
    assert all(len(set(themes[column > 0])) <= 1 for column in members.T)


@pytest.mark.parametrize("name", ["btm", "wntm", "lda"])
def test_a_warm_fit_keeps_its_topics_and_gives_a_new_theme_the_new_one(name):
    rng = np.random.default_rng(0)
    history = np.zeros((80, 3), np.float32)
    history[:20, 0] = history[20:40, 1] = 200
    counts = fit_topics(name, planted([0, 3], rng)[0], history, rng).counts
    by_theme = counts.reshape(4, 20, 3).sum(axis=1)
    assert (by_theme[[0, 1, 3], [0, 1, 2]] > 0.95 * by_theme[[0, 1, 3]].sum(axis=1)).all()


def test_a_sampled_fit_counts_as_much_as_a_full_one():
    rng = np.random.default_rng(0)
    texts, blank = planted([0, 1], rng)[0], np.zeros((80, 2), np.float32)
    sampled = fit_topics("btm", texts, blank, rng, biterms=1000)
    assert sampled.counts.sum() == pytest.approx(2 * biterm_counts(texts.lengths).sum(), rel=0.01)


def test_a_post_belongs_to_topics_above_the_threshold_and_always_to_one():
    model, texts = TopicModel("btm", random_counts(9)), texts_of([[0, 1], [2, 5, 7], [4], []], WORDS)
    shares = model.shares(texts)
    np.testing.assert_array_equal(model.members(texts, 0.1).toarray(), shares > 0.1)
    strict = model.members(texts, 0.99)
    assert strict.sum(axis=1).tolist() == [1, 1, 1, 0]
    assert strict.indices.tolist() == shares[:3].argmax(axis=1).tolist()
