"""A run on a Dask cluster on loopback: how much of the work the workers do, and what a second one gains."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from distributed import LocalCluster

from tests.benchmarks.commands import influence
from tests.benchmarks.scale import INTERVALS, POSTS, USERS
from tests.stores import contents


def processor_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def on_cluster(workers, label, command, store):
    """Each worker is held to a core of its own, or its libraries would use the others."""
    options = {"threads_per_worker": 1, "memory_limit": 0, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=workers, env={"POLARS_MAX_THREADS": "1"}, **options) as cluster:
        processes, scheduler = (
            [psutil.Process(nanny.pid) for nanny in cluster.workers.values()],
            psutil.Process(),
        )
        for process, core in zip(processes, sorted(os.sched_getaffinity(0)), strict=False):
            for thread in process.threads():
                os.sched_setaffinity(thread.id, {core})
        (config := store.with_suffix(".toml")).write_text(
            f"[run]\ndask = {json.dumps(cluster.scheduler_address)}"
        )
        before = processor_seconds(processes), processor_seconds([scheduler])
        row = influence(f"{workers} worker(s)", label, *command, "--config", config, store=store)
        theirs, schedulers = (
            processor_seconds(processes) - before[0],
            processor_seconds([scheduler]) - before[1],
        )
    total = row["cpu_seconds"] + theirs + schedulers
    return row | {"cpu_seconds": total, "on_workers": theirs / total}


def run(quick):
    part, name = (100, "a hundredth") if quick else (10, "a tenth")
    rows = []
    with TemporaryDirectory() as scratch:
        posts = Path(scratch, "posts.parquet")
        size = (f"--users={USERS // part}", f"--posts={POSTS // part}", f"--intervals={INTERVALS}")
        subprocess.check_output([sys.executable, "-m", "flows", "simulate", posts, *size])
        # By the month, all the posts are in one interval.
        for interval in ("day", "month"):
            label, command = f"{name}, by {interval}", ("run", posts, f"--interval={interval}")
            rows.append(influence("no cluster", label, *command, store=(local := Path(scratch, interval))))
            for workers in (1, 2):
                row = on_cluster(workers, label, command, store := Path(scratch, f"{interval}-{workers}"))
                rows.append(row | {"is_equal": contents(store) == contents(local)})
    return rows
