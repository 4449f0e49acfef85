from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array

from data_contracts.settings.sictr import SictrSettings
from sictr_core.fit import Inputs, fit
from sictr_core.measures import measure
from sictr_core.model import FineTopics, choices, content_of, find_topics, topic_queries
from sictr_core.prediction import SATURATION, Lexicon
from sictr_core.timeline import add_word_credit
from sictr_core.unseen import TopicFolds
from tests.sictr_core.timelines import timeline_of
from tests.texts import texts_of

USERS, POSTS, THEMES, FACTORS = 60, 900, 10, 4
WORDS = 12 * THEMES


@pytest.fixture(scope="module")
def timeline():
    """Theme t has words 12t to 12t + 11, and user t writes half its posts."""
    rng = np.random.default_rng(0)
    themes = rng.integers(THEMES, size=POSTS)
    texts = texts_of([12 * theme + rng.integers(12, size=6) for theme in themes], WORDS)
    authors = np.where(rng.random(POSTS) < 0.5, themes, rng.integers(USERS, size=POSTS))
    sources, subjects = rng.integers(POSTS, size=(2, POSTS))
    acts = authors[subjects], authors[sources], sources, subjects
    return timeline_of(USERS, texts, authors, acts)


@pytest.fixture(scope="module")
def frequencies(timeline):
    return np.bincount(timeline.texts.words).astype(np.float32)


@pytest.fixture(scope="module")
def topics(timeline):
    shapes = (WORDS, THEMES), (WORDS, FACTORS), THEMES, (THEMES, FACTORS)
    history = FineTopics(*(np.zeros(shape, np.float32) for shape in shapes))
    found, members = find_topics(timeline, 0, history, SictrSettings(), np.random.default_rng(0))
    content = content_of(found.fine, found.coarse, found.theta)
    return SimpleNamespace(counts=found.fine, members=members, content=content)


def inputs_of(timeline, topics, frequencies, known):
    words, theta, _ = topics.content
    return Inputs(
        measure(timeline, topics.members[:, known]),
        topics.content._replace(words=words[known], theta=theta[known]),
        Lexicon.of(frequencies, topics.counts[:, known]),
        lambda users: add_word_credit(csr_array((USERS, WORDS), dtype=np.float32), timeline, users),
    )


@pytest.fixture(scope="module")
def solution(timeline, topics, frequencies):
    settings = SictrSettings()
    return fit(inputs_of(timeline, topics, frequencies, np.arange(THEMES)), settings, choices(settings)[0])


def test_a_themes_words_find_its_leader(solution):
    parts = solution.model.parts(np.arange(WORDS), np.eye(THEMES, dtype=np.float32).repeat(12, axis=1))
    scores = choices(SictrSettings())[0].blend.score(parts)
    assert solution.order[scores.argmax(axis=0)].tolist() == list(range(THEMES))


def test_word_evidence_matches_a_dense_product(solution):
    model, words = solution.model, np.array([50, 3, 119, 4])
    weights = np.array([[1, 0, 2, 0.5], [0, 0, 0, 0], [0, 3, 1, 0]], np.float32)
    credit = np.zeros((len(model.users), WORDS))
    credit[model.credit.users, model.credit.words] = model.credit.values
    saturated = credit[:, words] ** SATURATION
    expected = saturated / np.sqrt(saturated.max(axis=0) + 0.05) @ weights.T
    np.testing.assert_allclose(model.word_evidence(words, weights), expected, rtol=1e-5)


@pytest.mark.parametrize("form", ["extended", "paper"])
def test_a_fold_judges_the_model_that_its_remaining_posts_would_give(timeline, topics, frequencies, form):
    settings = SictrSettings(form=form)
    folds = TopicFolds(timeline, topics.members, frequencies, topics.counts)
    _, held, _, holdout = fold = folds.hold_out(2)
    users, offers = holdout.users, holdout.sictr(fold.entered((topics.content, settings)))
    remaining = timeline.without(topics.members[:, held].sum(axis=1) > 0)
    inputs = inputs_of(remaining, topics, frequencies, np.setdiff1d(np.arange(THEMES), held))
    words, queries = topic_queries(topics.counts)
    for choice, (setting, scores) in zip(choices(settings), offers, strict=True):
        model, order, _, _ = fit(inputs, settings, choice)
        assert setting == str(choice)
        np.testing.assert_allclose(
            scores[np.argsort(users)],
            choice.blend.score(model.parts(words, queries[held]))[np.argsort(order)],
            atol=1e-3,
        )
