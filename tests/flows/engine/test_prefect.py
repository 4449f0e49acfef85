"""The flows on real servers and clusters, all on loopback."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import polars as pl
import pytest

from data_contracts.store import Store
from flows import STAGES, api
from flows.orchestration.artifacts import markdown_table
from tests.stores import FIRST, LAST, SMALL, contents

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
def running(command, env):
    process = subprocess.Popen(command, env=env, start_new_session=True)
    try:
        yield process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="module")
def server():
    """The environment of a client. Without PostgreSQL, the server uses SQLite."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = os.environ | {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}
    own = {"PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "1", "PREFECT_SERVER_UI_ENABLED": "false"}
    own |= {"PREFECT_SERVER_DATABASE_CONNECTION_URL": POSTGRES} if POSTGRES else {}
    with running([BIN / "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)], env | own):
        wait_for(lambda: httpx.get(f"{env['PREFECT_API_URL']}/health").is_success)
        yield env


def listed(server, kind, **filters):
    return httpx.post(f"{server['PREFECT_API_URL']}/{kind}/filter", json=filters, timeout=30).json()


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
    wait_for(lambda: {task["name"] for task in listed(server, "task_runs", **of_night)} == set(STAGES))
    artifacts = {found["key"]: found["data"] for found in listed(server, "artifacts", **of_night)}
    assert api.open_store(tmp_path).top(0, at=LAST)["user"][0] in artifacts["top-influencers"]
    assert "TTIM" in artifacts["evaluation"]
    parameters = [
        set(found["parameter_openapi_schema"]["required"]) for found in listed(server, "deployments")
    ]
    assert {"store", "since", "until"} in parameters


@pytest.mark.parametrize("kills_a_worker", [False, True])
def test_a_dask_cluster_gives_the_local_results(server, posts, clean_chain, tmp_path, kills_a_worker):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        killed = []

        def kill_a_busy_worker():
            busy = wait_for(lambda: [w for w in list(cluster.scheduler.workers.values()) if w.processing])
            os.kill(cluster.workers[busy[0].name].pid, signal.SIGKILL)
            killed.append(busy[0].address)

        killer = threading.Thread(target=kill_a_busy_worker, daemon=True)
        if kills_a_worker:
            killer.start()
        command = backfill_command(posts, tmp_path, f"dask = '{cluster.scheduler_address}'")
        subprocess.run(command, env=server, check=True, timeout=300)
        assert len(killed) == kills_a_worker
        assert cluster.scheduler.n_tasks >= 8  # adjacency and tokens, for four days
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
        "import flows.orchestration, prefect.settings as s;"
        "print(s.get_current_settings().server.analytics_enabled)"
    )
    env = os.environ | {"PREFECT_SERVER_ANALYTICS_ENABLED": "true"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).strip() == "False"


def test_names_stay_text_in_artifacts():
    table = markdown_table(pl.DataFrame({"user": ["![x](y)|<b>\nz"]}))
    assert table.splitlines()[2] == r"| \!\[x\]\(y\)\|\<b\> z |"
