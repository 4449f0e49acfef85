"""What the product promises, on the simulated community and through the command line."""

import json
import re
import shutil

import polars as pl
import pytest
from click.testing import CliRunner

from flows import api
from flows.cli import main
from tests.reports import report_text


@pytest.fixture(scope="module")
def answers(store_path):
    return api.open_store(store_path)


def influence(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_planted_influencers_lead_their_own_topics(answers, community):
    for theme, planted in community.truth.influencers.items():
        found = answers.top(theme, k=5)["user"].to_list()
        assert found[0] in planted and set(planted) <= set(found), theme


def test_the_event_shows_in_its_interval(answers, community):
    truth = community.truth
    assert truth.event_user in answers.top(truth.event_theme, at=truth.event_day, k=3)["user"]
    assert (
        truth.event_user not in answers.top(truth.event_theme, at=answers.results.intervals[0], k=50)["user"]
    )
    subjects = answers.emerging().filter(pl.col("words").list.contains(truth.event_words[0]))
    assert subjects["interval"].to_list() == [truth.event_day]


def test_the_demo_says_that_it_is_simulated(tmp_path):
    result = influence("demo", "--store", tmp_path, "--format", "json")
    assert "simulated" in result.stderr
    assert {row["planted found"] for row in json.loads(result.stdout)} == {"3 of 3"}
    assert "simulated" in report_text(tmp_path / "report.html")
    told = influence("demo", "--store", tmp_path).stdout
    assert re.search(r"the day of (user\d+)'s planted.*\n.*\n.*\n +1 +\1 ", told)


def test_the_demo_leaves_a_real_store_alone(store_path):
    result = influence("demo", "--store", store_path)
    assert result.exit_code == 2 and "your own posts" in result.stderr


def test_inspect_counts_a_simulated_file(tmp_path):
    influence("simulate", tmp_path / "posts.csv", "--users", 100, "--posts", 500, "--intervals", 2)
    assert json.loads(influence("inspect", tmp_path / "posts.csv").stdout)["posts"] == 500


def test_status_is_a_grid_or_rows(store_path):
    assert "2024-01-01  2024-01-10  fresh" in influence("status", "--store", store_path).stdout
    assert len(json.loads(influence("status", "--store", store_path, "--format", "json").stdout)) == 6 * 10


def test_evaluate_scores_labels_and_publishes_nothing(store_path, community, tmp_path):
    store = shutil.copytree(store_path, tmp_path / "store")
    published = (store / "published.json").read_bytes()
    planted = [user for users in community.truth.influencers.values() for user in users]
    pl.DataFrame({"user": planted}).write_csv(tmp_path / "labels.csv")
    result = influence("evaluate", "--store", store, "--labels", tmp_path / "labels.csv", "--format", "json")
    rows = pl.DataFrame(json.loads(result.stdout), infer_schema_length=None)
    detection = rows.filter(
        "is_model",
        pl.col("metric").str.contains("precision@k, sum"),
        pl.col("method").str.starts_with("TTIM"),
    )
    assert detection.height >= 2 and detection["value"].min() >= 0.9
    assert "baseline" in result.stderr
    assert (store / "published.json").read_bytes() == published


@pytest.mark.parametrize(
    "arguments",
    [["run"], ["run", "absent.csv"], ["status"], ["nightly"], ["top"], ["prune"], ["simulate", "posts.txt"]],
)
def test_a_mistake_gets_one_message_and_makes_no_store(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    result = influence(*arguments)
    assert (result.exit_code, result.stdout, result.stderr.strip().count("\n")) == (2, "", 0)
    assert list(tmp_path.iterdir()) == []
