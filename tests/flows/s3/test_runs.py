"""Whole commands on a store in a bucket, from machines that share no disk."""

import json
import logging
import os
import shutil
import signal
from collections import Counter
from itertools import count

import httpx
import polars as pl
import pytest
from click.testing import CliRunner

from data_contracts.errors import InputError
from data_contracts.intervals import DAY
from flows import api
from flows.cli import main
from flows.store import files, head, replica
from flows.store.files import parquet_bytes
from flows.store.head import HEAD
from flows.store.memos import LastEvaluation
from flows.store.store import Store
from tests import s3
from tests.browser import serving
from tests.flows.pipeline.test_forgetting import with_a_leaver
from tests.stores import FIRST, LAST, SMALL, contents, write_days

AFTER = LAST + DAY


def command(*words, store):
    done = CliRunner().invoke(main, [*words, "--store", str(store)])
    assert done.exit_code == 0, done.output
    return done


def of_a_later_day(days, post_id):
    """A post that changes the archive, and no fit."""
    return (
        days[-1]
        .tail(1)
        .with_columns(
            post_id=pl.lit(post_id), text=pl.lit(post_id), created_at=pl.col("created_at") + 9 * DAY
        )
    )


@pytest.fixture
def chain(cloud, chain_objects):
    return cloud.restore(chain_objects)


def test_every_answer_equals_the_local_one_and_no_secret_is_kept(cloud, chain, local_chain, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    said = command("nightly", "--as-of", str(AFTER), store=chain).output
    assert contents(chain) == contents(local_chain)
    questions = ["top", "top --at 2024-01-02 --topic 1", "top --about espresso", "topics", "suspects"]
    for question in [*questions, "predict espresso", "explain user7", "measures", "status"]:
        cloud.machine(question)
        here, there = (command(*question.split(), "--format=json", store=s) for s in (local_chain, chain))
        assert json.loads(there.stdout) == json.loads(here.stdout), question
        said += there.output
    assert api.digest(LAST, store=chain) == api.digest(LAST, store=local_chain)
    assert "Nothing has changed" in command("nightly", "--as-of", str(AFTER), store=chain).output

    answers = api.open_store(chain)
    assert chain in repr(answers) and answers.export("scores", tmp_path / "scores.csv")
    with pytest.raises(InputError, match="local file"):
        answers.report(cloud.url("report.html"))
    assert answers.report().read_bytes() in cloud.objects()["report.html"]
    kept = cloud.objects() | s3.on_disk(tmp_path) | {"said": (said + caplog.text).encode()}
    assert s3.holders(s3.SECRET, kept) == s3.holders(s3.KEY, kept) == []


def test_a_query_needs_few_requests(cloud, chain):
    for question, most in {"top": 12, "top --at 2024-01-02": 12, "predict espresso": 30, "status": 2}.items():
        cloud.machine(question)
        for allowed in (most, 1):
            files.REPLICAS.clear()  # as in a new process
            with cloud.relay.counting() as calls:
                command(*question.split(), store=chain)
            assert len(calls) <= allowed and not any(call.is_write for call in calls), question


def test_a_nights_requests_do_not_grow_with_the_stores_age(cloud, days):
    def night(number):
        posts = days[0].with_columns(
            pl.col("post_id", "reply_to", "repost_of", "quote_of") + f"-{number}",
            pl.col("created_at") + number * DAY,
        )
        cloud.put(f"posts/{number}.parquet", parquet_bytes(posts))
        return FIRST + (number + 1) * DAY

    counts = {}
    for number in range(6):
        with cloud.relay.counting() as calls:
            api.nightly(cloud.url("posts/"), as_of=night(number), store=cloud.store, settings=SMALL)
        counts[number] = Counter(call.method for call in calls)
    assert counts[5] == counts[3] and counts[5]["GET"] <= 6 and counts[5].total() < 80


def test_a_kill_at_any_point_loses_nothing(
    cloud, chain, chain_objects, local_chain, days, tmp_path, monkeypatch
):
    """Only requests change the bucket, so a kill leaves it as it was after one of them."""
    late = of_a_later_day(days, "late")
    with cloud.relay.counting() as calls:
        api.nightly(late, as_of=AFTER, store=chain)
    moments = list(s3.replayed(chain_objects, calls, f"{cloud.prefix}/store/"))
    assert moments[-1] == cloud.objects() and len(moments) > 40

    old, new = (s3.files_of(objects) for objects in (chain_objects, moments[-1]))
    last_of_each_head = {objects[HEAD]: objects for objects in moments}
    for held in map(s3.files_of, moments):
        assert held["published.json"] in (old["published.json"], new["published.json"])
        parts = json.loads(held["archive/catalogue.json"])["parts"]
        assert sum(pl.read_parquet(held[f"archive/{part}"]).height for part in parts) >= sum(map(len, days))

    monkeypatch.setattr(head.Lease, "_await_lapse", lambda lease, *_: lease.look())
    for number, objects in enumerate(
        {str(json.loads(h)["index"]): o for h, o in last_of_each_head.items()}.values()
    ):
        cloud.machine(number)
        store = cloud.restore(objects, f"killed-{number}")
        assert api.open_store(store).top().height == 10
        api.nightly(late, as_of=AFTER, store=store)
        assert contents(store) == contents(local_chain) and not Store(store).pending()
        assert s3.litter_of(cloud.objects(f"killed-{number}")) == 0


def test_forget_reaches_the_bucket_and_every_copy(cloud, days, tmp_path):
    posts = write_days(tmp_path / "posts", with_a_leaver(days)[:2])
    machines = [cloud.machine("writer")]
    api.backfill(posts, since=FIRST, until=LAST, store=cloud.store, settings=SMALL)
    machines.append(cloud.machine("reader"))
    answers = api.open_store(cloud.store)
    answers.report()
    # Like the fits of `evaluate`, it is on this machine alone.
    (answers.store.outputs / "own").mkdir()
    (answers.store.outputs / "own" / "manifest.json").write_text("Leaver")

    def traces(held):
        return s3.holders("leaver", held) + s3.holders("secretword", held)

    assert traces(cloud.objects()) and all(traces(s3.on_disk(machine)) for machine in machines)
    machines.append(cloud.machine("forgetter"))
    assert api.forget("leaver", store=cloud.store)
    assert traces(cloud.objects()) == traces(s3.on_disk(machines[-1])) == []
    for name, machine in zip(("writer", "reader"), machines, strict=False):
        cloud.machine(name)
        api.open_store(cloud.store)
        assert traces(s3.on_disk(machine)) == []


def test_prune_deletes_what_no_index_lists(cloud, chain):
    cloud.put("store/files/1/9/left.parquet", b"by a writer that had lost its lease")
    before = api.open_store(chain).top()
    assert api.prune(store=chain) > 0 and s3.litter_of(cloud.objects()) == 0
    cloud.machine("other")
    assert api.open_store(chain).top().equals(before)


def test_a_store_is_copied_to_a_bucket_and_back(cloud, local_chain, tmp_path):
    puts = count()
    cloud.relay.before = lambda call: call.key.endswith(".parquet") and next(puts) == 50 and (403, b"")
    with pytest.raises(InputError, match="refuses"):
        api.copy(cloud.store, store=local_chain)
    command("copy", cloud.store, store=local_chain)
    cloud.machine("other")
    api.copy(tmp_path / "back", store=cloud.store)
    for store in (cloud.store, tmp_path / "back"):
        assert contents(store) == contents(local_chain)
        assert Store(store).read_report().startswith(Store(local_chain).read_report())
        assert set(api.status(store=store).table["state"]) == {"fresh"}
        with pytest.raises(InputError, match="a store already"):
            api.copy(store, store=local_chain)


def test_a_late_post_rebuilds_thinned_links_on_a_machine_without_a_copy(
    cloud, chain, local_chain, days, tmp_path
):
    late = days[1].tail(1).with_columns(post_id=pl.lit("late"))
    for store in (chain, local := shutil.copytree(local_chain, tmp_path / "store")):
        api.nightly(late, as_of=AFTER, store=store)
    assert contents(chain) == contents(local) != contents(local_chain)


def test_the_app_follows_another_machines_runs_and_evaluations(cloud, chain, monkeypatch):
    monkeypatch.setattr(replica, "LOOK_SECONDS", 0)
    with serving(chain) as url, httpx.Client(base_url=url, trust_env=False, timeout=120) as app:
        assert app.get(f"api/top?at={LAST}").status_code == 400
        cloud.machine("other")
        answers = api.nightly(as_of=AFTER, store=chain)
        assert [row["user"] for row in app.get(f"api/top?at={LAST}").json()] == answers.top(at=LAST)[
            "user"
        ].to_list()


def test_evaluate_needs_no_lease_and_shares_what_it_found(cloud, chain):
    with Store(chain).writing():
        cloud.machine("other")
        found = api.evaluate(store=chain)
    cloud.machine("third")
    assert LastEvaluation.read(Store(chain).path).sentences == found.verdicts
    assert s3.litter_of(cloud.objects()) == 0


def test_workers_need_no_disk_of_the_coordinators_and_one_may_die(cloud, chain, local_chain, days):
    distributed = pytest.importorskip("distributed")
    worker, coordinator = cloud.machine("worker"), cloud.machine("coordinator")

    class Hiding(distributed.WorkerPlugin):
        """From Python, and from Polars, which opens files by itself."""

        def setup(self, worker):
            def guarded(function):
                def call(source, *arguments, **options):
                    if str(coordinator) in str(source):
                        raise FileNotFoundError(source)
                    return function(source, *arguments, **options)

                return call

            pl.read_parquet, pl.scan_parquet, os.stat = map(
                guarded, (pl.read_parquet, pl.scan_parquet, os.stat)
            )

    coordinator.mkdir()
    of_a_later_day(days, "private").write_parquet(coordinator / "private.parquet")
    cloud.put("shared.parquet", parquet_bytes(of_a_later_day(days, "shared")))
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "env": {"INFLUENCE_CACHE_DIR": str(worker)},
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        cloud.machine("coordinator")
        with distributed.Client(cluster) as client:
            client.register_plugin(Hiding())
        uploads = count()

        def kill_amid_an_upload(call):
            if call.method == "PUT" and "/outputs/snapshot/" in call.key and next(uploads) == 0:
                os.kill(cluster.workers[0].pid, signal.SIGKILL)

        cloud.relay.after = kill_amid_an_upload
        inputs, settings = (
            (coordinator / "private.parquet", cloud.url("shared.parquet")),
            {"run": {"dask": cluster.scheduler_address}},
        )
        api.nightly(*inputs, as_of=AFTER, store=chain, settings=settings)
    assert contents(chain) == contents(local_chain) and s3.litter_of(cloud.objects()) == 0
    assert next(uploads) > 2 and Store(chain).archive.catalogue().next_serial == sum(map(len, days)) + 2
    assert list(worker.rglob(f"tokens.{LAST}.parquet")) and not list(coordinator.rglob("tokens.*"))
    assert not list(worker.rglob("records.*"))
