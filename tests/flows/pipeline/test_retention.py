import shutil
from datetime import date

import polars as pl
import pytest

from data_contracts.intervals import DAY
from data_contracts.tables.adjacency import LIKES
from flows import api
from flows.engine.retention import checkpoints
from flows.simulation import Community
from flows.stages.catalogue import STEPS
from flows.store.store import Store
from tests.stores import FIRST, LAST, SMALL, contents, on_disk, write_days

DAYS = 12
END = FIRST + (DAYS - 1) * DAY


def whole(store, step="topics"):
    """The links, counted from 1, whose files are all on the disk."""
    results = Store(store).results()
    return [
        (last - FIRST).days + 1
        for last, output in results.state.outputs[step].items()
        if all((output.folder(results.root) / name).exists() for name in output.digests)
    ]


@pytest.fixture(scope="module")
def many_days():
    return list(Community(users=100, posts=50 * DAYS, intervals=DAYS, seed=2).days())


@pytest.fixture(scope="module")
def long_chain(many_days, tmp_path_factory):
    store = tmp_path_factory.mktemp("long")
    api.backfill(*many_days[:-1], since=FIRST, until=END - DAY, store=store, settings=SMALL)
    return store


@pytest.mark.parametrize("length", [1, 7, 8, 10, 11, 45, 64, 66, 700, 4000])
def test_few_models_are_kept_and_one_is_near_any_expected_late_data(length):
    starts = [date(2000, 1, 1) + day * DAY for day in range(length)]
    kept = sorted(starts.index(start) + 1 for start in checkpoints(starts, 3))
    assert len(kept) <= 5
    assert length - 3 - max((link for link in kept if link <= length - 3), default=0) < 8
    # None is asked for that the night before has let go.
    assert length == 1 or checkpoints(starts, 3) - {starts[-1]} <= checkpoints(starts[:-1], 3)


def test_no_step_reads_the_models_of_another_steps_old_links(long_chain):
    results = Store(long_chain).results()
    for step in STEPS:
        others = {table for other in STEPS if other is not step for table in other.models}
        if len(list(step.units(results))) > 1:
            assert others.isdisjoint(reads.table for reads in step.reads(results.settings)), step.name


def test_old_links_lose_their_models_and_still_answer(long_chain):
    assert whole(long_chain) == [1, 8, 11]
    assert set(api.status(store=long_chain).table["state"]) == {"fresh"}
    answers = api.open_store(long_chain)
    leader = answers.top(at=LAST, authors_only=True)["user"][0]
    assert answers.explain(leader, at=LAST) and answers.top(at=LAST, listing="risers") is not None


def test_late_data_is_repaired_through_links_that_have_no_models(many_days, long_chain, tmp_path):
    late = many_days[3].tail(5)
    early = [*many_days[:3], many_days[3].head(-5), *many_days[4:-1]]
    api.backfill(*early, since=FIRST, until=END - DAY, store=tmp_path, settings=SMALL)
    api.nightly(late, store=tmp_path, as_of=END)
    assert contents(tmp_path) == contents(long_chain)
    api.prune(store=tmp_path)
    assert whole(tmp_path) == [1, 8, 11]


def test_the_run_before_stays_for_its_readers_until_a_prune(many_days, long_chain, tmp_path):
    store = shutil.copytree(long_chain, tmp_path / "store")
    api.nightly(many_days[-1], store=store, as_of=END + DAY)
    assert whole(store) == [1, 8, 11, 12]
    published = contents(store)
    assert api.prune(store=store) > 0
    assert whole(store) == [1, 8, 12] and contents(store) == published


def test_runs_free_what_they_replace_but_not_what_a_view_reads(run_copy):
    view = api.open_store(run_copy)
    leaders = view.top()
    for days in (2, 1, 0):
        api.run(store=run_copy, until=FIRST + days * DAY)
    assert view.top().equals(leaders)
    assert len(list(run_copy.glob("outputs/ttim/*"))) == 3


def test_refreshed_counts_refit_nothing_until_a_backfill_asks(days, tmp_path):
    def export(extra, count):
        posts = pl.concat(days[:count]).with_columns(likes=extra + 1, followers=extra + 50)
        return write_days(tmp_path / "posts", [posts])

    store = tmp_path / "store"
    api.backfill(export(0, 3), since=FIRST, until=LAST - DAY, store=store, settings=SMALL)
    before, written = contents(store), on_disk(store)
    export(100, 4)
    results = api.nightly(store=store).results
    assert all(step.startswith("sictr") for (step, _, _), _ in before.items() - contents(store).items())
    new = [folder.parent.name for folder in {path.parent for path in on_disk(store).keys() - written.keys()}]
    assert len(new) == len(set(new))
    assert results.read(LIKES, LAST)["likes"].min() >= 100 > results.read(LIKES, FIRST)["likes"].min()

    results = api.backfill(since=FIRST + DAY, until=LAST, store=store).results
    assert results.read(LIKES, FIRST + DAY)["likes"].min() >= 100 > results.read(LIKES, FIRST)["likes"].min()
