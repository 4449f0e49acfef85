from datetime import UTC, date, datetime, timedelta

import pytest

from data_contracts.intervals import DAY
from flows import api
from flows.stages.snapshot.layout import stray_days
from flows.store.store import Store
from tests.flows.archive.archives import archived, forum, published, save

FIRST, TODAY = date(2024, 1, 1), date(2024, 6, 1)
MONTH = {FIRST + n * DAY: 20 for n in range(30)}


def dated(*days):
    return [
        post | {"created_at": datetime.fromisoformat(f"{day}T10:00:07Z")}
        for post, day in zip(forum(len(days), "stray", first=1000), days, strict=True)
    ]


@pytest.mark.parametrize(
    ("others", "are_strays"),
    [
        ({date(1970, 1, 2): 1, date(2024, 5, 1): 1}, True),
        ({date(2001, 1, 1): 25}, True),
        ({date(2010 + n, 3, 1): 2 for n in range(12)}, True),
        ({date(2023, 12, 20): 1}, False),
        ({date(2023, 6, 1): 10, date(2023, 6, 2): 10}, False),
        ({date(2023, 6, 1): 100}, False),
    ],
    ids=["both ends", "a placeholder", "backdated", "a slow start", "a pilot", "an earlier wave"],
)
def test_only_a_few_posts_far_from_the_rest_are_strays(others, are_strays):
    assert stray_days(MONTH | others, TODAY) == (set(others) if are_strays else set())


def test_a_sparse_communitys_silences_are_its_own_measure():
    assert stray_days({FIRST - 40 * n * DAY: 1 for n in range(50)}, TODAY) == set()


def test_impossible_days_are_strays_however_many():
    impossible = {date(1970, 1, 1): 100, date(2030, 1, 1): 100}
    assert stray_days(MONTH | impossible, TODAY) == set(impossible)


def test_a_day_that_is_still_to_come_is_a_stray():
    assert stray_days(MONTH | {date(2024, 2, 3): 1}, date(2024, 1, 31)) == {date(2024, 2, 3)}


@pytest.mark.parametrize("command", [api.run, api.nightly])
def test_strays_are_archived_set_aside_and_counted(store, folder, command, caplog):
    next_year = datetime.now(UTC).date() + timedelta(days=365)
    path = save(folder / "a.csv", forum(200) + dated("1970-01-01", "2025-01-01", next_year))
    results = command(path, store=store, interval="day").results
    assert results.intervals == [FIRST + n * DAY for n in range(10)]
    assert (archived(store).height, published(store).height) == (203, 200)
    assert f"Set aside {3 if command is api.run else 2} post(s)" in caplog.text


def test_dates_take_strays_in_at_the_cost_of_one_interval_each(store, folder):
    path = save(folder / "a.csv", forum(200) + dated("1970-01-05", "2025-01-01"))
    assert len(api.run(path, store=store, interval="day", since="1970-01-01").results.intervals) == 11
    assert len(api.run(store=store, since="1970-01-01", until="2025-12-31").results.intervals) == 12
    assert len(api.nightly(store=store).results.intervals) == 12


def test_a_chain_keeps_an_empty_interval_that_it_has_fitted(store, folder):
    api.nightly(save(folder / "a.csv", forum(20) + forum(20, first=40)), store=store, interval="day")
    state = Store(store).published()
    state.post_counts[FIRST + DAY] = 0
    Store(store).save_pending(state)
    assert api.nightly(store=store).results.intervals == [FIRST, FIRST + DAY, FIRST + 2 * DAY]
    assert api.run(store=store).results.intervals == [FIRST, FIRST + 2 * DAY]


def test_a_community_that_wakes_up_is_followed_and_stays_so(store, folder):
    api.nightly(save(folder / "a.csv", forum(200)).parent, store=store, interval="day", as_of="2024-01-11")
    save(folder / "b.csv", dated("2024-05-01"))
    for night in ("2024-05-02", "2024-09-01"):
        assert api.nightly(store=store, as_of=night).results.intervals[-1] == date(2024, 5, 1)
