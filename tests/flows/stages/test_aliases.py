import json
import tomllib
from datetime import datetime

import polars as pl
import pytest
from click.testing import CliRunner

from data_contracts.errors import InputError
from data_contracts.settings import parse_settings
from data_contracts.tables.adjacency import EDGES
from data_contracts.tables.snapshot import FOLLOWS, POSTS
from flows import api
from flows.answers.filters import Filters, apply_filters
from flows.cli import main
from flows.pipeline.request import with_settings
from flows.stages.snapshot.aliases import Merges
from flows.store.state import State
from tests.stores import all_text

HOSTILE = 'x"\n[run]\ndask = "\x1b\x7f'
# Author, name, text, and the row answered.
ROWS = [
    ("kmarsh@work.test", "Kevin R. Marsh", "garden roses bloom", None),
    ("kmarsh@work.test", "Kevin R. Marsh", "garden weeds grow", None),
    ("kev@home.test", "Marsh, Kévin", "roses need pruning", 0),
    ("Zed@List.test", None, "weeds return", 2),
    ("zed@list.test", None, "weeds again @kevtweets", 0),
    ("7", "Andrew", "garden soil", 3),
    ("8", "Andrew", "garden compost", 4),
    ("9", "John A Smith", "roses wilt", None),
    ("10", "John B Smith", "roses thrive", None),
    (HOSTILE, "Eve Vance", "garden gate", None),
    ("11", "Eve Vance", "garden fence", None),
    *(("pat", None, f"try mulch {'really ' * row}\n--\nPat, @pat_gardens", row) for row in range(5, 11)),
]
POSTED = pl.DataFrame(ROWS, ["author", "author_name", "text", "reply_to"], orient="row").with_columns(
    pl.format("p{}", "reply_to").alias("reply_to"),
    post_id=pl.format("p{}", pl.int_range(pl.len())),
    created_at=datetime(2024, 1, 1) + pl.duration(minutes=pl.int_range(pl.len())),
)
KEVIN = {"kmarsh@work.test": ["kev@home.test", "@KevTweets"]}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return api.run(POSTED, store=tmp_path_factory.mktemp("aliases"), topics=1).store.path


def authors(answers):
    return set(answers.results.scan(POSTS).collect()["author"])


def test_only_an_address_in_another_case_merges_by_itself(store):
    assert authors(api.open_store(store)) == set(POSTED["author"]) - {"zed@list.test"}


def test_suggestions_go_by_full_names_and_signatures(store):
    suggested = api.open_store(store).aliases()
    assert dict(suggested.select("user", "aliases").iter_rows()) == {
        "pat": ["pat_gardens"],
        "kmarsh@work.test": ["kev@home.test"],
        "11": [HOSTILE],
    }
    assert "like a signature" in suggested["reason"][0]


@pytest.mark.parametrize("form", ["toml", "json", "csv"])
def test_the_setting_reads_what_the_command_prints(store, tmp_path, form):
    printed = CliRunner().invoke(main, ["aliases", "--store", str(store), "--format", form]).stdout
    (file := tmp_path / "aliases.txt").write_text(printed)
    aliases = with_settings(State(), {"aliases": str(file)}, {}).settings.aliases
    assert aliases["kmarsh@work.test"] == ("kev@home.test",) and len(aliases) == 3
    if form != "csv":
        inline = tomllib.loads(printed) if form == "toml" else {"aliases": json.loads(printed)}
        assert parse_settings(inline).aliases == aliases and aliases["11"] == (HOSTILE,)
    assert "\x1b" not in printed


def test_aliases_are_one_person_everywhere_until_forgotten(tmp_path):
    (follows := tmp_path / "follows.csv").write_text("follower,followed\npat,kev@home.test\n")
    store, kevin = tmp_path / "store", "kmarsh@work.test"
    answers = api.run(POSTED, store=store, topics=1, follows=follows, settings={"aliases": KEVIN})
    edges = answers.results.scan(EDGES).collect()
    assert {"kev@home.test", "kevtweets"}.isdisjoint([*edges["influencer"], *edges["actor"]])
    assert dict(edges.filter(influencer=kevin).group_by("type").agg(pl.sum("count")).iter_rows()) == {
        "reply": 2,
        "follow": 1,
    }
    assert answers.results.read(FOLLOWS).rows() == [("pat", kevin)]
    assert answers.explain("@kevtweets")[:2] == (kevin, "Kevin R. Marsh")
    listed = apply_filters(answers.results, answers.top(k=99), Filters(among=["KEV@home.test"]))
    assert listed["user"].to_list() == [kevin]

    assert api.forget("kev@home.test", store=store) == 3
    assert api.forget("zed@list.test", store=store) == 2
    traces = ("kmarsh", "kev@home", "pruning", "zed@list")
    assert [path for path, text in all_text(store) if any(trace in text for trace in traces)] == []
    assert len(authors(api.run(POSTED, store=store))) == 7


def test_a_name_that_several_accounts_have_merges_none():
    merges = Merges.among(POSTED.lazy(), {"pat": ("Andrew", "john a smith")})
    assert merges.accounts_of("pat") == ["pat", "9"]
    assert merges.warnings == ["The alias Andrew fits 2 accounts. List their ids."]


def test_entries_with_a_name_in_common_are_one_person_whom_any_name_excludes():
    values = {"aliases": [["a", "b"], ["c", 4], ["B", "C"]], "exclude": ["4"], "trust": {"clear": ["@b"]}}
    settings = with_settings(State(), values, {}).settings
    assert settings.aliases == {"a": ("b", "c", "4", "B", "C")}
    assert "a" in settings.exclude and "a" in settings.trust.clear


def test_a_file_that_is_gone_leaves_its_aliases_and_one_never_read_is_an_error(tmp_path):
    (file := tmp_path / "aliases.csv").write_text("Our list\nnote;Alias;user\nsure;b;a\nsure;c;a\n")
    state = with_settings(State(), {"aliases": str(file)}, {})
    file.unlink()
    assert with_settings(state, None, {}).settings.aliases == {"a": ("b", "c")}
    with pytest.raises(InputError, match="Cannot read"):
        with_settings(State(), {"aliases": str(file)}, {})


def test_a_table_of_aliases_needs_headings(tmp_path):
    (file := tmp_path / "aliases.csv").write_text("a,b,same name\nc,d,same name\n")
    with pytest.raises(InputError, match="needs the columns user and alias"):
        with_settings(State(), {"aliases": str(file)}, {})


@pytest.mark.parametrize("value", [{"a": {"b": ["c"]}}, {"a": [""]}, ["a"], 3])
def test_malformed_aliases_are_refused(value):
    with pytest.raises(InputError, match="setting aliases"):
        parse_settings({"aliases": value})
