from types import SimpleNamespace

import numpy as np
import pytest

from data_contracts.settings.sictr import SictrSettings
from sictr_core.ctr import settled
from sictr_core.fit import EM_ROUNDS, Inputs, fit
from sictr_core.measures import measure
from sictr_core.model import choices, content_of, factor_shares, second_round, topic_queries
from sictr_core.prediction import Lexicon
from sictr_core.topic_models import TopicModel
from sictr_core.unseen import TopicFolds
from tests.sictr_core.timelines import timeline_of
from tests.texts import texts_of

USERS, POSTS, THEMES, FACTORS = 60, 900, 10, 4
WORDS = 12 * THEMES


@pytest.fixture(scope="module")
def posts():
    """Theme t has words 12t to 12t + 11, and user t writes half its posts."""
    rng = np.random.default_rng(0)
    themes = rng.integers(THEMES, size=POSTS)
    texts = texts_of([12 * theme + rng.integers(12, size=6) for theme in themes], WORDS)
    authors = np.where(rng.random(POSTS) < 0.5, themes, rng.integers(USERS, size=POSTS))
    sources, subjects = rng.integers(POSTS, size=(2, POSTS))
    acts = authors[subjects], authors[sources], sources, subjects
    return timeline_of(USERS, texts, authors, acts), texts


@pytest.fixture(scope="module")
def timeline(posts):
    return posts[0]


@pytest.fixture(scope="module")
def frequencies(posts):
    return np.bincount(posts[1].words).astype(np.float32)


@pytest.fixture(scope="module")
def topics(posts):
    texts, rng = posts[1], np.random.default_rng(0)
    fine = TopicModel("btm", 45 * np.eye(THEMES, dtype=np.float32).repeat(12, axis=0))
    members, coarse = (
        fine.members(texts, 0.1),
        second_round("btm", texts, np.zeros((WORDS, FACTORS), np.float32), rng),
    )
    content = content_of(fine.counts, coarse.counts, factor_shares(fine, coarse, texts, 0.1, rng))
    return SimpleNamespace(counts=fine.counts, members=members, content=content, texts=texts)


def inputs_of(timeline, topics, frequencies, known):
    words, theta, _ = topics.content
    return Inputs(
        measure(timeline, topics.members[:, known]),
        topics.content._replace(words=words[known], theta=theta[known]),
        Lexicon.of(frequencies, topics.counts[:, known]),
    )


@pytest.fixture(scope="module")
def solution(timeline, topics, frequencies):
    settings = SictrSettings()
    return fit(inputs_of(timeline, topics, frequencies, np.arange(THEMES)), settings, choices(settings)[0])


def test_a_themes_words_find_its_leader(solution):
    parts = solution.model.parts(np.arange(WORDS), np.eye(THEMES, dtype=np.float32).repeat(12, axis=1))
    scores = choices(SictrSettings())[0].blend.score(parts)
    assert solution.order[scores.argmax(axis=1)].tolist() == list(range(THEMES))


def test_a_quick_fit_on_settled_content_scores_as_the_whole_em_does(timeline, topics, frequencies, solution):
    inputs, settings = inputs_of(timeline, topics, frequencies, np.arange(THEMES)), SictrSettings()
    inputs = inputs._replace(content=settled(inputs.content, EM_ROUNDS))
    quick, asked = fit(inputs, settings, choices(settings)[0], is_quick=True), topic_queries(topics.counts)
    np.testing.assert_allclose(quick.model.parts(*asked), solution.model.parts(*asked), atol=0.02)


@pytest.mark.parametrize("form", ["extended", "paper"])
def test_a_fold_judges_the_model_that_its_remaining_posts_would_give(timeline, topics, frequencies, form):
    settings = SictrSettings(form=form)
    folds = TopicFolds(timeline, topics.texts, topics.members, frequencies, topics.counts)
    _, held, _, holdout = fold = folds.hold_out(2)
    users, offers = (
        holdout.users,
        holdout.sictr(fold.entered((topics.content, settings)), folds.words, folds.queries[held]),
    )
    remaining = timeline.without(topics.members[:, held].sum(axis=1) > 0)
    inputs = inputs_of(remaining, topics, frequencies, np.setdiff1d(np.arange(THEMES), held))
    words, queries = topic_queries(topics.counts)
    for choice, (setting, scores) in zip(choices(settings), offers, strict=True):
        model, order, _, _ = fit(inputs, settings, choice)
        assert setting == str(choice)
        np.testing.assert_allclose(
            scores[:, np.argsort(users)],
            choice.blend.score(model.parts(words, queries[held]))[:, np.argsort(order)],
            atol=1e-3,
        )
