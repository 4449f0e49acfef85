import pandas as pd
import polars as pl
import pytest

from data_contracts.errors import InputError
from flows.sources.side_tables import read_follows, read_labels, read_outcomes


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table").write_text(text)
        return tmp_path / "table"

    return save


def test_follows_are_distinct_pairs_of_strings(saved):
    assert read_follows(saved("Our graph\nFollowed;Follower\n007;@b\n007;b\n;c\n")).rows() == [("b", "007")]
    assert read_follows(pd.DataFrame({"source": [1], "target": [2]})).rows() == [("1", "2")]


def test_labels_have_only_the_columns_that_were_given(saved):
    assert read_labels(saved("user\nann\n")).to_dicts() == [{"user": "ann"}]
    graded = read_labels(saved("screen_name;topic;value\nann;3;0,5\nbo;beer;1.250\ncy;3;\n"))
    assert graded.select("user", "topic", "value").rows() == [("ann", "3", 0.5), ("bo", "beer", 1.25)]


def test_labels_in_a_code_page_are_refused_with_the_fix(tmp_path):
    (tmp_path / "labels.csv").write_bytes("user\nMuñoz\n".encode("cp1252"))
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_labels(tmp_path / "labels.csv")


def test_an_outcome_may_have_any_name(saved):
    assert read_outcomes(pl.DataFrame({"id": [1], "clicks": [3]})).rows() == [("1", 3.0)]
    with pytest.raises(InputError, match="no column named value"):
        read_outcomes(saved("post_id,clicks,views\n1,2,3"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "no column named user"), ("user\n", "no rows"), ("user,value\na,high\nb,low", "not a number")],
)
def test_unusable_labels_name_the_cause(text, cause, saved):
    with pytest.raises(InputError, match=cause):
        read_labels(saved(text))
