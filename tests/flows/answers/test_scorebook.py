"""What is worked out from everyone's scores, beside what the rankings step stores."""

from itertools import product

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from data_contracts.intervals import DAY
from data_contracts.tables.rankings import ALL_TOPICS, TOTALS
from data_contracts.tables.trust import PROFILES
from flows import api
from flows.answers import scorebook
from flows.answers.filters import NO_FILTERS
from flows.answers.listings import work_out
from flows.answers.scorebook import Scope, Scorebook
from flows.answers.top import stored
from flows.stages.rankings.lists import MEASURES, in_order
from tests.stores import FIRST, SMALL

COMPARED = ("user", "score", "rank", "previous_rank", "rank_low", "rank_high", "ranked")
EVIDENCE = ("posts", "responses", "likes")


@pytest.fixture(scope="module", params=["standard", "chain"])
def answers(request):
    is_chain = request.param == "chain"
    return api.open_store(
        request.getfixturevalue("hostile").store if is_chain else request.getfixturevalue("store_path")
    )


@pytest.mark.parametrize("basis", ["interval", "forecast", "range"])
def test_every_list_is_worked_out_as_it_is_stored(answers, basis):
    results, book, seen = answers.results, Scorebook(answers.results), 0
    day = results.intervals[-1 if basis == "range" else 2]
    scope = (
        Scope(None) if basis == "range" else Scope([day], day, "forecast" if basis == "forecast" else "score")
    )
    columns = COMPARED if basis == "forecast" else COMPARED + EVIDENCE
    kept = results.notes("rankings", results.end_of_fit(day))["listings"].get(basis, MEASURES)
    for topic, listing in product((ALL_TOPICS, 1), kept):
        if basis != "range" or listing in ("leaders", "specialists"):
            expected = in_order(stored(results, basis, day).filter(topic=topic).collect(), listing).head(15)
            found = work_out(book, scope, topic, listing, 15, NO_FILTERS)
            assert_frame_equal(found.select(columns), expected.select(columns), abs_tol=1e-4)
            seen += found.height
    assert seen >= 30


def test_what_a_book_holds_does_not_change_its_answers(answers, monkeypatch):
    days, user = answers.results.intervals, answers.top()["user"][0]

    def asked(book):
        lists = [book.leaders(starts, 30) for starts in (days[1:2], days[1:], days, None)]
        return [*lists, book.places(days[:2], user), book.histories(pl.Series([user]), days[1:])]

    held = Scorebook(answers.results)
    held.hold(days)
    expected = asked(held)
    assert_frame_equal(expected[2], expected[3], abs_tol=1e-3)
    for limit in ("BATCH_POSTS", "MOST_CELLS"):
        monkeypatch.setattr(scorebook, limit, 1)
        for found, wanted in zip(asked(Scorebook(answers.results)), expected, strict=True):
            assert_frame_equal(found, wanted)


def test_an_old_link_answers_as_it_did_when_it_was_the_latest(hostile, tmp_path):
    day = FIRST + DAY
    then = api.backfill(hostile.posts, since=FIRST, until=day, store=tmp_path, settings=SMALL)
    now = api.open_store(hostile.store)
    assert not now.results.find(TOTALS, day) and not now.results.find(PROFILES, day)
    for options in ({"forecast": True, "k": 60}, {"listing": "newcomers", "k": 500}, {"authors_only": True}):
        assert_frame_equal(now.top(1, day, **options), then.top(1, day, **options))
