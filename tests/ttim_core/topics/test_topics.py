import numpy as np
import pytest

from data_contracts.kernels import LDA_ROUNDS
from data_contracts.texts import Texts, offsets_of
from tests.texts import texts_of
from ttim_core.topics import inference
from ttim_core.topics.births import lasting_subjects
from ttim_core.topics.clustering import leading_axes, unit
from ttim_core.topics.consensus import fit_topics
from ttim_core.topics.corpus import Corpus
from ttim_core.topics.description import (
    leading_words,
    match_topics,
    name_topic,
    naming_order,
    phrase_around,
    presentable,
    term_frequencies,
    typicality,
)
from ttim_core.topics.emerging import emerging_subjects
from ttim_core.topics.inference import post_shares, refine, word_probabilities
from ttim_core.topics.lda import seed_counts
from ttim_core.topics.threads import roots_and_depths, thread_words

TOPICS, THEME_WORDS = 5, 20
WORDS = TOPICS * THEME_WORDS
ONE_LANGUAGE = np.zeros(WORDS, int)


def planted(seed=0, posts=1500):
    """Each document is a thread of three posts on one theme, and each theme has its own block of words."""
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


def parents_of(corpus):
    posts = np.arange(corpus.texts.size)
    return np.where(posts % 3, posts - 1, -1)


def threads_of(corpus):
    return thread_words(corpus.texts, parents_of(corpus))


def fitted(corpus, topics=TOPICS, seed=0, prior=None, seeded=0, languages=ONE_LANGUAGE):
    prior = np.zeros((len(languages), topics), np.float32) if prior is None else prior
    found = fit_topics(threads_of(corpus), prior, languages, seeded=seeded, sweeps=10, seed=seed)
    return found.refined.by_word, found.stability


def random_counts():
    return np.random.default_rng(1).gamma(0.3, 10, (WORDS, TOPICS)).astype(np.float32)


def test_the_kernel_over_threads_agrees_with_dense_em(monkeypatch):
    monkeypatch.setattr(inference, "_SLICE_WORDS", 100)
    threads, start = threads_of(planted(posts=60)[0]), random_counts()
    counts, by_thread, prior = start, np.zeros((threads.shape[0], TOPICS)), start[::-1] / 2
    for done in range(-inference.WARMING_PASSES, 3):
        phi = prior + counts
        phi += inference.WORD_ETA * phi.sum(axis=0) / phi.sum(axis=0).mean()
        joint = (by_thread + inference.THREAD_ALPHA)[:, None, :] * phi / phi.sum(axis=0)
        expected = threads.toarray()[:, :, None] * joint / joint.sum(axis=2, keepdims=True)
        by_thread, counts = expected.sum(axis=1), expected.sum(axis=0) if done >= 0 else counts
    refined = refine(threads, start, prior, ONE_LANGUAGE, 3)
    np.testing.assert_allclose(refined.by_thread, by_thread, atol=1e-3)
    np.testing.assert_allclose(refined.by_word, counts, atol=1e-3)


def test_the_kernel_over_posts_agrees_with_dense_em(monkeypatch):
    monkeypatch.setattr(inference, "_SLICE_WORDS", 100)
    corpus, phi = planted(posts=60)[0], word_probabilities(random_counts(), ONE_LANGUAGE)
    inherited = np.zeros((60, TOPICS), np.float32)
    inherited[::6, 2] = 1
    expected = inherited.astype(float)
    for post, (bag, parent) in enumerate(zip(bags(corpus), parents_of(corpus), strict=True)):
        prior = inference.BORROWED_WORDS * expected[parent if parent >= 0 else post]
        theta = 1 + prior
        for _ in range(LDA_ROUNDS):
            counts = bag @ (theta * phi / (phi @ theta)[:, None]) + prior
            theta = counts + inference.POST_ALPHA
        expected[post] = counts / max(counts.sum(), 1e-9)
    np.testing.assert_allclose(
        post_shares(corpus.texts, parents_of(corpus), inherited, phi), expected, atol=1e-4
    )


@pytest.mark.parametrize("rank", [3, 60])
def test_the_leading_axes_are_those_of_a_dense_solver(rank):
    rng = np.random.default_rng(0)
    factor = (rng.standard_normal((80, rank)) * 0.8 ** np.arange(rank)).astype(np.float32)
    axes = leading_axes(lambda block: factor @ (factor.T @ block), 80, 5, rng)
    exact = np.linalg.svd(factor)[0][:, : min(rank, 5)]
    np.testing.assert_allclose(np.abs(unit(axes.T[::-1]) @ exact), np.eye(min(rank, 5)), atol=1e-2)


@pytest.mark.parametrize("seed", range(3))
def test_planted_themes_are_found_and_posts_placed(seed):
    corpus, themes = planted(seed)
    counts, stability = fitted(corpus, seed=seed)
    topic_of = by_theme(counts).argmax(axis=1)
    assert sorted(topic_of) == list(range(TOPICS)) and stability.min() > 0.95
    nothing = np.zeros((len(themes), TOPICS), np.float32)
    shares = post_shares(corpus.texts, parents_of(corpus), nothing, word_probabilities(counts, ONE_LANGUAGE))
    has_subject = corpus.texts.lengths.reshape(-1, 3).cumsum(axis=1).ravel() > 0
    np.testing.assert_allclose(shares.sum(axis=1), has_subject, atol=1e-5)
    assert (shares.argmax(axis=1) == topic_of[themes])[has_subject].all()


def test_topics_of_noise_are_said_to_be_unstable():
    corpus, _ = planted()
    shuffled = corpus.texts._replace(words=np.random.default_rng(0).permutation(corpus.texts.words))
    assert fitted(corpus._replace(texts=shuffled))[1].mean() < 0.75


def test_a_second_language_gets_no_topic_of_its_own():
    corpus, _ = planted(posts=3000)
    thread, rng = np.arange(3000) // 3, np.random.default_rng(0)
    is_second = np.where(thread % 7 < 2, rng.random(3000) < 0.5, thread % 7 == 2)
    words = corpus.texts.words + WORDS * np.repeat(is_second, corpus.texts.lengths).astype(np.int32)
    bilingual = corpus._replace(texts=Texts(corpus.texts.offsets, words, 2 * WORDS))
    counts, _ = fitted(bilingual, languages=np.repeat([0, 1], WORDS))
    first, second = (by_theme(half).argmax(axis=1).tolist() for half in np.split(counts, 2))
    assert first == second and sorted(first) == list(range(TOPICS))


@pytest.mark.parametrize("posts", [[[]], [[0]], [[0, 1], [], [], [0, 1]], [[0], [], [], [30], [], [], [60]]])
def test_too_few_threads_leave_topics_empty(posts):
    corpus = Corpus(texts_of(posts, WORDS), np.arange(len(posts)))
    counts, _ = fitted(corpus)
    assert counts.any(axis=0).sum() == len({tuple(post) for post in posts if post})


def test_posts_that_answer_each_other_still_get_shares():
    parents = np.array([1, 0, 0, 4, -1])
    assert [values[3:].tolist() for values in roots_and_depths(parents)] == [[4, 4], [1, 0]]
    texts, phi = texts_of([[0], [1], [2], [], [3]], WORDS), word_probabilities(random_counts(), ONE_LANGUAGE)
    shares = post_shares(texts, parents, np.zeros((5, TOPICS), np.float32), phi)
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(shares[3], shares[4], atol=1e-6)


def test_seeds_place_their_topics_and_may_be_shared():
    corpus, _ = planted()
    prior = seed_counts(corpus.texts, [[3 * THEME_WORDS], [THEME_WORDS, THEME_WORDS + 1]], TOPICS)
    themes = by_theme(fitted(corpus, prior=prior, seeded=2)[0]).argmax(axis=0).tolist()
    assert themes[:2] == [3, 1] and sorted(themes) == list(range(TOPICS))
    assert seed_counts(corpus.texts, [[0, 20], [0, 40]], TOPICS)[0, :2].all()


def test_carried_topics_keep_their_places():
    first = fitted(planted(0)[0])[0]
    second = refine(threads_of(planted(1)[0]), np.zeros_like(first), first, ONE_LANGUAGE, 5).by_word
    assert by_theme(second).argmax(axis=0).tolist() == by_theme(first).argmax(axis=0).tolist()
    assert match_topics(first[:, :2], second[:, [3, 0]]) == [(0, 1, True), (1, 0, False)]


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
    assert naming_order(np.array([[90, 30], [40, 0]], np.float32), 0).tolist() == [1, 0]
    phrases = [["vote"], ["voters"], ["票"], ["mail", "ballot"], ["ballot"], ["exit_poll"], ["early"]]
    assert name_topic(phrases) == "vote, mail ballot, exit poll"


def test_a_word_is_named_with_the_neighbour_that_it_usually_has():
    texts = texts_of([[1, 2]] * 6 + [[3]] * 6 + [[2, other] for other in range(4, 24)], WORDS)
    assert [phrase_around(texts, word) for word in (1, 2, 3)] == [[1, 2], [2], [3]]


def test_a_typical_post_keeps_to_its_topic_and_has_many_of_its_words():
    texts = texts_of([[0, 1, 2], [0, 0, 0], [0, 1, 2], [0, 1, 2, *range(50, 90)]], WORDS)
    shares = np.array([[1, 0], [1, 0], [0.6, 0.4], [1, 0]])
    typical = typicality(texts, shares, np.array([[0, 1, 2], [3, 4, 5]]))
    assert (typical[0] > typical[1:]).all()


def test_expletives_are_not_shown():
    assert presentable(["fucking", "class", "bullshit", "shiitake", "ass"]) == ["class", "shiitake"]


def test_a_burst_needs_many_authors():
    corpus, _ = planted()
    earlier = np.append(np.bincount(corpus.texts.words), [0.0, 0.0])
    undated = np.zeros(WORDS + 2, bool)

    def with_burst(documents):
        burst = Corpus(texts_of([[WORDS, WORDS + 1]] * 30, WORDS + 2), documents)
        return Corpus.concatenate([corpus, burst])

    assert emerging_subjects(with_burst(np.arange(30)), earlier, undated) == [
        ([WORDS, WORDS + 1], list(range(1500, 1530)))
    ]
    assert emerging_subjects(with_burst(np.zeros(30, int)), earlier, undated) == []
    assert emerging_subjects(with_burst(np.arange(30)), earlier, ~undated) == []


def test_a_subject_is_born_if_it_lasts_and_no_topic_has_it():
    old, new = planted()[0], [WORDS, WORDS + 1, WORDS + 2]
    corpus = Corpus.concatenate([Corpus(texts_of([new] * 60, WORDS + 3), np.arange(60)), old])
    earlier = np.append(np.bincount(old.texts.words), [0.0] * 3)
    known, undated = [[0, 1, WORDS]], np.zeros(WORDS + 3, bool)
    throughout, only_last = np.arange(1560) % 2, (np.arange(1560) < 800).astype(int)
    born = lasting_subjects(corpus, throughout, earlier, undated, known, 0.02)
    assert np.flatnonzero(born).tolist() == new
    assert lasting_subjects(corpus, only_last, earlier, undated, known, 0.02).size == 0
    assert lasting_subjects(corpus, throughout, earlier, undated, known, 0.05).size == 0
    assert lasting_subjects(corpus, throughout, earlier, undated, [new[1:]], 0.02).size == 0
