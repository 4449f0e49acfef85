import json
import re
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from data_contracts.tables.evaluation import EVALUATION
from data_contracts.tables.rankings import ALL_TOPICS
from flows import api
from flows.answers.lookup import find_intervals
from flows.answers.pseudonyms import Pseudonyms
from flows.report import content, scorebook, write_report
from flows.report.boards import LONG_BOARD
from flows.report.content import report_content
from flows.report.periods import named_periods
from flows.report.quality import described
from flows.store.results import Results
from flows.store.state import State
from tests.stores import SMALL, small_days

STANDING = ("rank", "user", "responses", "posts", "likes", "rank_low", "rank_high")


def embedded(path):
    return re.search(r'<script id="data" type="application/json">(.*?)</script>', path.read_text("utf-8"))[1]


def test_the_same_results_give_the_same_bytes(store_path, tmp_path):
    for name in "ab":
        write_report(api.open_store(store_path).results, tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_nothing_personal_survives_in_a_pseudonymous_report(hostile, tmp_path):
    answers = api.open_store(hostile.store)
    assert "user77" in answers.topics()["words"].explode()
    named, disguised = (embedded(answers.report(tmp_path / "r.html", flag)) for flag in (False, True))
    assert json.loads(disguised)["lists"] == json.loads(named)["lists"]
    assert Pseudonyms().of(answers.top()["user"])[0] in disguised
    disguised = re.sub(r"person-[a-z2-7]{12}", "", disguised)
    for personal in (r"user\d", "Dr USER", r"p\d-\d", r"leak\.test", "cmd\\|", "onerror"):
        assert re.search(personal, named)
        assert not re.search(personal, disguised)


def test_budgets_bound_the_intervals_people_histories_and_posts(store_path, monkeypatch):
    limits = {"MOST_BOARDS": 3 * 11, "MOST_PEOPLE": 30, "MOST_HISTORIES": 25, "MOST_QUOTED": 40}
    for name, limit in limits.items():
        monkeypatch.setattr(content, name, limit)
    answers = api.open_store(store_path)
    held = report_content(answers.results, None)
    assert held["intervals"] == answers.results.intervals[-3:]
    assert (held["withHistory"], len(held["quoted"]["uses"]["groups"])) == (25, 40)
    assert len(held["standings"]["groups"]["all -1"][0]) == 30 - LONG_BOARD
    assert held["people"]["ids"][0] in {answers.top(topic)["user"][0] for topic in (None, *range(10))}


def test_intervals_too_costly_to_read_quote_the_stored_posts(store_path, monkeypatch):
    monkeypatch.setattr(content, "MOST_POSTS", 1)
    held = report_content(api.open_store(store_path).results, None)
    assert {key.split()[-1] for key in held["quoted"]["uses"]["groups"]} == set(map(str, range(10)))
    assert (held["periods"], held["tiesSince"]) == ([], held["intervals"][-1])


@pytest.mark.parametrize("most_cells", [scorebook.MOST_CELLS, 1])
def test_the_scorebook_ranks_as_top_does(store_path, monkeypatch, most_cells):
    monkeypatch.setattr(scorebook, "MOST_CELLS", most_cells)
    answers = api.open_store(store_path)
    held, days = scorebook.Scorebook(answers.results), answers.results.intervals
    for starts, period in [
        (None, {}),
        (days[4:5], {"at": days[4]}),
        (days[2:6], {"since": days[2], "until": days[5]}),
    ]:
        for topic in (None, 3):
            expected = answers.top(topic, k=200, **period).select(STANDING)
            rows = held.leaders(starts, 200, [ALL_TOPICS if topic is None else topic])
            assert_frame_equal(rows.select(STANDING), expected, check_dtypes=False, abs_tol=0.051)
            assert rows["share"].to_list() == pytest.approx(
                answers.top(topic, k=200, **period)["score"], rel=1e-5
            )
            place = held.places(starts, held.number(rows["user"][-1])).filter(topic=rows["topic"][0])
            assert_frame_equal(place, rows.tail(1))


def test_a_long_range_offers_its_years_as_top_would_take_them():
    weeks = [date(2019, 12, 2) + timedelta(weeks=week) for week in range(70)]
    results = Results(Path(), State(intervals=weeks))
    periods = dict(named_periods(results))
    assert list(periods) == ["The latest 4 weeks", "The latest 13 weeks", "2021", "2020", "2019"]
    assert periods["2020"] == find_intervals(results, "2020-01-01", "2020-12-31")
    assert periods["The latest 4 weeks"] == weeks[-4:]


@pytest.mark.parametrize(
    ("model", "sentence", "outcome"),
    [
        ((0.7, 0.65, 0.75), None, "better"),
        ((0.52, 0.45, 0.6), None, "level"),
        ((0.2, 0.1, 0.3), None, "worse"),
        ((None, None, None), None, "unknown"),
        ((0.52, 0.45, 0.6), "Forecast (NDCG): TTIM beats the best baseline", "better"),
        ((0.7, 0.65, 0.75), "Forecast (NDCG): too few cases to tell TTIM from the best", "unknown"),
    ],
)
def test_a_verdict_needs_more_than_a_higher_bar(model, sentence, outcome):
    rows = [("TTIM", True, *model), ("Last value", False, 0.5, 0.45, 0.55), ("PageRank", False, 0.1, 0, 0.2)]
    rows = pl.DataFrame([("forecast", "NDCG", *row, None) for row in rows], EVALUATION.schema, orient="row")
    (test,) = described(rows.to_dicts(), [sentence] if sentence else [])
    assert (test["outcome"], test["is_headline"]) == (outcome, True)
    assert ("Last time's leaders again" in test["verdict"]) == (outcome != "unknown")


def test_a_store_in_which_nobody_has_a_score_has_a_report(tmp_path):
    is_bot = pl.int_range(pl.len()) > 0
    posts = small_days(1)[0].select(
        "post_id", "created_at", "text", is_bot=is_bot, author=pl.when(is_bot).then("author")
    )
    answers = api.run(posts, store=tmp_path / "store", settings=SMALL)
    assert answers.top().is_empty()
    assert json.loads(embedded(answers.report()))["people"]["ids"] == []
