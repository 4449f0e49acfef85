"""Times a command in a process of its own, start-up included."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile

DATA = Path(__file__).parents[3] / "shared" / "data"
REAL_SETS = {
    "beer": DATA / "beer",
    "congress": DATA / "congress" / "tweets",
    "reddit": DATA / "reddit-college" / "posts.parquet",
}


def timed(work, label, *arguments, method="command", env=None):
    """A result row for `python ARGUMENTS`. Its note lists the stages that were computed."""
    with TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=subprocess.DEVNULL,
            stderr=log,
            env=os.environ | (env or {}),
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        lines = log.read().splitlines()
    if process.returncode:
        raise RuntimeError("\n".join(lines))
    stages = [f"{line.split(':')[0]} {line.split('(')[-1][:-3]}" for line in lines if " computed (" in line]
    peak_mb = usage.ru_maxrss // (1 << 20 if sys.platform == "darwin" else 1 << 10)
    row = {"work": work, "input": label, "method": method, "seconds": seconds, "peak_mb": peak_mb}
    row["cpu_seconds"] = usage.ru_utime + usage.ru_stime
    return row | {"note": ", ".join(stages)}


def influence(work, label, *arguments, store, **options):
    return timed(work, label, "-m", "flows", *arguments, "--store", store, **options)


def megabytes(store):
    return sum(path.stat().st_size for path in store.rglob("*") if path.is_file()) / 1e6


def uncompiled(folder):
    """The environment of a first run after installation: Numba and JAX find nothing compiled."""
    return {"NUMBA_CACHE_DIR": str(folder / "numba"), "JAX_COMPILATION_CACHE_DIR": str(folder / "jax")}
