import io
import json
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from click.testing import CliRunner

from flows.cli import main
from flows.printable import UNPRINTABLE
from flows.store.state import Failure
from flows.store.store import Store


def influence(store, *arguments, exit_code=0):
    result = CliRunner().invoke(
        main, [*map(str, arguments), "--store", str(store)], catch_exceptions=False, color=True
    )
    assert result.exit_code == exit_code, result.output
    return result


def test_top_and_predict_print_users_and_scores(store_path, community):
    theme, stars = next(iter(community.truth.influencers.items()))
    for arguments in (["top", "--topic", theme.upper()], ["predict", theme]):
        people = json.loads(influence(store_path, *arguments, "-k", 5, "--format", "json").stdout)
        scores = [person["score"] for person in people]
        assert (len(people), scores) == (5, sorted(scores, reverse=True))
        assert stars[0] in [person["user"] for person in people]


def test_a_forecast_says_what_it_is_for(store_path):
    assert "for 2024-01-11" in influence(store_path, "top", "--forecast").stdout
    assert (
        "in-sample"
        in influence(store_path, "top", "--forecast", "--at", "2024-01-04", "--format", "csv").stderr
    )


QUESTIONS = [
    ["topics"],
    ["top", "-k", 500],
    ["top", "--risers", "-k", 200, "--forecast"],
    ["measures", "-k", 500],
    ["explain", "</script><script>window.hacked=1</script>"],
]


@pytest.mark.parametrize("question", QUESTIONS)
def test_hostile_text_stays_text_in_every_format(hostile, question):
    printed = {
        name: influence(hostile.store, *question, "--format", name).stdout
        for name in ("table", "csv", "json")
    }
    assert not re.search(UNPRINTABLE, "".join(printed.values()))
    assert json.loads(printed["json"])
    cells = pl.read_csv(io.StringIO(printed["csv"]), infer_schema=False).unpivot()["value"]
    assert not cells.str.contains(r"^[=+@]").any()


def test_json_keeps_names_exact_and_a_table_shows_markup_as_typed(hostile):
    people = json.loads(influence(hostile.store, "top", "-k", 500, "--format", "json").stdout)
    assert {(person["user"], person["name"]) for person in people} >= set(
        zip(hostile.ids, hostile.names, strict=True)
    )
    assert "[31m[bold]red" in influence(hostile.store, "top", "-k", 500).stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ["top", "--topic", "zzz"],
        ["top", "--risers", "--fallers"],
        ["explain", "zzz"],
        ["predict", "zzzz"],
        ["export", "graph", "a.txt"],
    ],
)
def test_bad_usage_exits_with_2_and_prints_no_result(store_path, arguments):
    assert influence(store_path, *arguments, exit_code=2).stdout == ""


def test_asking_an_absent_store_creates_nothing(tmp_path):
    assert "no results yet" in influence(tmp_path / "none", "top", exit_code=2).stderr
    assert not list(tmp_path.iterdir())


def test_old_results_are_answered_from_and_dated(store_path, tmp_path):
    store = Store(shutil.copytree(store_path, tmp_path / "store"))
    fresh, state = influence(store.path, "top", "--format", "json"), store.published()
    assert fresh.stderr == ""
    state.finished_at -= timedelta(days=5)
    store.publish(state)
    assert "5 days ago" in influence(store.path, "topics").stderr
    store.save_pending(state)
    assert "has not finished" in influence(store.path, "topics").stderr
    state.failure = Failure(step="ttim", interval=None, message="broke", at=datetime.now(UTC))
    store.save_pending(state)
    stale = influence(store.path, "top", "--format", "json")
    assert stale.stdout == fresh.stdout
    assert re.search("failed in ttim.*5 days ago", stale.stderr)


def test_files_are_written_where_asked(store_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    influence(store_path, "export", "post-topics", "new/shares.parquet", "--topic", 0)
    influence(store_path, "report", "--output", "mine.html")
    influence(store_path, "report", "--pseudonymise")
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.*")}
    assert written == {"new/shares.parquet", "mine.html", "report-pseudonymous.html"}
    influence(store_path, "report", "--pseudonymise", "--output", store_path / "report.html", exit_code=2)


def test_questions_load_no_heavy_library(store_path, community):
    questions = [
        ["topics"],
        ["top", "-k", "900"],
        ["explain", community.truth.event_user],
        ["predict", community.truth.event_theme],
    ]
    code = (
        "import sys; from flows.cli import main\n"
        f"for q in {questions}: main([*q, '--store', {str(store_path)!r}], standalone_mode=False)\n"
        "print(*sys.modules, file=sys.stderr)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr
    assert {"jax", "numba", "scipy", "prefect", "pyarrow", "plotly"} & set(loaded.split()) == set()
