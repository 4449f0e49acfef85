import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_contracts.texts import Texts
from data_contracts.vectors import positions, to_texts


def posts_in(texts):
    return [texts.between(post, post + 1).words.tolist() for post in range(texts.size)]


@pytest.mark.parametrize("index", [pl.Series, pl.Enum])
def test_an_unknown_or_missing_name_has_no_row(index):
    names = pl.Series(["cy", None, "ann", "Ann", "cy"])
    assert positions(names, index(["ann", "bob", "cy"])).tolist() == [2, -1, 0, -1, 2]


def test_nothing_is_found_among_no_names():
    assert positions(pl.Series(["ann"]), pl.Series(dtype=pl.String)).tolist() == [-1]


@given(st.lists(st.lists(st.integers(0, 4), max_size=6), max_size=6))
def test_texts_match_lists(posts):
    numbers = np.array([2, -1, 0, -1, 1], np.int32)
    expected = [[numbers[word] for word in post if numbers[word] >= 0] for post in posts]
    texts = to_texts(pl.Series(posts, dtype=pl.List(pl.UInt32)), numbers, 3)
    assert posts_in(texts) == expected
    assert posts_in(texts.below(2)) == [[word for word in post if word < 2] for post in expected]
    assert posts_in(texts.take(np.arange(texts.size)[::-1])) == expected[::-1]
    assert posts_in(Texts.concatenate([texts, texts])) == expected * 2
