import re
import shutil
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest

from data_contracts.settings import Settings
from data_contracts.tables.evaluation import EVALUATION
from flows import api
from flows.answers.lookup import find_intervals
from flows.answers.pseudonyms import Pseudonyms
from flows.report import chapters, content, write_report
from flows.report.boards import LONG_BOARD
from flows.report.periods import named_periods, settled
from flows.report.quality import described
from flows.store.results import Results
from flows.store.state import State
from tests.reports import report_parts, report_text
from tests.stores import FIRST, SMALL, small_days


def test_the_same_results_give_the_same_bytes(store_path, tmp_path):
    for name in "ab":
        write_report(api.open_store(store_path).results, tmp_path / name, afresh=True)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_nothing_personal_survives_in_a_pseudonymous_report(hostile, tmp_path):
    answers = api.open_store(hostile.store)
    assert "user77" in answers.topics()["words"].explode()
    paths = [answers.report(tmp_path / f"{flag}.html", flag) for flag in (False, True)]
    named, disguised = map(report_text, paths)
    assert len({str(report_parts(path)["head"][0]["tables"]) for path in paths}) == 1
    assert Pseudonyms().of(answers.top()["user"])[0] in disguised
    disguised = re.sub(r"person-[a-z2-7]{12}", "", disguised)
    for personal in (r"user\d", "Dr USER", r"p\d-\d", r"leak\.test", "cmd\\|", "onerror"):
        assert re.search(personal, named)
        assert not re.search(personal, disguised)


def test_budgets_bound_the_intervals_people_histories_and_posts(store_path, tmp_path, monkeypatch):
    monkeypatch.setattr(content, "MOST_PEOPLE", 30)
    for name, limit in {"MOST_BOARDS": 3 * 11, "MOST_HISTORIES": 25, "MOST_EXCERPTS": 0}.items():
        monkeypatch.setattr(chapters, name, limit)
    answers = api.open_store(store_path)
    parts, days = report_parts(answers.report(tmp_path / "r.html")), list(map(str, answers.results.intervals))
    (head,), (old, new) = parts["head"], parts["chapter"]
    assert (old["intervals"], old["tables"]) == (days[:-3], {})
    assert new["intervals"] == head["intervals"] == days[-3:]
    assert new["withHistory"] == 25
    assert 0 < len(new["posts"]["text"]) <= (25 + 3 * 3) * 11 and new["quotedPlaces"] == 3
    assert head["tables"]["standings"]["facts"]["ends"][0] == 30 - LONG_BOARD


def test_a_night_writes_only_its_own_chapter_and_gives_the_same_bytes(hostile, tmp_path, monkeypatch):
    monkeypatch.setattr(chapters, "MOST_LINKS", 2)
    made = []
    monkeypatch.setattr(content, "chapter", lambda *given: made.append(given[1]) or chapters.chapter(*given))
    answers = api.open_store(shutil.copytree(hostile.store, tmp_path / "store"))
    days, first = answers.results.intervals, answers.report().read_bytes()
    write_report(answers.results, answers.store.report)
    assert (answers.store.report.read_bytes(), sorted(made)) == (first, [days[:2], days[2:]])

    night = hostile.posts.tail(50).with_columns(
        pl.col("post_id") + "+", pl.col("created_at").dt.offset_by("1d")
    )
    made.clear()
    answers = api.nightly(night, store=tmp_path / "store", as_of=FIRST + timedelta(4))
    assert made == [answers.results.intervals[2:]]
    kept = answers.store.report.read_bytes()
    answers.store.report.write_bytes(re.sub(rb'(data-sum="\w+">)....', rb"\1AAAA", kept))
    write_report(answers.results, answers.store.report)
    assert answers.store.report.read_bytes() == kept == answers.report().read_bytes()


def test_a_year_that_each_night_would_lengthen_ends_with_its_last_whole_month():
    days = [date(2023, 12, 1) + timedelta(day) for day in range(130)]
    results = Results(Path(), State(intervals=days, settings=Settings(interval="day")))
    periods = dict(settled(results, named_periods(results)))
    assert periods["2024, to the end of March"] == find_intervals(results, "2024-01-01", "2024-03-31")
    assert (periods["April 2024"][-1], max(map(len, periods.values()))) == (days[-1], 91)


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
    assert report_parts(answers.report())["head"][0]["people"]["ids"] == []
