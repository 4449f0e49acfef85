"""A long backfill's jobs run in further processes, which must change nothing but its speed."""

import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from data_contracts.errors import DivergedError
from flows import api
from flows.engine import processes, scheduling
from flows.engine.interpreter import start_module
from flows.engine.processes import Processes
from tests.stores import FIRST, LAST, SMALL, contents


def workers_of(process):
    return [child for child in process.children() if "flows.engine.processes" in child.cmdline()]


@pytest.fixture
def sent(monkeypatch):
    """Makes a short chain count as long. Holds the names of the steps whose jobs left this process."""
    steps, real = [], Processes.run
    monkeypatch.setattr(scheduling, "_MANY_FITS", 1)
    for module in (scheduling, processes):
        monkeypatch.setattr(module, "usable_cores", lambda: 2)
    monkeypatch.setattr(Processes, "run", lambda self, job: (steps.append(job.step.name), real(self, job))[1])
    return steps


def test_a_killed_process_is_replaced_and_no_byte_differs(posts, clean_chain, tmp_path, sent, monkeypatch):
    real, killed = Processes.run, []

    def run(self, job):
        if job.step.name == "topics" and not killed:
            killed.extend(workers_of(psutil.Process()))
            for worker in killed:
                worker.kill()
        return real(self, job)

    monkeypatch.setattr(Processes, "run", run)
    api.backfill(posts, since=FIRST, until=LAST, store=tmp_path, settings=SMALL)
    assert len(killed) == 2 and {"topics", "sictr"} <= set(sent) and "ttim" not in sent
    assert contents(tmp_path) == contents(clean_chain)
    assert not workers_of(psutil.Process())


def test_an_error_comes_back_as_itself(posts, tmp_path, sent, monkeypatch):
    real = Processes.run

    def fail(work):
        print("no answer")
        raise DivergedError(f"in process {psutil.Process().pid}")

    def run(self, job):
        is_due = job.step.name == "topics"
        return real(self, replace(job, step=replace(job.step, function=fail)) if is_due else job)

    monkeypatch.setattr(Processes, "run", run)
    with pytest.raises(DivergedError, match=f"in process (?!{psutil.Process().pid}\\b)"):
        api.backfill(posts, since=FIRST, until=LAST, store=tmp_path, settings=SMALL)
    assert api.status(store=tmp_path).table.filter(state="failed")["stage"].to_list() == ["topics"]


def test_they_end_with_a_killed_script_and_do_not_run_it_again(tmp_path):
    (script := tmp_path / "unguarded.py").write_text(
        "from flows.engine.processes import Processes\n"
        "kept = Processes()\n"
        "kept.count = 2\n"
        "kept.start()\n"
        "print('started', flush=True)\n"
        "input()\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, script], text=True, **pipes) as parent:
        assert parent.stdout.readline() == "started\n"
        assert len(psutil.Process(parent.pid).children()) == 2
        parent.kill()
        # The processes share this pipe, which closes when the last has ended.
        assert parent.communicate(timeout=60)[0] == ""


def test_a_module_in_the_current_folder_is_not_taken_for_ours(tmp_path, monkeypatch):
    (tmp_path / "flows.py").write_text("print('theirs')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    with start_module("flows", "--help", environment={}, stdout=subprocess.PIPE) as process:
        assert b"backfill" in process.stdout.read()
