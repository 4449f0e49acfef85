import numpy as np
import polars as pl

from data_contracts.texts import Texts, offsets_of
from flows.text.boilerplate import without_boilerplate

END = 0


def own_words(post):
    return [100 + 10 * post + place for place in range(6)]


def cleaned(posts, answered=None):
    answered = pl.Series(answered or [None] * len(posts), dtype=pl.String)
    texts = Texts(offsets_of(np.array(list(map(len, posts)))), np.concatenate(posts).astype(int), 1000)
    offsets, words, _ = without_boilerplate(texts, END, answered.hash().to_numpy())
    return [own.tolist() for own in np.split(words, offsets[1:-1])]


def test_a_signature_goes_and_the_words_around_it_stay():
    posts = [[*own_words(post), END, 1, 2, 3, 4, END] for post in range(5)]
    assert cleaned([*posts, [], [1, 3]]) == [*map(own_words, range(5)), [], [1, 3]]
    assert cleaned(posts[:4]) == [[*own_words(post), 1, 2, 3, 4] for post in range(4)]


def test_a_default_text_goes_but_the_copies_of_one_post_stay():
    others = list(map(own_words, range(9)))
    posts = [[1, 2]] * 6 + others
    assert cleaned(posts, list("abcdef") + [None] * 9) == [[]] * 6 + others
    assert cleaned(posts, ["a"] * 6 + [None] * 9) == posts


def test_a_short_answer_stays_if_its_word_is_in_use_elsewhere():
    posts = [[1]] * 5 + [[*own_words(post), 1] for post in range(6)]
    assert cleaned(posts, list("abcdefghijk")) == posts


def test_repeats_stay_where_they_are_most_of_what_is_said():
    assert cleaned([[1, 2, 3, 4]] * 6, list("abcdef")) == [[1, 2, 3, 4]] * 6
