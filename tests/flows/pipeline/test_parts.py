"""Jobs cut into parts, here and on real Dask clusters on loopback."""

import os
import signal
import threading
import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from data_contracts.errors import InputError
from flows import api
from flows.stages.catalogue import STEPS
from flows.store.store import Store
from tests.stores import SMALL, contents

ON_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr("flows.engine.step.BATCH_SIZE", 1)
    monkeypatch.setattr("flows.stages.tokens.stage._SLICE", 110)
    monkeypatch.setattr("flows.stages.snapshot.cutting._BATCH_POSTS", 1)
    monkeypatch.setattr("flows.stages.topics.shares._SLICE", 130)
    monkeypatch.setattr("flows.stages.topics.reading._BATCH_TOKENS", 1)


def on(cluster):
    return SMALL | {"run": {**SMALL["run"], "dask": cluster.scheduler_address}}


def test_tables_do_not_depend_on_how_the_work_is_cut(posts, clean_run, tmp_path, small_parts):
    cut, whole = api.run(posts, store=tmp_path, settings=SMALL).results, Store(clean_run).results()
    for step in STEPS[: [step.name for step in STEPS].index("topics") + 1]:
        for table in step.writes:
            read = (
                results.scan(table) if table.per_interval else results.scan_fit(table)
                for results in (cut, whole)
            )
            assert_frame_equal(*pl.collect_all(read), abs_tol=1e-5)


def test_parts_of_parts_give_the_local_results(posts, tmp_path, small_parts):
    """The worker is a thread, so that it cuts the work as finely. No job may hold up its own parts."""
    distributed = pytest.importorskip("distributed")
    api.run(posts, store=tmp_path / "local", settings=SMALL)
    with distributed.LocalCluster(
        processes=False, protocol="tcp://", **ON_LOOPBACK | {"n_workers": 1}
    ) as cluster:
        api.run(posts, store=tmp_path / "shared", settings=on(cluster))
        assert cluster.scheduler.n_tasks > 60
    assert contents(tmp_path / "shared") == contents(tmp_path / "local")


def test_a_killed_worker_changes_nothing_and_a_fault_keeps_its_message(posts, clean_run, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(**ON_LOOPBACK) as cluster:
        killed = []

        def kill_a_busy_worker():
            while not killed:
                time.sleep(0.05)
                for worker in list(cluster.scheduler.workers.values()):
                    if worker.processing and cluster.scheduler.n_tasks > 8 and not killed:
                        os.kill(cluster.workers[worker.name].pid, signal.SIGKILL)
                        killed.append(worker.address)

        threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        api.run(posts, store=tmp_path, settings=on(cluster))
        assert killed and contents(tmp_path) == contents(clean_run)
        with pytest.raises(InputError, match="which no post"):
            api.run(store=tmp_path, settings=on(cluster) | {"topics": {"source": "community"}})
