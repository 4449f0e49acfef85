from datetime import date

import polars as pl
import pytest

from data_contracts.errors import InputError
from data_contracts.intervals import DAY
from data_contracts.tables.topics import TOPICS
from flows import api
from flows.simulation import Community
from flows.stages.sictr import batches_of
from flows.store.store import Store
from tests.stores import FIRST, LAST, SMALL, contents, write_days


def models(store):
    """But for SICTR's open batch, which each night fits anew."""
    closed = [unit.intervals[-1] for unit, is_closed in batches_of(Store(store).results()) if is_closed]
    return {
        (step, last, name): digest
        for (step, last, name), digest in contents(store).items()
        if step in ("topics", "ttim") or (step == "sictr" and last in closed)
    }


def test_a_backfill_equals_its_nights_and_no_night_changes_the_past(days, clean_chain, tmp_path):
    store, folder = tmp_path / "store", write_days(tmp_path / "posts", days[:1])
    api.backfill(folder, since=FIRST, until=FIRST, store=store, settings=SMALL)
    for night, posts in enumerate(days[1:], 2):
        before = models(store)
        write_days(folder, [posts])
        api.nightly(store=store, as_of=FIRST + night * DAY)
        assert before.items() < models(store).items()
    assert contents(store) == contents(clean_chain)
    results = Store(store).results()
    assert len({tuple(results.read(TOPICS, start)["name"]) for start in results.intervals}) == 1


def test_missed_nights_catch_up_and_an_open_interval_waits(posts, clean_chain, tmp_path):
    api.backfill(posts, since=FIRST, until=FIRST, store=tmp_path, settings=SMALL)
    assert api.nightly(store=tmp_path, as_of=LAST).results.intervals[-1] == LAST - DAY
    api.nightly(store=tmp_path)
    assert contents(tmp_path) == contents(clean_chain)


def test_nightly_continues_a_run(posts, tmp_path):
    names = api.run(posts, store=tmp_path, until=LAST - DAY, settings=SMALL).topics()["name"]
    before = models(tmp_path)
    answers = api.nightly(store=tmp_path)
    assert before.items() < models(tmp_path).items()
    assert answers.topics()["name"].equals(names)
    assert answers.top(at=LAST).height


@pytest.mark.parametrize(
    "earlier_version",
    [
        lambda posts: posts.slice(0, 250),
        lambda posts: posts.with_columns(pl.col("text").str.replace("coffee", "jazz")),
        lambda posts: pl.concat([posts, posts.tail(9).with_columns(pl.col("post_id") + "x")]),
    ],
    ids=["late", "edited", "deleted"],
)
def test_changed_posts_redo_what_follows_them_and_no_more(days, clean_chain, tmp_path, earlier_version):
    store, folder = tmp_path / "store", write_days(tmp_path / "posts", [*days, earlier_version(days[2])])
    api.backfill(folder, since=FIRST, until=LAST, store=store, settings=SMALL)
    before = contents(store)
    write_days(folder, days[2:3])
    api.nightly(store=store, settings={"mirrors": ["posts"]})
    changed = {(step, last) for (step, last, _), _ in contents(store).items() - before.items()}
    assert min(last for _, last in changed) == date(2024, 1, 3)
    assert ("ttim", LAST) in changed and ("tokens", LAST) not in changed
    assert contents(store) == contents(clean_chain)


def test_older_history_rebuilds_the_chain_under_the_same_ids(tmp_path):
    folder = write_days(tmp_path / "posts", Community(users=600, posts=6000, intervals=3).days())
    options = {"store": tmp_path / "store", "interval": "day"}
    before = api.backfill(folder, since=FIRST + DAY, until=LAST, **options).topics()
    after = api.backfill(since=FIRST, until=FIRST, **options)
    assert after.results.intervals == [FIRST, FIRST + DAY, FIRST + 2 * DAY]
    assert after.topics()["name"].equals(before["name"])
    assert all(old[0] in new for old, new in zip(before["words"], after.topics()["words"], strict=True))


def test_an_interval_without_posts_has_no_fit_and_no_leaders(days, tmp_path):
    later = [day.with_columns(pl.col("created_at") + 3 * DAY) for day in days[1:3]]
    answers = api.backfill(days[0], *later, since=FIRST, until="2024-01-09", store=tmp_path, settings=SMALL)
    assert answers.results.intervals == [FIRST, FIRST + 4 * DAY, FIRST + 5 * DAY]
    assert answers.top(at="2024-01-03").is_empty()
    forecast = answers.top(at="2024-01-03", forecast=True)
    assert forecast["user"].equals(answers.top(at=FIRST, forecast=True)["user"])
    assert set(forecast["forecast_for"]) == {date(2024, 1, 4)}


def test_an_older_view_leaves_the_current_report_alone(posts, tmp_path):
    old = api.backfill(posts, since=FIRST, until=FIRST, store=tmp_path, settings=SMALL)
    current = api.nightly(store=tmp_path, as_of=FIRST + 2 * DAY).report()
    content = current.read_bytes()
    assert old.report() != current == tmp_path / "report.html"
    with pytest.raises(InputError, match="report of a later run"):
        old.report(current)
    assert current.read_bytes() == content
