import numpy as np
import pytest

from data_contracts.kernels import LDA_ROUNDS
from data_contracts.texts import Texts, offsets_of
from tests.texts import texts_of
from ttim_core.topics.corpus import Corpus
from ttim_core.topics.description import (
    leading_words,
    match_topics,
    name_topic,
    presentable,
    term_frequencies,
)
from ttim_core.topics.emerging import emerging_subjects
from ttim_core.topics.inference import POST_ALPHA, assign_words, post_shares, word_probabilities
from ttim_core.topics.lda import fit_topics, seed_counts

TOPICS, THEME_WORDS = 5, 20
WORDS = TOPICS * THEME_WORDS


def planted(seed=0, posts=1500):
    """Each document keeps to one theme, and each theme has its own block of words."""
    rng = np.random.default_rng(seed)
    documents, lengths = np.arange(posts) // 3, rng.integers(0, 12, posts)
    themes = documents % TOPICS
    words = np.repeat(themes, lengths) * THEME_WORDS + rng.integers(THEME_WORDS, size=lengths.sum())
    return Corpus(Texts(offsets_of(lengths), words.astype(np.int32), WORDS), documents), themes


def by_theme(counts):
    return counts.reshape(TOPICS, THEME_WORDS, -1).sum(axis=1)


def bags(corpus):
    return np.array(
        [
            np.bincount(post, minlength=WORDS)
            for post in np.split(corpus.texts.words, corpus.texts.offsets[1:-1])
        ]
    )


def test_the_kernel_agrees_with_dense_em():
    corpus, _ = planted(posts=60)
    counts = np.random.default_rng(1).gamma(0.3, 10, (WORDS, TOPICS)).astype(np.float32)
    theta = np.ones((60, TOPICS))
    for _ in range(LDA_ROUNDS):
        joint = theta[:, None, :] * word_probabilities(counts)
        expected = bags(corpus)[:, :, None] * joint / joint.sum(axis=2, keepdims=True)
        theta = expected.sum(axis=1) + POST_ALPHA
    by_post, by_word = assign_words(corpus, counts, count_words=True)
    np.testing.assert_allclose(by_post, expected.sum(axis=1), atol=1e-3)
    np.testing.assert_allclose(by_word, expected.sum(axis=0), atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_planted_themes_are_found_and_posts_placed(seed):
    corpus, themes = planted(seed)
    counts = fit_topics(corpus, np.zeros((WORDS, TOPICS), np.float32), sweeps=50, seed=seed)
    topic_of = by_theme(counts).argmax(axis=1)
    assert sorted(topic_of) == list(range(TOPICS))
    shares = post_shares(corpus, counts)
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-5)
    assert (shares.argmax(axis=1) == topic_of[themes]).mean() > 0.99  # wordless posts too


def test_seeds_place_their_topics_and_may_be_shared():
    corpus, _ = planted()
    prior = seed_counts(corpus.texts, [[3 * THEME_WORDS], [THEME_WORDS, THEME_WORDS + 1]], TOPICS)
    assert by_theme(fit_topics(corpus, prior, sweeps=50, seed=0)).argmax(axis=0)[:2].tolist() == [3, 1]
    assert seed_counts(corpus.texts, [[0, 20], [0, 40]], TOPICS)[0, :2].all()


def test_carried_topics_keep_their_places():
    first = fit_topics(planted(0)[0], np.zeros((WORDS, TOPICS), np.float32), sweeps=50, seed=0)
    second = fit_topics(planted(1)[0], first, sweeps=50, seed=1)
    assert by_theme(second).argmax(axis=0).tolist() == by_theme(first).argmax(axis=0).tolist()
    order = np.array([2, 0, 4, 1, 3])
    assert order[match_topics(first, second[:, order])[0]].tolist() == list(range(TOPICS))


def test_term_frequencies_agree_with_a_dense_count():
    corpus, _ = planted(posts=60)
    leading = np.array([[0, 21, 5], [21, 40, 99]])
    dense = np.zeros((corpus.document_count, 2, 3))
    np.add.at(dense, corpus.documents, bags(corpus)[:, leading])
    terms, sparse = term_frequencies(corpus, leading), np.zeros_like(dense)
    sparse[terms["document"], terms["topic"], terms["rank"]] = terms["count"]
    np.testing.assert_array_equal(sparse, dense)


def test_a_word_common_everywhere_does_not_lead():
    counts = np.array([[100] * 4, [80, 0, 0, 0], [0, 80, 0, 0], [0, 0, 80, 0], [0, 0, 0, 80]], np.float32)
    assert leading_words(counts, 1).ravel().tolist() == [1, 2, 3, 4]
    assert name_topic(["vote", "voters", "mail_ballot", "polls", "early"]) == "vote, mail ballot, polls"


def test_expletives_are_not_shown():
    assert presentable(["fucking", "class", "bullshit", "shiitake", "ass"]) == ["class", "shiitake"]


def test_a_burst_needs_many_authors():
    corpus, _ = planted()
    earlier = np.append(np.bincount(corpus.texts.words), [0.0, 0.0])

    def with_burst(documents):
        burst = Corpus(texts_of([[WORDS, WORDS + 1]] * 30, WORDS + 2), documents)
        return Corpus.concatenate([corpus, burst])

    assert emerging_subjects(with_burst(np.arange(30)), earlier) == [
        ([WORDS, WORDS + 1], list(range(1500, 1530)))
    ]
    assert emerging_subjects(with_burst(np.zeros(30, int)), earlier) == []
