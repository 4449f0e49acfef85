import shutil
from datetime import date

import polars as pl
import pytest

from data_contracts.intervals import DAY
from data_contracts.tables.adjacency import EDGES
from flows import api
from flows.engine import packing
from flows.simulation import Community
from flows.stages.catalogue import STEPS
from flows.store.outputs import Draft
from flows.store.packs import write_pack
from flows.store.state import State
from flows.store.store import Store
from tests.reports import report_parts
from tests.stores import FIRST, LAST, SMALL, all_text, contents

DAYS = 13
END = FIRST + (DAYS - 2) * DAY


@pytest.fixture(scope="module")
def many_days():
    return list(Community(users=100, posts=50 * DAYS, intervals=DAYS, seed=2).days())


@pytest.fixture(scope="module")
def stores(many_days, tmp_path_factory):
    """One chain with every output in its own files, and the same with its first eight links packed."""
    loose = tmp_path_factory.mktemp("loose") / "store"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_MOST_POSTS", 0)
        api.backfill(*many_days[:-1], since=FIRST, until=END, store=loose, settings=SMALL)
    packed = shutil.copytree(loose, tmp_path_factory.mktemp("packed") / "store")
    (packed / "report.html").unlink()
    api.nightly(store=packed, as_of=END + DAY)
    api.prune(store=packed)
    return loose, packed


@pytest.mark.parametrize(
    ("posts", "lengths"),
    [([40] * 10, []), ([40] * 11, [8]), ([40] * 150, [64, 64, 8, 8]), ([10**5] + [300] * 70, [8] * 7)],
)
def test_small_settled_links_go_together(posts, lengths):
    counts = {date(2000, 1, 1) + day * DAY: count for day, count in enumerate(posts)}
    assert list(map(len, packing.spans(State(intervals=list(counts), post_counts=counts)))) == lengths


def test_packs_without_rows_are_told_apart(tmp_path):
    def packed(start):
        with Draft(tmp_path, "adjacency") as draft:
            draft.write(EDGES, EDGES.empty(), start)
            return write_pack(tmp_path, "adjacency", {start: draft.commit()})

    assert packed(FIRST).output.key != packed(LAST).output.key


def test_packed_tables_read_as_they_did(stores):
    loose, packed = (Store(store).results() for store in stores)
    assert contents(stores[0]) == contents(stores[1])
    assert len(list(packed.root.glob("*/*/*"))) < 0.75 * len(list(loose.root.glob("*/*/*")))
    for table in (table for step in STEPS for table in step.writes if table not in step.models):
        starts = [start for start in loose.intervals if loose.find(table, start)]
        for some in (starts, starts[::-2]):
            assert packed.scan(table, some).collect().equals(loose.scan(table, some).collect()), table.name
        assert packed.read(table, starts[0]).equals(loose.read(table, starts[0])), table.name
    assert packed.find(EDGES, LAST).pack
    assert pl.read_parquet(packed.path(EDGES, LAST)).equals(loose.read(EDGES, LAST))
    assert report_parts(stores[0] / "report.html") == report_parts(stores[1] / "report.html")


def test_a_night_after_packing_gives_the_same_bytes(stores, many_days, tmp_path):
    copies = [shutil.copytree(store, tmp_path / str(place)) for place, store in enumerate(stores)]
    for store in copies:
        api.nightly(many_days[-1], store=store, as_of=END + 2 * DAY)
    assert contents(copies[0]) == contents(copies[1])


def test_a_damaged_pack_is_rebuilt(stores, tmp_path):
    store = shutil.copytree(stores[1], tmp_path / "store")
    Store(store).results().find(EDGES, LAST).pack.path.write_bytes(b"torn")
    assert "stale" in api.status(store=store).table["state"]
    api.nightly(store=store, as_of=END + DAY)
    assert contents(store) == contents(stores[1])


def test_no_pack_keeps_a_forgotten_person(stores, many_days, tmp_path):
    store = shutil.copytree(stores[1], tmp_path / "store")
    earlier = pl.concat(many_days[:5]).write_ndjson()
    user = next(author for author in many_days[5]["author"] if author not in earlier)
    api.forget(user, store=store)
    assert Store(store).results().state.packs
    assert [path for path, text in all_text(store) if f'"{user.lower()}"' in text] == []
