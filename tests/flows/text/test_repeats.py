import re

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from flows.text.repeats import Echo, Splitter, Wording


def shares(texts, echo, scopes=None):
    scopes = np.array(scopes or [0] * len(texts), np.int32)
    return Wording.of(pl.Series(texts, dtype=pl.String)).repeated(scopes, echo)


def plain_twin(texts, scopes, width, times):
    seen = {}
    for text, scope in zip(texts, scopes, strict=True):
        words = re.findall("[a-z]+", text.lower())
        span = min(width, len(words))
        runs = {first: (scope, *words[first : first + span]) for first in range(len(words) - span + 1)}
        old = [first for first, run in runs.items() if seen.get(run, 0) >= times]
        yield len({at for first in old for at in range(first, first + span)}) / max(len(words), 1)
        for run in set(runs.values()):
            seen[run] = seen.get(run, 0) + 1


@given(
    st.lists(st.tuples(st.lists(st.sampled_from(["a", "B", "cc,"]), max_size=8), st.integers(0, 2))),
    st.integers(1, 4),
    st.integers(1, 2),
)
def test_the_kernel_agrees_with_its_plain_twin(rows, width, times):
    texts, scopes = [" ".join(words) for words, _ in rows], [scope for _, scope in rows]
    found, _ = shares(texts, Echo(width, times, 0), scopes)
    np.testing.assert_allclose(found, list(plain_twin(texts, scopes, width, times)), atol=1e-6)


def test_a_template_repeats_whatever_fills_its_slots():
    texts = ["$AB Day High: 12.5 http://x.test/1 #up", "other words", "$CDE day high -7% https://y.test #a"]
    found, sources = shares(texts, Echo(3, 1, 0))
    assert found.tolist() == [0, 0, 1] and sources.tolist() == [-1, -1, 0]


def test_bare_links_and_empty_texts_repeat_nothing():
    assert not shares(["http://x.test/1", "http://x.test/2", "", ""], Echo(3, 1, 0))[0].any()


def test_unspaced_scripts_are_compared_sign_by_sign():
    assert shares(["这样的西瓜不能再吃", "真的吗这样的西瓜"], Echo(3, 1, 0))[0].tolist() == [0, 5 / 8]


@given(st.lists(st.lists(st.text("ab #1", max_size=6), max_size=6), max_size=4))
def test_remembered_texts_are_split_as_new_ones_are(batches):
    splitter = Splitter()
    for batch in batches:
        texts = pl.Series(batch, dtype=pl.String)
        assert [part.tolist() for part in splitter.wording(texts)] == [
            part.tolist() for part in Wording.of(texts)
        ]
