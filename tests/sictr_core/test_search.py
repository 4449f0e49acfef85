from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy.sparse import csc_array, csr_array

from sictr_core import briefs, earnings, meaning, products
from sictr_core.blend import FIRST_GUESS, PARTS, POPULAR_PARTS, Blend
from sictr_core.cover import greedy_cover, reach_chances
from sictr_core.later import moments, thread_gains
from sictr_core.lda import bags_of_words
from sictr_core.library import Library, Thesaurus
from sictr_core.narrow import narrow_subjects
from sictr_core.prediction import NICHE_POWER, SATURATION
from sictr_core.search import FEW_TIES, RELATED_WEIGHT, Space, closeness, unit, votes
from sictr_core.tuning import Cases, Tuner, alone, ideals_of
from tests.sictr_core.timelines import timeline_of
from tests.texts import texts_of

THEMES, WORDS_EACH = 20, 30
WORDS = THEMES * WORDS_EACH


@pytest.fixture(scope="module")
def texts():
    """Post p is on theme p % THEMES. Word 0 and word 1 are synonyms: no post has both."""
    rng = np.random.default_rng(0)
    posts = [WORDS_EACH * (post % THEMES) + rng.integers(WORDS_EACH, size=8) for post in range(3000)]
    return texts_of([words[words != 1] if 0 in words else words for words in posts], WORDS)


@pytest.fixture(scope="module")
def thesaurus(texts):
    vectors = meaning.learn_vectors(texts, np.random.default_rng(0))
    return Thesaurus(
        np.arange(WORDS), np.full(WORDS, 40, np.float32), np.ones(WORDS, np.float32), [Space.of(vectors)]
    )


def test_the_products_match_dense_ones():
    rng = np.random.default_rng(0)
    left, right = (rng.random(shape) * (rng.random(shape) < 0.3) for shape in ((7, 30), (30, 9)))
    turned = products.times(csr_array(left.T), right, is_turned=True)
    for found in (
        products.product(csr_array(left), csr_array(right)),
        products.times(csr_array(left), right),
        turned,
    ):
        np.testing.assert_allclose(found, left @ right, rtol=1e-5)


def test_pmi_matches_a_dense_count():
    bags = (np.random.default_rng(0).random((200, 30)) < 0.3).astype(np.float32)
    pairs = bags.T @ (bags * 8 / np.maximum(bags.sum(axis=1, keepdims=True), 8))
    np.fill_diagonal(pairs, 0)
    totals = pairs.sum(axis=1)
    expected = np.log(np.maximum(pairs / np.outer(totals, totals**0.75 / np.sum(totals**0.75)), 1))
    np.testing.assert_allclose(meaning.positive_pmi(csr_array(bags.T)).toarray(), expected, atol=1e-5)


def test_a_word_finds_the_posts_of_its_theme_that_lack_it(texts, thesaurus):
    query = thesaurus.read(np.array([0]), np.ones((1, 1), np.float32)).queries
    assert 1 in query.indices
    (similarities,) = (query @ thesaurus.unit_posts(texts)).toarray()
    assert np.array_equal(
        closeness(similarities, np.ones(texts.size), np.ones(1)) > 0, np.arange(texts.size) % THEMES == 0
    )


def test_a_word_that_has_hardly_been_used_does_not_take_over_a_text(thesaurus):
    uses = np.where(np.arange(WORDS) == 70, 1, thesaurus.uses).astype(np.float32)
    rare = thesaurus._replace(uses=uses, rarities=np.log1p(1500 / uses))
    (query,) = rare.read(np.array([3, 70]), np.ones((1, 2), np.float32)).queries.toarray()
    assert query[:WORDS_EACH].sum() > query.sum() / 2


def test_a_short_post_does_not_match_by_one_light_word():
    near = closeness(np.full(3, 0.5), np.array([2.0, 1.0, 0.4]), np.array([1.0, 0.4, 1.0]))
    assert near.tolist() == pytest.approx([1, 0.5**0.5, 0])


def test_one_long_post_costs_no_more_than_its_passages():
    texts = texts_of([np.arange(100_000) % 500, np.arange(0)], 500)
    passages = meaning._passages(texts, np.random.default_rng(0))
    assert passages.lengths.max() == meaning.PASSAGE
    assert np.array_equal(passages.words, texts.words)


def dense_search(reading, postings):
    """The query of a reading's one brief after feedback, and each post's similarity."""
    (brief,), terms, query = reading.briefs, reading.queries.indices, np.zeros(len(postings))
    affinities = brief.affinities * (brief.affinities >= briefs.LEAST_AFFINITY)
    lacking = np.prod(1 - affinities[:, :, None] * (postings[terms] > 0), axis=1)
    fits = np.prod((1 - (1 - briefs.MISSED) * lacking) ** brief.stakes[:, None], axis=0)
    worth = reading.queries.data @ postings[terms] * fits**briefs.FEEDBACK_POWER
    best = np.argsort(-worth)[: briefs.FEEDBACK_POSTS]
    related = unit(brief.nearness * np.sqrt(postings[terms][:, best] @ worth[best]))
    related *= np.average(postings[terms[brief.own == 0]][:, best].any(axis=0), weights=worth[best]) ** 2
    query[terms] = unit(brief.own + RELATED_WEIGHT * np.linalg.norm(brief.nearness) * related)
    return query, query @ postings * np.minimum(fits / fits[best].max(), 1)


def test_only_a_short_text_is_a_brief(thesaurus):
    words = np.arange(0, WORDS, 40)
    short, middling, long = thesaurus.read(words, np.float32(np.arange(15) < [[3], [9], [15]])).briefs
    assert [short.stakes.sum(), middling.stakes.sum()] == pytest.approx([1, 0.5], abs=0.001)
    assert long is None


def test_terms_that_go_together_share_one_stake(thesaurus):
    (brief,) = thesaurus.read(np.array([3, 4, 70]), np.ones((1, 3), np.float32)).briefs
    assert brief.stakes == pytest.approx([0.25, 0.25, 0.5], abs=0.06)


def test_the_search_matches_a_dense_twin(texts, thesaurus):
    rng = np.random.default_rng(1)
    authors, (sources, subjects) = rng.integers(40, size=texts.size), rng.integers(texts.size, size=(2, 2000))
    acts = authors[subjects], authors[sources], sources, subjects
    timeline = timeline_of(40, texts, authors, acts, is_answer=rng.random(texts.size) < 0.5)
    reading = thesaurus.read(np.array([3, 70]), np.array([[1, 2]], np.float32))
    found = Library(texts, thesaurus).search(timeline, np.arange(40), reading, 730.0)

    query, similarities = dense_search(reading, thesaurus.unit_posts(texts).toarray())
    above = np.maximum(similarities - np.sort(similarities)[-1001], 0) ** 1.5
    repeats, received, ties = Counter(zip(*acts[:2], strict=True)), np.zeros(texts.size), np.zeros((40, 40))
    for influencer, actor, _, subject in zip(*acts, strict=True):
        received[subject] += repeats[influencer, actor] ** earnings.REPEAT_POWER
        ties[actor, influencer] = np.sqrt(repeats[influencer, actor])
    credit = np.log1p(received) + earnings.WRITING_CREDIT
    votes = [np.bincount(authors, above * earned) for earned in (credit, 0, timeline.is_answer, 1)]
    np.testing.assert_allclose(found.votes[:, 0], votes, rtol=1e-3)
    passed = votes[-1] @ (ties / (ties.sum(axis=1, keepdims=True) + FEW_TIES))
    np.testing.assert_allclose(found.passed[0], passed, rtol=1e-3)
    shares = bags_of_words(texts).sign().toarray() * (credit / np.maximum(texts.lengths, 3))[:, None]
    worth = (np.eye(40)[authors].T @ shares) ** SATURATION
    words = query[None] @ (worth / (worth.max(axis=0) + 0.05) ** NICHE_POWER).T
    np.testing.assert_allclose(found.words, words, rtol=1e-3)


def test_a_narrow_subject_is_held_out_with_its_replies_and_described_by_its_own_word(texts, thesaurus):
    posts = np.arange(texts.size)
    openers, replies, authors = posts[::2], posts[1::2], posts % 37
    acts = authors[openers], authors[replies], replies, openers
    timeline = timeline_of(37, texts, authors, acts, roots=posts // 2 * 2)
    postings, has = thesaurus.unit_posts(texts).sign(), bags_of_words(texts).toarray() > 0
    groups = narrow_subjects(timeline, postings, np.ones(WORDS, np.float32), np.random.default_rng(0))
    assert len(groups) == 3
    for is_held, terms, described, gains in groups:
        (word,) = terms[described[0] > 0]
        threads = openers[has[openers, word]]
        assert is_held[threads].all() and is_held[threads + 1].all() and is_held.mean() < 0.25
        np.testing.assert_allclose(
            gains.toarray()[:, 0], np.log1p(np.bincount(authors[threads], None, 37)), rtol=1e-6
        )


def test_copies_all_vote_though_none_is_above_the_rest():
    rows, weights = votes(np.array([0, 0.5, 0.5, 0.5], np.float32), 2)
    assert rows.tolist() == [1, 2, 3] and weights.min() > 0


def test_doubted_acts_and_posts_earn_little():
    texts = texts_of([np.array([0])] * 3, 1)
    timeline = timeline_of(3, texts, [0, 1, 2], ([0, 1], [2, 2], [2, 2], [0, 1]))
    acts = timeline.acts._replace(trust=np.array([1, 0.001], np.float32))
    timeline = timeline._replace(acts=acts, trust=np.array([1, 0.001, 1], np.float32))
    found, _ = earnings.earnings_of(earnings.events_of(timeline, earnings.act_worth(timeline), 0, 3))
    assert found.credit[1] < found.credit[0] / 500
    assert found.face_credit[1] == found.credit[0]


def test_a_questions_thread_credits_its_answerers_and_any_other_those_who_are_answered():
    texts, authors = texts_of([np.arange(5)] * 5, 5), [0, 1, 0, 2, 3]
    timeline = timeline_of(
        4,
        texts,
        authors,
        ([0, 1, 2], [1, 0, 3], [1, 2, 4], [0, 1, 3]),
        roots=np.array([0, 0, 0, 3, 3]),
        is_answer=np.array([0, 1, 0, 0, 1], bool),
        is_question=np.array([1, 0, 0, 0, 0], bool),
    )
    gains = thread_gains(timeline).toarray()
    np.testing.assert_allclose(gains[:, [0, 3]].T, [[0, 1, 0, 0], [0, 0, np.log(2), 0]])


def test_a_moments_threads_come_after_it_and_within_two_months(texts):
    days = np.linspace(0, 900, texts.size, dtype=np.float32)
    found = moments(
        timeline_of(9, texts, np.arange(texts.size) % 9, [[]] * 4, days=days), np.random.default_rng(0)
    )
    assert len(found) > 4
    for first, threads, _ in found:
        assert first <= threads.min() and days[threads].max() <= days[first] + 60


def planted_cases(useful, life, lives, narrowness=5):
    """Only the `useful` parts know the gains, each of half the people; popularity at one half-life."""
    rng, recorded = np.random.default_rng(0), len(PARTS) - len(POPULAR_PARTS)
    gains = rng.random((100, 120), np.float32) ** 8
    record, popularity = rng.random((recorded, 100, 120)) ** 8, rng.random((lives, 2, 100, 120)) ** 16
    for half, part in enumerate(useful):
        known = gains * (np.arange(120) % len(useful) == half)
        if part in POPULAR_PARTS:
            popularity[life, POPULAR_PARTS.index(part)] = known**2
        else:
            record[PARTS.index(part)] = known
    shares = gains / ideals_of(csc_array(gains.T))[:, None]
    return Cases(
        record,
        popularity,
        0 * gains,
        shares,
        1 + 0 * gains,
        rng.normal((narrowness, 15), 1, (100, 2)),
        np.zeros(100, int),
    )


def test_tuning_finds_the_planted_parts_and_half_life():
    blend = Tuner([planted_cases(["nearest topics", "all answers"], 2, 3)], (730.0, 90.0, 21.0)).tune()
    assert blend.recency_days == 21
    assert min(blend.named["nearest topics"], blend.named["all answers"]) > 0.3
    assert sum(blend.weights) == pytest.approx(1, abs=0.01)


def test_tuning_keeps_a_simple_method_that_cannot_be_bettered():
    tuner = Tuner([planted_cases(["all responses"], 0, 2)], (730.0, 5.0))
    blend = tuner.tune()
    assert blend.recency_days == 730 and blend.blind_share((5.0, 2.0)) > 0.8
    assert tuner.ndcg(blend.weights, 0, -1).mean() > 0.97 * tuner.ndcg(alone("all responses"), 0, -1).mean()


def test_tuning_keeps_the_first_guess_where_no_part_is_better():
    cases = planted_cases([], 0, 1)
    alike = cases._replace(
        record=np.ones_like(cases.record) * cases.record[0], popularity=0 * cases.popularity
    )
    assert Tuner([alike], (730.0,)).tune().weights == FIRST_GUESS.weights


def test_a_fold_is_tuned_without_its_own_cases():
    own, other = planted_cases(["words"], 0, 1), planted_cases(["all answers"], 0, 1)
    cases = Cases.joined([own, other._replace(folds=other.folds + 1)])
    weights = Tuner([cases], (730.0,)).tune(without_fold=0).named
    assert weights["all answers"] > 0.8 > 0.1 > weights.get("words", 0)


def test_broad_texts_get_the_parts_that_suit_them_and_narrow_ones_keep_theirs():
    broad, narrow = planted_cases(["nearest topics"], 0, 1, 2), planted_cases(["words"], 0, 1, 9)
    tuner = Tuner([broad, narrow, narrow], (730.0,), is_broad=True)
    blend = tuner.tune()
    assert min(tuner.results(blend, test).mean() for test in range(3)) > 0.9
    assert tuner.results(blend._replace(broad=None), 0).mean() < 0.8
    assert Blend.read(blend.values) == blend
    assert Tuner([narrow, broad], (730.0,), is_broad=True).tune().broad is None


def test_popularity_and_focus_need_a_matching_post_for_a_brief_and_not_for_a_whole_post():
    parts, matched = np.ones((len(PARTS), 2, 3), np.float32), np.array([[0, 0.3, 5]] * 2, np.float32)
    scores = (
        Blend.of({"words": 0.25, "focus": 0.25, "all answers": 0.5})
        ._replace(unmatched=0.2)
        .for_texts(parts, np.array([[7.0, 1], [7, 40]]), matched)
    )
    np.testing.assert_allclose(scores, [[0.4, 0.7, 1], [1, 1, 1]], atol=0.01)


def test_someone_whom_nobody_has_answered_yet_is_still_expected_to_draw_newcomers():
    people, listeners, ones = np.array([0, 1]), np.array([0, 0]), np.full(2, 20.0)
    chances, newcomers = reach_chances(people, ones, ones, ones, np.array([1.0, 1.0, 0.9]))
    assert set(greedy_cover(people, listeners, chances, newcomers, 2)[0]) == {0, 2}


def test_the_cover_adds_what_it_says_and_is_near_the_best():
    chances = np.random.default_rng(0).random((9, 40)) ** 6
    chances[8] = 0
    people, listeners = np.nonzero(chances)
    chosen, added = greedy_cover(people, listeners, chances[people, listeners], np.zeros(9), 20)

    def reach(group):
        return np.sum(1 - np.prod(1 - chances[list(group)], axis=0))

    assert sorted(chosen) == list(range(9)) and chosen[-1] == 8
    np.testing.assert_allclose(np.cumsum(added), [reach(chosen[: n + 1]) for n in range(9)])
    assert np.all(np.diff(added) <= 0)
    assert reach(chosen[:3]) >= 0.95 * max(map(reach, combinations(range(9), 3)))
