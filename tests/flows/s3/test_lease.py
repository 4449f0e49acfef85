"""One writer at a time, and none that has lost its lease. The runs are made up, so that there can be many."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, date, datetime
from itertools import count

import polars as pl
import pytest

from data_contracts.errors import BusyError, InputError, StoreError, TransientError
from data_contracts.table import Table
from flows.store import bucket, cache, files, head, uploading
from flows.store.archive import Catalogue, Part
from flows.store.head import HEAD
from flows.store.memos import LastDigest
from flows.store.outputs import Draft
from flows.store.results import Results
from flows.store.state import State
from flows.store.store import Store
from tests import s3

TABLE = Table("things", {"id": pl.String}, key=("id",), per_interval=False)
DAY, PART = date(2024, 1, 1), "archive.000001.00000.parquet"


def write(store, word):
    """All that a run changes. Equal words give equal keys, and the archive's part always has one name."""
    with Draft(store.outputs, "step") as draft:
        path = draft.write(TABLE, pl.DataFrame({"id": [word]}))
        part = Part(digest=draft.digests[path.name], stamp="", rows=1, serials=[], days={}, notices=0)
        store.archive.commit(Catalogue(parts={PART: part}), [path.rename(path.with_name(PART))])
        draft.write(TABLE, pl.DataFrame({"id": [word]}))
        results = Results(store.outputs, State(intervals=[DAY], finished_at=datetime.now(UTC)))
        results.add(DAY, draft.commit(word))
    store.publish(results.state)
    with results.exporting(store.report) as report:
        report.write_text(word)
    store.prune()


def run(store, word, wait_seconds=0):
    with store.writing(wait_seconds):
        write(store, word)


def words(cloud):
    """What a machine with no copy finds: published, in the archive, and in the report."""
    cloud.machine(f"reader-{time.monotonic_ns()}")
    store = Store(cloud.store)
    assert store.archive.damaged(store.archive.catalogue()) == []
    archived = files.read_parquet(store.archive.folder / PART).item()
    return {
        store.results().read(TABLE).item(),
        archived,
        cloud.objects()["report.html"].decode().split("<")[0],
    }


def two_machines(cloud):
    for name in ("one", "other"):
        cloud.machine(name)
        yield Store(cloud.store)


def is_head(call):
    return call.method == "PUT" and call.key.endswith(HEAD)


def test_a_writer_that_stalls_at_any_request_changes_nothing_once_it_is_replaced(cloud, monkeypatch):
    """The second makes again the very files that the first is about to delete."""
    monkeypatch.setattr(head.Lease, "_await_lapse", lambda lease, *_: lease.look())
    first, second = two_machines(cloud)
    for stall in count():
        run(first, "old")
        requests, replaced = count(), []

        def replace(_call, stall=stall, requests=requests, replaced=replaced):
            if next(requests) == stall:
                run(second, "old")
                replaced.append(cloud.objects()[HEAD])

        with suppress(StoreError), first.writing():
            cloud.relay.before = replace
            write(first, "new")
        cloud.relay.before = lambda _: None
        if not replaced:
            break
        assert cloud.objects()[HEAD] == replaced[0] and words(cloud) == {"old"}
    assert stall > 12 and words(cloud) == {"new"} and s3.litter_of(cloud.objects()) == 0


@pytest.mark.parametrize("is_new", [True, False])
def test_of_writers_that_start_together_one_holds_the_store_at_a_time(cloud, monkeypatch, is_new):
    monkeypatch.setattr(head, "LEASE_SECONDS", 3)
    if not is_new:
        run(Store(cloud.store), "first")
    stores, inside, published = [], [], []
    for number in range(6):
        cloud.machine(number)
        stores.append(Store(cloud.store))

    def attempt(store, word):
        with suppress(BusyError), store.writing():
            inside.append(word)
            write(store, word)
            assert inside == [word]
            published.append(inside.pop())

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(attempt, stores, "abcdef"))
    assert words(cloud) == {published[-1]}


def test_a_lease_is_renewed_and_a_second_writer_is_refused_or_waits(cloud, monkeypatch):
    monkeypatch.setattr(head, "LEASE_SECONDS", 1.5)
    first, second = two_machines(cloud)
    with ThreadPoolExecutor(1) as pool, first.writing():
        with pytest.raises(BusyError, match="Another run is writing to s3://"):
            run(second, "second")
        waiting = pool.submit(run, second, "second", 60)
        time.sleep(1.8)
        write(first, "first")
        assert not waiting.done()
    waiting.result()
    assert words(cloud) == {"second"}


KILLED = """
import os, sys
from flows.store import files, head
from flows.store.store import Store
head.LEASE_SECONDS = float(sys.argv[2])
with (store := Store(sys.argv[1])).writing():
    files.replace_file(store.inbox / "half.parquet", b"half")
    files.uploader_of(store.path).send()
    os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize(("seconds", "machine"), [(1, "other"), (3600, "first")])
def test_a_dead_writers_lease_lapses_and_on_its_own_machine_at_once(cloud, seconds, machine):
    run(Store(cloud.store), "old")
    assert subprocess.run([sys.executable, "-c", KILLED, cloud.store, str(seconds)]).returncode == -9
    assert json.loads(cloud.objects()[HEAD])["is_held"] and s3.litter_of(cloud.objects()) == 1
    cloud.machine(machine)
    with Store(cloud.store).writing():
        assert s3.litter_of(cloud.objects()) == 0
    assert words(cloud) == {"old"}


def test_a_write_whose_answer_is_lost_counts_once(cloud):
    store, answered = Store(cloud.store), set()
    run(store, "old")

    def lose(call):
        if is_head(call) and (beat := json.loads(call.body)["beat"]) % 2 and beat not in answered:
            answered.add(beat)
            return 500, b""
        return None

    cloud.relay.after = lose
    run(store, "new")
    assert answered and words(cloud) == {"new"}
    assert json.loads(cloud.objects()[HEAD])["term"] == 2


def test_nothing_is_published_while_an_upload_fails(cloud, monkeypatch):
    monkeypatch.setattr(bucket, "RETRIES", 0)
    run(store := Store(cloud.store), "old")
    cloud.relay.before = lambda call: call.is_write and call.key.endswith(PART) and (503, b"")
    with pytest.raises(TransientError, match="has a fault"):
        run(store, "new")
    assert words(cloud) == {"old"} and store.results().read(TABLE).item() == "old"
    assert json.loads(cloud.objects()[HEAD])["seconds"] == 0
    cloud.relay.before = lambda _: None
    run(store, "new")
    assert words(cloud) == {"new"} and s3.litter_of(cloud.objects()) == 0


def test_a_server_that_ignores_conditions_is_refused(cloud):
    cloud.relay.after = lambda call: is_head(call) and (200, b"", {"ETag": '"any"'})
    with pytest.raises(InputError, match="ignores conditional writes"):
        run(Store(cloud.store), "word")


def test_a_long_run_commits_as_it_goes(cloud, monkeypatch):
    monkeypatch.setattr(uploading, "COMMIT_SECONDS", 0)
    with (store := Store(cloud.store)).writing():
        files.replace_file(store.inbox / "page.parquet", b"page")
        assert s3.files_of(cloud.objects())["inbox/page.parquet"] == b"page"


def test_a_memo_is_written_beside_a_writer(cloud):
    first, second = two_machines(cloud)
    run(first, "old")
    with first.writing():
        LastDigest(until=DAY).write(second.path)
        write(first, "new")
    assert words(cloud) == {"new"} and LastDigest.read(Store(cloud.store).path).until == DAY


@pytest.mark.parametrize(
    ("key", "fault"),
    [("files/a.csv", "something else"), ("report.html", "something else"), (HEAD, "not a store's")],
)
def test_a_prefix_with_other_objects_is_not_taken_over(cloud, key, fault):
    cloud.put(f"store/{key}", b"{}")
    with pytest.raises((InputError, StoreError), match=fault):
        Store(cloud.store)


def test_a_store_leaves_its_neighbours_alone(cloud):
    cloud.put("store/posts.csv", b"mine")
    run(Store(cloud.store), "outer")
    run(Store(cloud.url("store/files")), "inner")
    before = cloud.listing("store/files/files")
    run(Store(cloud.store), "again")
    assert cloud.listing("store/files/files") == before and cloud.objects()["posts.csv"] == b"mine"


def test_a_store_that_is_deleted_leaves_no_copy_and_can_begin_again(cloud):
    folder = cloud.machine("one")
    run(Store(cloud.store), "earlier")
    cloud.delete(*(f"store/{key}" for key in cloud.listing()))
    assert Store(cloud.store).published() is None and s3.holders("earlier", s3.on_disk(folder)) == []
    run(Store(cloud.store), "later")
    assert words(cloud) == {"later"}


@pytest.mark.parametrize("has_copy", [True, False])
def test_a_lost_object_is_uploaded_again_or_else_counts_as_missing(cloud, has_copy):
    run(Store(cloud.store), "word")
    cloud.delete(*(f"store/{key}" for key in cloud.listing() if key.endswith("things.parquet")))
    cloud.machine("other")
    with pytest.raises(StoreError, match=r"things.parquet is missing or damaged.*prune"):
        Store(cloud.store).results().read(TABLE)
    cloud.machine("first" if has_copy else "other")
    with (store := Store(cloud.store)).writing():
        store.prune()
    assert store.published().outputs["step"][DAY].is_intact(store.outputs) == has_copy
    assert s3.litter_of(cloud.objects()) == 0


def test_a_damaged_object_is_noticed_and_a_damaged_copy_is_fetched_again(cloud):
    run(store := Store(cloud.store), "word")
    path = store.results().path(TABLE)
    path.write_bytes(wrong := path.read_bytes().replace(b"word", b"ward"))
    assert store.results().read(TABLE).item() == "word"
    cloud.put("store/" + next(key for key in cloud.listing() if key.endswith(path.name)), wrong)
    with pytest.raises(StoreError, match="missing or damaged"):
        words(cloud)


def test_the_copies_stay_within_bounds(cloud, monkeypatch):
    folder = cloud.machine("small")

    def held():
        return sorted(path.name for path in folder.rglob("*.parquet") if path.name != "index.parquet")

    for word in ("one", "two", "three"):
        run(store := Store(cloud.store), word)
    assert held() == [PART, "things.parquet"]
    assert store.path.parent.stat().st_mode & 0o077 == 0
    monkeypatch.setenv("INFLUENCE_CACHE_GB", "0")
    cache.trim()
    assert len(held()) == 2  # they may be in use
    for path in folder.rglob(PART):
        os.utime(path, (time.time() - 2 * cache.IN_USE_SECONDS, path.stat().st_mtime))
    cache.trim()
    assert held() == ["things.parquet"]
    monkeypatch.delenv("INFLUENCE_CACHE_GB")
    monkeypatch.setattr(cache, "KEPT_SECONDS", -1)
    cache.trim()
    assert held() == [] and store.results().read(TABLE).item() == "three"
