"""The flows on real servers and clusters, all on loopback."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import polars as pl
import psutil
import pytest

from flows import api
from flows.orchestration import NO_TELEMETRY
from flows.orchestration.artifacts import markdown_table
from flows.stages.catalogue import STEPS
from flows.store.store import Store
from tests.source_code import ROOT
from tests.stores import FIRST, LAST, SMALL, contents, on_disk, small_days, steps_written, write_days

BIN = Path(sys.executable).parent
POSTGRES = os.environ.get("INFLUENCE_TEST_POSTGRES")


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if found := condition():
                return found
        time.sleep(0.3)
    pytest.fail("timed out")


@contextmanager
def running(command, env, **streams):
    process = subprocess.Popen(command, env=env, start_new_session=True, **streams)
    try:
        yield process
    finally:
        # As a reboot would: a worker's runs are in sessions of their own.
        for member in (parent := psutil.Process(process.pid), *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


@pytest.fixture(scope="module")
def server():
    """The environment of a client. Without PostgreSQL, the server uses SQLite."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = os.environ | {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}
    own = {"PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "1", "PREFECT_SERVER_UI_ENABLED": "false"}
    own |= NO_TELEMETRY
    own |= {"PREFECT_SERVER_DATABASE_CONNECTION_URL": POSTGRES} if POSTGRES else {}
    with running([BIN / "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)], env | own):
        wait_for(lambda: httpx.get(f"{env['PREFECT_API_URL']}/health").is_success)
        yield env


def post(server, path, **body):
    """A server whose SQLite is busy answers 503, and expects to be asked again."""

    def answer():
        response = httpx.post(f"{server['PREFECT_API_URL']}/{path}", json=body, timeout=30)
        return response.status_code != httpx.codes.SERVICE_UNAVAILABLE and response

    return wait_for(answer).raise_for_status().json()


def listed(server, kind, **filters):
    return post(server, f"{kind}/filter", **filters)


def tasks_of(server, run):
    return {
        task["name"]: task for task in listed(server, "task_runs", flow_runs={"id": {"any_": [run["id"]]}})
    }


def finished_tasks(server, count):
    """The latest flow run's tasks, once the server has heard of `count` that are final."""
    run = listed(
        server, "flow_runs", flow_runs={"deployment_id": {"is_null_": True}}, sort="START_TIME_DESC"
    )[0]

    def all_final():
        tasks = tasks_of(server, run)
        return (
            sum(task["state_type"] in ("COMPLETED", "FAILED") for task in tasks.values()) >= count and tasks
        )

    return wait_for(all_final, 60)


def backfill_command(posts, folder, run_settings):
    config = folder / "influence.toml"
    config.write_text(f"interval = 'day'\n[topics]\ncount = 4\n[run]\n{run_settings}")
    days = ["--from", str(FIRST), "--to", str(LAST)]
    return [BIN / "influence", "backfill", posts, *days, "--store", folder / "store", "--config", config]


@pytest.mark.skipif(not POSTGRES, reason="INFLUENCE_TEST_POSTGRES names no database; .ci/run starts one")
def test_a_scheduled_night_fires_on_postgres(server, posts, clean_chain, tmp_path):
    api.backfill(posts, since=FIRST, until=FIRST, store=tmp_path, settings=SMALL)
    command = [BIN / "influence", "schedule", "--worker", "--store", tmp_path, "--cron", "* * * * *"]
    ended = {
        "state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}},
        "deployment_id": {"is_null_": False},
    }
    with running(command, server | {"PREFECT_WORKER_QUERY_SECONDS": "1"}):
        night = wait_for(lambda: listed(server, "flow_runs", flow_runs=ended, sort="START_TIME_ASC"))[0]
    assert (night["state_type"], night["auto_scheduled"]) == ("COMPLETED", True)
    assert night["name"] == f"nightly-{night['expected_start_time'][:10]}"
    assert contents(tmp_path) == contents(clean_chain)

    of_night = {"flow_runs": {"id": {"any_": [night["id"]]}}}
    wait_for(lambda: f"ttim {LAST}" in tasks_of(server, night))
    artifacts = {found["key"]: found["data"] for found in listed(server, "artifacts", **of_night)}
    assert api.open_store(tmp_path).top(0, at=LAST)["user"][0] in artifacts["top-influencers"]
    assert "TTIM" in artifacts["evaluation"]
    parameters = [
        set(found["parameter_openapi_schema"]["required"]) for found in listed(server, "deployments")
    ]
    assert {"store", "since", "until"} in parameters


FLAKY_BACKFILL = """
import os, sys
from flows import api
from flows.stages.topics import split
from tests.stores import FIRST, SMALL

real, faults = split.run, [OSError("a passing fault")] * 2
def run(work):
    if faults and work.intervals[0].day == 3:
        raise faults.pop()
    real(work)
split.run = run
before = dict(os.environ)
api.backfill(sys.argv[1], since=FIRST, until="2024-01-05", store=sys.argv[2], settings=SMALL)
assert dict(os.environ) == before, set(os.environ.items()) ^ set(before.items())
"""


def test_a_backfill_is_a_graph_of_tasks_that_are_retried_and_cached(server, tmp_path):
    command = [
        sys.executable,
        "-c",
        FLAKY_BACKFILL,
        write_days(tmp_path / "posts", small_days(5)),
        tmp_path / "s",
    ]
    subprocess.run(command, env=server, cwd=ROOT, check=True, timeout=300)
    results = Store(tmp_path / "s").results()
    steps = {f"{step.name} {unit.name}" for step in STEPS for unit in step.units(results)}
    assert {f"ttim 2024-01-0{day}" for day in range(1, 6)} < steps
    tasks = finished_tasks(server, len(steps) + 7)  # five files, the follows and the archive
    assert steps < set(tasks) and {task["state_name"] for task in tasks.values()} == {"Completed"}
    assert {name: task["run_count"] for name, task in tasks.items() if task["run_count"] > 1} == {
        "topics 2024-01-03": 3
    }
    names = {task["id"]: name for name, task in tasks.items()}

    def upstream(name):
        return {names[before["id"]] for before in tasks[name]["task_inputs"]["wait_for"]}

    assert upstream("topics 2024-01-03") == {
        "tokens 2024-01-02",
        "tokens 2024-01-03",
        "adjacency 2024-01-03",
        "topics 2024-01-02",
    }
    assert {"topics 2024-01-03", "ttim 2024-01-02"} < upstream("ttim 2024-01-03")
    assert upstream("snapshot 2024-01-01") == {"merge into the archive"}
    assert len(upstream("merge into the archive")) == 5

    subprocess.run(command, env=server, cwd=ROOT, check=True, timeout=300)
    steps = {name for name in steps if not name.endswith(" 2024-01-01")}  # only the last four days' are shown
    again = finished_tasks(server, len(steps))
    assert {name: task["state_name"] for name, task in again.items()} == dict.fromkeys(steps, "Cached")


def test_a_worker_starts_its_own_server_and_resumes_the_night_that_it_died_in(posts, clean_chain, tmp_path):
    store, log = tmp_path / "store", tmp_path / "log"
    api.backfill(posts, since=FIRST, until=FIRST, store=store, settings=SMALL)
    env = os.environ | {"XDG_STATE_HOME": str(tmp_path), "PREFECT_WORKER_QUERY_SECONDS": "1"}
    command = [BIN / "influence", "schedule", "--worker", "--store", store, "--cron", "0 0 29 2 *"]

    @contextmanager
    def worker():
        with log.open("w") as file, running(command, env, stdout=file, stderr=file):
            wait_for(lambda: "influence-backfill/store" in log.read_text())
            yield {
                "PREFECT_API_URL": re.search(r"server at (http://127\.0\.0\.1:\d+)", log.read_text())[1]
                + "/api"
            }

    def start_night(own):
        (nightly,) = listed(own, "deployments", flows={"name": {"any_": ["influence-nightly"]}})
        return post(own, f"deployments/{nightly['id']}/create_flow_run", state={"type": "SCHEDULED"})

    def ends(own, run):
        def final_state():
            (now,) = listed(own, "flow_runs", flow_runs={"id": {"any_": [run["id"]]}})
            return now["state_type"] in ("COMPLETED", "FAILED") and now

        return wait_for(final_state)

    with worker() as own:
        night = start_night(own)
        wait_for(lambda: len(list(store.glob("outputs/topics/[!.]*"))) > 1)
    assert Store(store).pending()
    with worker() as own:
        assert [ends(own, night)[key] for key in ("state_type", "run_count")] == ["COMPLETED", 2]
        assert contents(store) == contents(clean_chain)

        # A night fails midway, and is retried as the button in Prefect's interface does.
        shutil.rmtree(store / "outputs" / "sictr")
        (store / "outputs" / "sictr").touch()
        failed = start_night(own)
        assert ends(own, failed)["state_type"] == "FAILED"
        (store / "outputs" / "sictr").unlink()
        before = on_disk(store)
        post(own, f"flow_runs/{failed['id']}/set_state", state={"type": "SCHEDULED", "name": "AwaitingRetry"})
        assert ends(own, failed)["state_type"] == "COMPLETED"
        assert steps_written(store, before) == {"sictr"}


def test_a_flow_hands_its_tasks_to_a_dask_cluster(server, posts, clean_chain, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        command = backfill_command(posts, tmp_path, f"dask = '{cluster.scheduler_address}'")
        subprocess.run(command, env=server, check=True, timeout=300)
        assert cluster.scheduler.n_tasks > len(STEPS)
    assert contents(tmp_path / "store") == contents(clean_chain)


def test_the_flow_needs_no_server_and_prints_no_traceback(posts, clean_chain, tmp_path):
    command = backfill_command(posts, tmp_path, "orchestrator = 'prefect'")
    env = os.environ | {"PREFECT_HOME": str(tmp_path / "prefect")}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert (tmp_path / "prefect" / "prefect.db").exists()
    assert Store(tmp_path / "store").pending() is None
    assert contents(tmp_path / "store") == contents(clean_chain)


def test_telemetry_is_off_whatever_the_environment_says():
    code = (
        "from flows.orchestration import without_telemetry\n"
        "with without_telemetry():\n"
        "    import prefect.settings as s; print(s.get_current_settings().server.analytics_enabled)"
    )
    env = os.environ | {"PREFECT_SERVER_ANALYTICS_ENABLED": "true"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).strip() == "False"


def test_names_stay_text_in_artifacts():
    table = markdown_table(pl.DataFrame({"user": ["![x](y)|<b>\nz"]}))
    assert table.splitlines()[2] == r"| \!\[x\]\(y\)\|\<b\> z |"
