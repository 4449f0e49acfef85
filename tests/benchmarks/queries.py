"""How long a user waits for an answer: as a command, start-up included, and as a call on an open store.

Each figure is the median of several tries, so files are in the system's cache. Nothing is compiled.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from flows import api
from flows.simulation import simulate
from tests.browser import chromium

REDDIT = Path(__file__).parents[3] / "shared" / "data" / "reddit-college" / "posts.parquet"
TRIES = 5


def _median_seconds(work):
    times = []
    for _ in range(TRIES):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def _command(*arguments):
    subprocess.run([sys.executable, "-m", "flows", *arguments], check=True, capture_output=True)


def _open_report(browser, path):
    with browser.new_context() as context:
        page = context.new_page()
        started = time.perf_counter()
        page.goto(path.as_uri(), wait_until="commit")
        page.wait_for_selector("main[aria-busy=false]")
        seconds = time.perf_counter() - started
        return seconds, page.evaluate(
            "performance.getEntriesByName('first-contentful-paint')[0].startTime"
        ) / 1000


def measure(store, label):
    """The rows for any finished store, which is only read."""
    answers, rows = api.open_store(store), []

    def add(work, method, seconds, note=""):
        rows.append({"work": work, "input": label, "method": method, "seconds": seconds, "note": note})

    user, text = answers.top()["user"][0], " ".join(answers.topics()["words"][0][:4])
    day = str(answers.results.intervals[-1])
    questions = {
        "top": (["top"], answers.top),
        "top --topic --at": (["top", "--topic", "0", "--at", day], partial(answers.top, 0, day)),
        "top --forecast": (["top", "--forecast"], partial(answers.top, forecast=True)),
        "top -k 1000": (["top", "-k", "1000"], partial(answers.top, k=1000)),
        "topics": (["topics"], answers.topics),
        "explain": (["explain", user], partial(answers.explain, user)),
        "predict": (["predict", text], partial(answers.predict, text)),
        "status": (["status"], partial(api.status, store=store)),
    }
    add("--help", "command", _median_seconds(partial(_command, "--help")))
    for work, (arguments, call) in questions.items():
        add(work, "command", _median_seconds(partial(_command, *arguments, "--store", str(store))))
        add(work, "call", _median_seconds(call))

    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        path = Path(folder, "report.html")
        seconds = _median_seconds(partial(answers.report, path))
        add("write the report", "call", seconds, f"{path.stat().st_size / 1e6:.1f} MB")
        if browser:
            seconds, painted = map(
                statistics.median, zip(*(_open_report(browser, path) for _ in range(TRIES)), strict=True)
            )
            add("open the report", "Chromium", seconds, f"with its charts; first paint at {painted:.2f} s")
        else:
            add("open the report", "Chromium", None, "skipped: Chromium is not on the PATH")
    return rows


def run(quick: bool) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        store, posts = Path(folder, "store"), Path(folder, "posts.parquet")
        if not quick and REDDIT.exists():
            api.run(REDDIT, store=store)
            return measure(store, "Reddit")
        simulate(posts, users=2000, posts=20_000, intervals=10)
        api.run(posts, store=store, interval="day")
        return measure(store, "20,000 simulated posts")
