import re
import stat
from xml.etree import ElementTree
from zipfile import ZipFile

import networkx as nx
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from python_calamine import CalamineWorkbook

from data_contracts.errors import InputError
from data_contracts.tables.adjacency import EDGES
from data_contracts.tables.ttim import SCORES
from flows import api
from flows.answers import exports, pseudonyms
from flows.answers.pseudonyms import KEY_VARIABLE, Pseudonyms
from flows.answers.writers import WRITERS

COLUMNS = ["user", "interval", "topic", "score", "forecast"]


@pytest.fixture(scope="module")
def answers(hostile):
    return api.open_store(hostile.store)


def sheet_rows(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_every_format_holds_the_scores(answers, tmp_path):
    scores = answers.results.scan(SCORES).select(COLUMNS).collect()
    for suffix in WRITERS:
        assert answers.export("scores", tmp_path / f"scores{suffix}") == scores.height
    assert_frame_equal(pl.read_parquet(tmp_path / "scores.parquet"), scores)
    header, *rows = sheet_rows(tmp_path / "scores.xlsx")
    excel = pl.DataFrame(rows, header, orient="row").cast(scores.schema)
    for flat in (excel, pl.read_csv(tmp_path / "scores.csv", schema=scores.schema)):
        assert_frame_equal(flat.drop("user"), scores.drop("user"))
        assert flat["user"].n_unique() == scores["user"].n_unique()
    assert len(list(tmp_path.iterdir())) == len(WRITERS)


def test_each_posts_shares_sum_to_one(answers, hostile, tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "_CHUNK_POSTS", 150)
    answers.export("post-topics", tmp_path / "shares.csv")
    shares = pl.read_csv(tmp_path / "shares.csv")
    assert shares.columns == ["post_id", "topic", "share"]
    sums = dict(shares.group_by("post_id").agg(pl.sum("share")).rows())
    assert sums == pytest.approx(dict.fromkeys(hostile.posts["post_id"], 1), abs=1e-4)


def test_an_export_can_be_narrowed(answers, tmp_path):
    answers.export("scores", tmp_path / "s.parquet", topic=1, since="2024-01-02", until="2024-01-02")
    assert pl.read_parquet(tmp_path / "s.parquet").select(
        "topic", pl.col("interval").dt.day()
    ).unique().rows() == [(1, 2)]


@pytest.mark.parametrize(
    "text", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", " =1", "\r=1", "<r><t>x</t></r>"]
)
def test_a_formula_stays_text(text, tmp_path):
    frame = pl.DataFrame({"user": [text, "-1"]})
    for suffix in (".csv", ".xlsx"):
        WRITERS[suffix]([frame], tmp_path / f"out{suffix}")
    cell, number = pl.read_csv(tmp_path / "out.csv", infer_schema=False)["user"]
    assert (cell[0] in "'<", number) == (True, "-1")
    assert not re.search(b"<f>|<r>", ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml"))
    assert text.strip() in sheet_rows(tmp_path / "out.xlsx")[1][0]


def test_the_graph_loads_in_networkx_with_weights_and_intervals(answers, hostile, tmp_path):
    answers.export("graph", tmp_path / "graph.gexf")
    graph = nx.read_gexf(tmp_path / "graph.gexf")
    plain = ~pl.any_horizontal(pl.col("actor", "influencer").str.contains("\x1b"))
    edges = answers.results.scan(EDGES).with_columns(pl.col("interval").cast(pl.String)).collect()
    loaded = {
        (*ends, edge["interaction"], edge["start"], edge["end"], edge["weight"])
        for *ends, edge in graph.edges.data()
    }
    assert len(loaded) == edges.height
    assert loaded >= set(
        edges.filter(plain)
        .select("actor", "influencer", "type", "interval", end="interval", w="count")
        .rows()
    )
    assert graph.nodes[hostile.ids[1]]["label"] == hostile.names[1]
    leader = answers.top(k=50).filter(pl.col("user").str.starts_with("user")).row(0, named=True)
    assert graph.nodes[leader["user"]]["score"] == pytest.approx(leader["score"], rel=1e-5)


def test_no_two_edges_of_a_pair_have_one_kind_and_kinds_can_be_chosen(answers, tmp_path):
    def edges(**options):
        answers.export("graph", tmp_path / "graph.gexf", **options)
        found = ElementTree.parse(tmp_path / "graph.gexf").findall(".//{*}edge")
        return [(edge.get("source"), edge.get("target"), edge.get("kind")) for edge in found]

    every = edges()
    assert len({edge[:2] for edge in every}) < len(set(every)) == len(every)
    chosen = [edge for edge in every if edge[2].startswith(("reply ", "mention "))]
    assert edges(types=["reply", "Mention"]) == chosen != every
    with pytest.raises(InputError, match="No edge is a 'like'"):
        edges(types=["like"])


def test_the_topics_graphs_add_up_to_the_whole(answers, tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "LEAST_WEIGHT", 0)

    def weight(topic):
        answers.export("graph", tmp_path / "graph.parquet", topic=topic)
        return pl.read_parquet(tmp_path / "graph.parquet")["weight"].sum()

    assert sum(map(weight, answers.topics()["topic"])) == pytest.approx(weight(None), rel=1e-3)


@pytest.mark.parametrize(
    ("what", "name"), [("scores", "a.csv"), ("post-topics", "a.csv"), ("graph", "a.csv"), ("graph", "a.gexf")]
)
def test_nothing_personal_survives_in_a_pseudonymous_export(answers, tmp_path, what, name):
    personal = re.compile(r"user\d|p\d-\d|hacked|calc|leak\.test", re.IGNORECASE)
    rows = answers.export(what, tmp_path / name)
    assert personal.search((tmp_path / name).read_text())
    assert answers.export(what, tmp_path / name, pseudonymise=True) == rows
    # A pseudonym's own letters could spell anything.
    assert not personal.search(re.sub(r"(person|post)-[a-z2-7]{12}", "", (tmp_path / name).read_text()))


def test_pseudonymous_rows_keep_their_scores_and_lose_their_order(answers, tmp_path):
    answers.export("scores", tmp_path / "s.parquet", pseudonymise=True)
    scores = answers.results.scan(SCORES).select(COLUMNS).collect()
    expected = scores.with_columns(Pseudonyms().of(scores["user"])).sort("interval", "user", "topic")
    assert_frame_equal(pl.read_parquet(tmp_path / "s.parquet"), expected)


def test_pseudonyms_depend_on_a_private_key_that_is_made_once(tmp_path, monkeypatch):
    users, key = pl.Series(["ann", "bob", "ann", None]), tmp_path / "config" / "pseudonym.key"
    given = Pseudonyms().of(users)
    assert (given[0] == given[2] != given[1], given[3]) == (True, None)
    monkeypatch.delenv(KEY_VARIABLE)
    monkeypatch.setattr(pseudonyms, "key_file", lambda: key)
    made = Pseudonyms().of(users)
    assert made.equals(Pseudonyms().of(users))
    assert not made.equals(given)
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    monkeypatch.setenv(KEY_VARIABLE, "short")
    with pytest.raises(InputError, match="16 characters"):
        Pseudonyms()


def test_a_refused_or_failed_export_leaves_the_old_file(answers, tmp_path, monkeypatch):
    def fail(_, draft):
        draft.write_text("half")
        raise OSError("disk full")

    monkeypatch.setattr(exports, "EXCEL_ROWS", 10)
    monkeypatch.setitem(WRITERS, ".csv", fail)
    faults = {"a.xlsx": "Excel sheet holds 10", "a.txt": "must end in", "a.csv": "disk full"}
    for name, message in faults.items():
        (tmp_path / name).write_text("old")
        with pytest.raises((InputError, OSError), match=message):
            answers.export("scores", tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(faults, "old")


def test_an_export_never_replaces_the_input_or_a_table(answers):
    for path in (*answers.results.state.archive.files, answers.results.path(SCORES)):
        with pytest.raises(InputError, match="store's own"):
            answers.export("scores", path)
    with pytest.raises(InputError, match="store's own"):
        answers.report(answers.store.path / "published.json")
