"""CSV whose writer did not double the quotes in its cells."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_contracts.errors import InputError
from flows.sources import loose_csv
from flows.sources.tally import Tally
from tests.flows.sources.reading import read

ISO = "2024-03-05T12:00:00Z"
TEXTS = [
    'you said "easy" today',
    'it says "closed"; or "shut", I think',
    '"Never", I said',
    'they call it "rest"',
    'a 12" record',
    'two "long"\nlines, here',
    "none at all",
]


@pytest.mark.parametrize("delimiter", ",;|")
@pytest.mark.parametrize("quote", ["", '"'])
def test_the_texts_come_back(delimiter, quote, tmp_path):
    rows = [[f"{quote}{n}{quote}", f'"{text}"', f"{quote}ann{quote}", ISO] for n, text in enumerate(TEXTS)]
    content = "".join(delimiter.join(row) + "\r\n" for row in [["id", "text", "user", "time"], *rows])
    assert read(tmp_path / "posts", content)[0]["text"].to_list() == TEXTS


def test_a_cut_row_does_not_take_the_next_for_its_text(tmp_path):
    rows = [f'{n},a,{ISO},"say "{n}" now"\n' for n in range(8)]
    records, reading = read(tmp_path / "posts", "".join(["id,user,time,text\n", f'9,a,{ISO},"cut\n', *rows]))
    assert (records.height, reading.set_aside.rows()) == (8, [(2, "broken quoting")])


def test_quotes_that_never_close_are_refused(tmp_path):
    with pytest.raises(InputError, match="broken quoting"):
        read(tmp_path / "posts", "id,user,time,text\n" + f'1,a,{ISO},"open\n' * 300)


_WORDS = st.sampled_from(["a", '"b"', '"c d"', "e;", '"f";', '3"'])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.lists(_WORDS, min_size=1, max_size=6).map(" ".join), min_size=1, max_size=4))
def test_any_text_on_one_line_is_mended(texts):
    lines = [f'{n};"x {text}";end\n' for n, text in enumerate(texts)]
    rows = list(loose_csv.rows(lines, ";", 3, Tally("")))
    assert rows == [(n + 1, [str(n), f"x {text}", "end"]) for n, text in enumerate(texts)]
