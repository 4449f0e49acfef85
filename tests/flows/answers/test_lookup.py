from types import SimpleNamespace

import polars as pl
import pytest

from data_contracts.errors import InputError
from data_contracts.settings import Settings
from data_contracts.tables.topics import TOPICS
from flows import api
from flows.answers.lookup import find_topic, find_user

NAMED = pl.DataFrame(
    {
        "topic": [0, 1, 2, 3],
        "name": ["Health", "health, care, court", "vote, ballot, court", "2020 census"],
        "words": [["doctor"], ["health", "judge"], ["vote", "mail"], ["census"]],
        "former_names": [[], ["care, judge, vote"], [], ["count, people"]],
    }
)
WITH_TOPICS = SimpleNamespace(read=lambda _: TOPICS.completed(NAMED), settings=Settings())


@pytest.mark.parametrize(
    ("typed", "topic"),
    [
        (0, 0),
        ("2", 2),
        ("HEALTH", 0),
        ("Ballot", 2),
        ("court care", 1),
        (" census ", 3),
        ("Count, People", 3),
        ("people", 3),
        ("vote", 2),
    ],
)
def test_a_topic_is_found_by_id_name_or_word(typed, topic):
    assert find_topic(WITH_TOPICS, typed) == topic


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("court", r"several topics: 1 .* or 2"),
        ("balot", "Did you mean 2"),
        ("judges", "Did you mean 1"),
        ("", "0 to 3"),
    ],
)
def test_an_unclear_topic_gets_suggestions(typed, message):
    with pytest.raises(InputError, match=message):
        find_topic(WITH_TOPICS, typed)


def test_a_user_is_found_by_id_or_name(hostile):
    results = api.open_store(hostile.store).results
    assert {find_user(results, typed) for typed in ("user77", "@USER77", "dr user77")} == {"user77"}
    assert tuple(find_user(results, name) for name in hostile.names) == hostile.ids


@pytest.mark.parametrize(
    ("typed", "message"), [("uesr77", "Did you mean user77"), ("(zzz", "Bots and excluded")]
)
def test_an_unknown_user_gets_suggestions(hostile, typed, message):
    with pytest.raises(InputError, match=message):
        find_user(api.open_store(hostile.store).results, typed)
