import os
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from data_contracts.errors import DivergedError, TransientError
from flows import api
from flows.stages.topics import split
from flows.store.store import Store
from tests.stores import FIRST, LAST, SMALL, contents, on_disk, steps_written

# Dies at the first file of a given kind that reaches the disk, before anything makes it visible.
KILLED_BACKFILL = """
import os, signal, sys
from pathlib import Path
from flows import api
from tests.stores import FIRST, LAST, SMALL
from flows.engine import scheduling

scheduling._MOST_POSTS = 0  # one step at a time, so that each point is still ahead
posts, store, pattern = sys.argv[1:]
def die_on_sight(_, fsync=os.fsync):
    if any(Path(store).glob(pattern)):
        os.kill(os.getpid(), signal.SIGKILL)
os.fsync = die_on_sight
api.backfill(posts, since=FIRST, until=LAST, store=store, settings=SMALL)
"""
KILL_POINTS = [
    ".draft-format.json",
    "outputs/read/.draft-*/*.parquet",
    "outputs/merge/.draft-*/*.parquet",
    "archive/*.parquet",
    ".draft-pending.json",
    "outputs/snapshot/.draft-*/people.2024-01-03.parquet",
    "outputs/adjacency/.draft-*/.draft-manifest.json",
    "outputs/tokens/.draft-*/words.2024-01-04.parquet",
    "outputs/topics/.draft-*/activity.2024-01-02.parquet",
    "outputs/ttim/.draft-*/scores.2024-01-03.parquet",
    "outputs/sictr/.draft-*/.draft-manifest.json",
    "outputs/ttim_evaluation/.draft-*/*.parquet",
    ".draft-published.json",
]


def backfill(posts, store, **settings):
    return api.backfill(posts, since=FIRST, until=LAST, store=store, settings=SMALL | settings)


def test_kills_all_along_the_way_end_in_the_clean_result(posts, clean_chain, tmp_path):
    for pattern in KILL_POINTS:
        command = [sys.executable, "-c", KILLED_BACKFILL, posts, tmp_path, pattern]
        assert subprocess.run(command, cwd=Path(__file__).parents[3]).returncode == -signal.SIGKILL, pattern
        assert Store(tmp_path).published() is None
    backfill(posts, tmp_path)
    assert contents(tmp_path) == contents(clean_chain)
    assert list(tmp_path.rglob(".draft-*")) == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("files_that_fit", [3, 40, 130])
def test_a_full_disk_ends_in_the_clean_result(posts, clean_chain, tmp_path, monkeypatch, files_that_fit):
    written, real_open = count(), Path.open

    def open_until_full(path, mode="r", *args, **options):
        is_full = "w" in mode and path.is_relative_to(tmp_path) and next(written) >= files_that_fit
        return real_open(Path("/dev/full") if is_full else path, mode, *args, **options)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
        patch.setattr(Path, "open", open_until_full)
        backfill(posts, tmp_path)
    backfill(posts, tmp_path)
    assert contents(tmp_path) == contents(clean_chain)


def fail_topics(monkeypatch, error, times):
    calls, real = [], split.run

    def run(work):
        calls.append(work.intervals)
        if len(calls) <= times:
            raise error
        real(work)

    monkeypatch.setattr(split, "run", run)
    return calls


@pytest.mark.parametrize("error", [TransientError("busy"), OSError(os.strerror(5))])
def test_a_stage_that_fails_twice_is_retried(posts, clean_chain, tmp_path, monkeypatch, error):
    calls = fail_topics(monkeypatch, error, times=2)
    backfill(posts, tmp_path)
    assert calls.count((FIRST,)) == 3
    assert contents(tmp_path) == contents(clean_chain)


def test_a_lasting_failure_is_shown_and_resumed_while_queries_go_on(run_copy, monkeypatch):
    top = api.open_store(run_copy).top()
    calls = fail_topics(monkeypatch, DivergedError("not finite"), times=1)
    with pytest.raises(DivergedError):
        api.run(store=run_copy, topics=3)
    assert len(calls) == 1
    assert api.open_store(run_copy).top().equals(top)
    found = set(api.status(store=run_copy).table.drop("interval").iter_rows())
    assert {
        ("adjacency", "fresh", None),
        ("topics", "failed", "not finite"),
        ("ttim", "stale", None),
    } <= found

    before = on_disk(run_copy)
    assert api.run(store=run_copy).topics().height == 3
    assert steps_written(run_copy, before).isdisjoint({"read", "snapshot", "adjacency", "tokens"})
    assert set(api.status(store=run_copy).table["state"]) == {"fresh"}
