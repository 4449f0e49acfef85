import json
import re

import polars as pl
import pytest

from flows import api
from flows.answers.pseudonyms import Pseudonyms
from flows.report import boards, people, write_report
from flows.report.content import report_content
from tests.stores import SMALL, small_days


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
    assert json.loads(disguised)["boards"] == json.loads(named)["boards"]
    assert Pseudonyms().of(answers.top()["user"])[0] in disguised
    disguised = re.sub(r"person-[a-z2-7]{12}", "", disguised)
    for personal in (r"user\d", "Dr USER", r"p\d-\d", r"leak\.test", "cmd\\|", "onerror"):
        assert re.search(personal, named)
        assert not re.search(personal, disguised)


def test_budgets_bound_the_intervals_pages_and_posts(store_path, monkeypatch):
    monkeypatch.setattr(boards, "MOST_BOARDS", 3 * 11)
    monkeypatch.setattr(people, "MOST_SCORES", 25 * 3 * 10)
    monkeypatch.setattr(people, "MOST_POSTS", 40)
    answers = api.open_store(store_path)
    content = report_content(answers.results, None)
    assert content["intervals"] == answers.results.intervals[-3:]
    assert (len(content["pages"]["scores"]), len(content["pages"]["posts"])) == (25, 40)
    assert content["people"][0][0] in {answers.top(topic)["user"][0] for topic in (None, *range(10))}


def test_a_page_holds_the_persons_exact_history(hostile):
    answers = api.open_store(hostile.store)
    content = report_content(answers.results, None)
    pages, topics = content["pages"], len(content["topics"])
    history = answers.explain(content["people"][7][0], topic=2).history["score"]
    assert [score * pages["unit"] for score in pages["scores"][7][2::topics]] == pytest.approx(
        history, abs=pages["unit"]
    )


def test_a_store_in_which_nobody_has_a_score_has_a_report(tmp_path):
    is_bot = pl.int_range(pl.len()) > 0
    posts = small_days(1)[0].select(
        "post_id", "created_at", "text", is_bot=is_bot, author=pl.when(is_bot).then("author")
    )
    answers = api.run(posts, store=tmp_path / "store", settings=SMALL)
    assert answers.top().is_empty()
    assert json.loads(embedded(answers.report()))["people"] == []
