from datetime import UTC, date, datetime

import click
import polars as pl
import pytest
from click.testing import CliRunner

from data_contracts.errors import InputError
from data_contracts.tables.snapshot import PEOPLE, POSTS
from data_contracts.tables.trust import PROFILES
from flows import api
from flows.answers.filters import Filters, apply_filters, with_profiles
from flows.cli.trust import filter_options
from flows.sources.name_lists import read_names
from flows.stages.profiles import profiles_after

EVERYONE = pl.DataFrame({"user": ["3", "star", "1", "2"]})


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    posts = pl.DataFrame(
        {
            "post_id": list("abcd"),
            "author": ["1", "2", "3", "1"],
            "author_name": ["Ann", "Bob", "Zoë", "Ann"],
            "created_at": [datetime(2024, 1, day) for day in (1, 1, 2, 3)],
            "text": ["garden roses @star", "garden weeds @Ann", "roses bloom", "weeds grow"],
            "followers": [5, 0, None, 500],
        }
    )
    return api.run(posts, store=tmp_path_factory.mktemp("filters"), interval="day", topics=1).results


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        (Filters(), ["3", "star", "1", "2"]),
        (Filters(authors_only=True), ["3", "1", "2"]),
        (Filters(active_since="2024-01-02"), ["3", "1"]),
        (Filters(among=["@ZOË", "2", "stranger"]), ["3", "2"]),
        (Filters(among=[]), []),
        (Filters(min_followers=100), ["1"]),
        (Filters(max_followers=0), ["2"]),
        (Filters(min_followers=0, active_since=date(2024, 1, 2)), ["1"]),
    ],
)
def test_filters_keep_the_right_people_in_order(results, filters, kept):
    assert apply_filters(results, EVERYONE, filters)["user"].to_list() == kept


def test_last_seen_is_the_day_of_the_latest_post(results):
    seen = with_profiles(results, EVERYONE, "last_seen")["last_seen"].to_list()
    assert seen == [date(2024, 1, 2), None, date(2024, 1, 3), date(2024, 1, 1)]


def test_a_post_known_only_from_reposts_dates_from_the_first():
    start, days = date(2024, 1, 1), [datetime(2024, 1, day, tzinfo=UTC) for day in (2, 3, 5)]
    reposts = {"author": "fan", "created_at": days, "repost_of": list("abb"), "repost_of_author": "outlet"}
    tables = {POSTS: POSTS.completed(pl.DataFrame(reposts)), PEOPLE: PEOPLE.empty()}
    known = profiles_after(PROFILES.empty(), lambda table, _: tables[table].lazy(), [start]).collect()
    assert dict(known["user", "last_seen"].rows()) == {"fan": date(2024, 1, 5), "outlet": date(2024, 1, 3)}


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        (Filters(min_followers=5, max_followers=4), "is above"),
        (Filters(max_followers=-1), "negative"),
        (Filters(active_since="soon"), "not a date"),
        (Filters(among="absent.txt"), "Cannot read"),
    ],
)
def test_a_bad_filter_is_explained(results, filters, message):
    with pytest.raises(InputError, match=message):
        apply_filters(results, EVERYONE, filters)


def test_followers_cannot_be_asked_of_posts_without_them(bare_store):
    with pytest.raises(InputError, match="no follower counts"):
        apply_filters(api.open_store(bare_store).results, EVERYONE, Filters(min_followers=1))


@pytest.mark.parametrize(
    "content",
    [
        "Zoë\n\n# a comment\n @ann \n".encode(),
        "Zoë\r\n@ann".encode("utf-16"),
        "Zoë\r\n@ann".encode("cp1252"),
        "rank,user,name\n1,Zoë,x\n2,'@ann,y\n".encode("utf-8-sig"),
        "sep=;\nOur list;\nNote;User\n#N/A,b;Zoë\n;@ann\n".encode(),
        '[{"user": "Zoë"}, "@ann"]'.encode(),
    ],
)
def test_a_list_of_people_is_read_as_it_was_saved(tmp_path, content):
    (tmp_path / "list").write_bytes(content)
    assert read_names(tmp_path / "list") == ["Zoë", "@ann"]


def test_the_options_are_the_fields_of_filters():
    given = []
    command = click.command()(filter_options(lambda filters: given.append(Filters(**filters))))
    CliRunner().invoke(command, ["--authors-only", "--active-since", "2024-01-02", "--max-followers", "7"])
    assert given == [Filters(authors_only=True, active_since=date(2024, 1, 2), max_followers=7)]
