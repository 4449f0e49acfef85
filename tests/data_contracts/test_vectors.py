import polars as pl
import pytest

from data_contracts.vectors import positions


@pytest.mark.parametrize("index", [pl.Series, pl.Enum])
def test_an_unknown_or_missing_name_has_no_row(index):
    names = pl.Series(["cy", None, "ann", "Ann", "cy"])
    assert positions(names, index(["ann", "bob", "cy"])).tolist() == [2, -1, 0, -1, 2]


def test_nothing_is_found_among_no_names():
    assert positions(pl.Series(["ann"]), pl.Series(dtype=pl.String)).tolist() == [-1]
