import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from flows.stages.rankings.register import Register


@given(st.sets(st.integers(0, 400), max_size=300), st.lists(st.none() | st.integers(0, 400), max_size=40))
def test_numbers_are_places_among_the_names(known, asked):
    names = sorted(map(str, known))
    users = [None if each is None else str(each) for each in asked]
    register = Register(pl.Series(names, dtype=pl.String))
    for some in (users[:1], users, names):
        found = register.numbers(pl.Series(some, dtype=pl.String))
        assert found.tolist() == [names.index(user) if user in names else -1 for user in some]
