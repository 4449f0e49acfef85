"""How long the served app takes to answer, and whether readers outlive a night and a prune.

The server is a process of its own. Its reader browses as the pages do, to random people, topics and periods.
No request is repeated, so none is answered from the server's kept answers.
`python -m tests.benchmarks.app STORE` times the app and the report on a store that you have.
"""

import os
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from threading import Event
from unittest import mock

import httpx
import numpy as np
import polars as pl
import psutil

from flows import api
from flows.report import write_report
from flows.simulation import simulate
from tests.benchmarks.queries import REDDIT
from tests.benchmarks.scale import INTERVALS, POSTS, USERS

VISITS, READERS = 40, 20


@contextmanager
def served(store):
    """Yields the address, the process, and the seconds that it took to read the store ahead."""
    command = [sys.executable, "-m", "flows", "serve", "--port", "0", "--store", str(store)]
    started = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url, process = re.search(r"http://\S+", server.stderr.readline())[0], psutil.Process(server.pid)
            while process.cpu_percent(1) > 5:
                pass
            yield url, process, time.perf_counter() - started - 1
        finally:
            server.terminate()


def visit(rng, community, people):
    """The requests of one look at each page. Half the people are leaders, whose pages cost most."""
    starts, topic = community["intervals"], rng.choice(community["topics"])
    first, last = sorted(rng.sample(starts, 2))
    period = rng.choice([{}, {"since": last, "until": last}, {"since": first, "until": last}])
    on, user = {"topic": rng.choice([-1, topic["topic"]])}, rng.choice(people[: rng.choice([20, None])])
    words = " ".join(rng.sample(topic["words"], 3))
    doubted = rng.choice([{}, {}, {}, {"with_suspects": ""}])
    yield "page/leaders", on | period | {"k": rng.choice([20, 100, 1000])} | doubted
    for name in ("forecast", "risers", "fallers", "newcomers"):
        yield "page/listing", on | {"name": name, "at": last} | doubted
    yield "page/podium", on
    yield "page/search", {"text": user[: rng.randint(3, 12)]}
    yield "page/person", {"user": user} | period
    yield "page/history", {"user": user}
    yield "page/posts", {"user": user, "at": last} | on
    yield "page/ties", on | period
    yield "page/shortlist", {"text": words}
    yield "page/subject", {"about": words, "k": 20} | period
    asked = {} if on["topic"] < 0 else on
    yield (
        "api/top",
        asked
        | rng.choice([{"at": last}, {"from": first, "to": last}, {}])
        | {"k": rng.choice([10, 100, 1000])}
        | doubted,
    )
    yield "api/explain", {"user": user} | rng.choice([{}, asked, asked | {"at": last}])


def _browsing(client, seed):
    community, rng = client.get("page/community").json(), Random(seed)
    people = [row["user"] for row in client.get("page/leaders", params={"k": 5000}).json()["rows"]]
    return (request for _ in range(VISITS) for request in visit(rng, community, people))


def latencies(store, label):
    """Processor time is that of all the server's threads, and varies less on a busy machine."""
    times, seen = defaultdict(list), set()
    with (
        served(store) as (url, process, ready),
        httpx.Client(base_url=url, trust_env=False, timeout=120) as client,
    ):

        def clocks():
            return np.array([time.perf_counter(), sum(process.cpu_times()[:2])])

        for path, parameters in _browsing(client, 0):
            if (key := (path, str(parameters))) not in seen:
                seen.add(key)
                started = clocks()
                client.get(path, params=parameters).raise_for_status()
                times[path].append(clocks() - started)
        memory = process.memory_info().rss / 1e9
    note = f"ready in {ready:.0f} s; {memory:.1f} GB; load {os.getloadavg()[0]:.1f}"
    return [
        {"work": name, "input": label, "requests": len(own), "median": np.median(own, axis=0)[0]}
        | dict(zip(("p95", "p95 of processor time"), np.quantile(own, 0.95, axis=0), strict=True))
        | {"note": note if name == "all" else ""}
        for name, own in [("all", [each for own in times.values() for each in own]), *sorted(times.items())]
    ]


def report_times(store, label):
    """A night has the parts that end before its interval to hand."""
    results, rows = api.open_store(store).results, []
    with TemporaryDirectory() as scratch:
        write_report(results, path := Path(scratch, "report.html"), afresh=True)
        night = path.read_bytes()
        for kind in (b'data-kind="periods"', b'data-kind="chapter"'):
            night = b"".join(night.rsplit(kind, 1))
        for work, before in {"report, afresh": b"", "report, on a night": night}.items():
            tries = []
            for _ in range(3):
                with mock.patch.object(results, "last_report", return_value=before):
                    started = time.process_time()
                    write_report(results, path)
                    tries.append(time.process_time() - started)
            note = f"processor time; {path.stat().st_size / 1e6:.1f} MB"
            rows.append({"work": work, "input": label, "median": np.median(tries), "note": note})
    return rows[: len(results.state.blocks)]


def under_a_night(posts, folder, label):
    """The night also edits old posts, so that the prune deletes the run that the readers began on."""
    rows, source, store, done = pl.read_parquet(posts), folder / "growing.parquet", folder / "nights", Event()
    last = rows["created_at"].max()
    rows.filter(pl.col("created_at") < last - timedelta(weeks=2)).write_parquet(source)
    api.run(source, store=store)

    def read(seed):
        with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
            for path, parameters in _browsing(client, seed):
                response = client.get(path, params=parameters)
                yield response.status_code, response.headers.get("x-run")
                if done.wait(3):
                    break

    with served(store) as (url, _, _), ThreadPoolExecutor(READERS) as pool:
        readers = [pool.submit(list, read(seed)) for seed in range(READERS)]
        try:
            rows.write_parquet(source)
            for command in (["nightly", "--as-of", str(last.date() + timedelta(7))], ["prune"]):
                subprocess.run([sys.executable, "-m", "flows", *command, "--store", store], check=True)
            time.sleep(5)
        finally:
            done.set()
        statuses, runs = map(
            Counter, zip(*(each for reader in readers for each in reader.result()), strict=True)
        )
    note = f"{statuses.total() - statuses[200]} errors; answers from {len(runs)} runs"
    return [
        {
            "work": f"{READERS} readers, a night and a prune",
            "input": label,
            "requests": statuses.total(),
            "note": note,
        }
    ]


def run(quick):
    with TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), []
        if REDDIT.exists() and not quick:
            api.run(REDDIT, store=folder / "reddit")
            rows += report_times(folder / "reddit", "Reddit")
            rows += latencies(folder / "reddit", "Reddit") + under_a_night(REDDIT, folder, "Reddit")
        label, part = ("a hundredth of the paper's size", 100) if quick else ("the paper's size", 1)
        simulate(folder / "posts.parquet", users=USERS // part, posts=POSTS // part, intervals=INTERVALS)
        api.run(folder / "posts.parquet", store=folder / "store", interval="day")
        return rows + report_times(folder / "store", label) + latencies(folder / "store", label)


if __name__ == "__main__":
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=160, fmt_str_lengths=60, float_precision=3):
        print(pl.DataFrame([row for part in (report_times, latencies) for row in part(sys.argv[1], "")]))
