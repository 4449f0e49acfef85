import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from data_contracts.ids import Groups, look_up, sum_rows, to_texts
from data_contracts.texts import Texts

NAMES = st.lists(st.none() | st.text("abA", max_size=3), max_size=40)
# The first example compiles.
patient = settings(deadline=None)


def posts_in(texts):
    return [texts.between(post, post + 1).words.tolist() for post in range(texts.size)]


@patient
@given(NAMES, NAMES)
def test_rows_match_a_list_search(asked, known):
    expected = [known.index(name) if name is not None and name in known else -1 for name in asked]
    assert look_up(*(pl.Series(names, dtype=pl.String) for names in (asked, known))).tolist() == expected


@patient
@given(st.lists(st.tuples(st.sampled_from(["a", "b", None]), st.sampled_from(["a", "b", None])), max_size=20))
def test_groups_are_numbered_as_they_first_appear(pairs):
    distinct = list(dict.fromkeys(pairs))
    groups = Groups.of(pl.DataFrame(pairs, {"left": pl.String, "right": pl.String}, orient="row"))
    assert groups.of_row.tolist() == list(map(distinct.index, pairs))
    assert groups.firsts.tolist() == list(map(pairs.index, distinct))


def test_sums_match_a_dense_product():
    rng = np.random.default_rng(0)
    rows, groups = rng.random((50, 3), np.float32), rng.integers(0, 6, 50)
    np.testing.assert_allclose(sum_rows(rows, groups, 8), np.eye(8)[groups].T @ rows, rtol=1e-6)


@patient
@given(st.lists(st.lists(st.integers(0, 4), max_size=6), max_size=6))
def test_texts_match_lists(posts):
    numbers = np.array([2, -1, 0, -1, 1], np.int32)
    expected = [[numbers[word] for word in post if numbers[word] >= 0] for post in posts]
    texts = to_texts(pl.Series(posts, dtype=pl.List(pl.UInt32)), numbers, 3)
    assert posts_in(texts) == expected
    assert posts_in(texts.below(2)) == [[word for word in post if word < 2] for post in expected]
    assert posts_in(texts.take(np.arange(texts.size)[::-1])) == expected[::-1]
    assert posts_in(Texts.concatenate([texts, texts])) == expected * 2
