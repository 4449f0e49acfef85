"""Simulated sets of up to the size of the TTIM paper's largest: a cold run, one more night, and queries."""

import json
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from data_contracts.tables.adjacency import EDGES
from data_contracts.tables.topics import TOPIC_WORDS
from flows import api
from flows.simulation import FIRST_DAY
from tests.benchmarks.commands import influence

USERS, POSTS, INTERVALS = 2_859_809, 17_635_937, 11
SIZES = {
    "a hundredth": (USERS // 100, POSTS // 100, INTERVALS),
    "a tenth": (USERS // 10, POSTS // 10, INTERVALS),
    "a hundredth, 10 × the intervals": (USERS // 100, POSTS // 100, INTERVALS * 10),
    "the paper's size": (USERS, POSTS, INTERVALS),
    "three times the paper's posts": (USERS, 3 * POSTS, 3 * INTERVALS),
}
# In its own process: a child's peak memory starts at its parent's.
FILTER = """
import sys, polars as pl
pl.scan_parquet(sys.argv[1]).filter(pl.sql_expr(sys.argv[2])).sink_parquet(sys.argv[3])
"""


def findings(store, influencers):
    answers = api.open_store(store)
    found = sum(
        len(set(planted) & set(answers.top(theme, k=3)["user"])) for theme, planted in influencers.items()
    )
    hub = (
        answers.results.scan(EDGES)
        .group_by("influencer")
        .len()
        .select(pl.max("len"))
        .collect(engine="streaming")
    )
    return (
        f"{found} of {sum(map(len, influencers.values()))} planted influencers are in their topic's top 3; "
        f"{answers.results.read(TOPIC_WORDS).height} words; the largest hub has {hub.item()} edges"
    )


def measure(label, folder, users, posts, intervals):
    """One more day is simulated than is run, for the night."""
    file, store = folder / "posts.parquet", folder / "store"
    size = [
        f"--users={users}",
        f"--posts={posts // intervals * (intervals + 1)}",
        f"--intervals={intervals + 1}",
    ]
    truth = json.loads(subprocess.check_output([sys.executable, "-m", "flows", "simulate", file, *size]))
    last = FIRST_DAY + timedelta(intervals - 1)
    inputs = folder / "input"
    inputs.mkdir()

    def deliver(comparison, name):
        subprocess.run(
            [
                sys.executable,
                "-c",
                FILTER,
                file,
                f"created_at::date {comparison} '{last}'::date",
                inputs / name,
            ],
            check=True,
        )

    deliver("<=", "history.parquet")
    rows = [influence("run", label, "run", inputs, "--interval", "day", store=store)]
    for query in (["top"], ["top", "--topic", "coffee", "--at", last], ["predict", "an espresso grinder"]):
        rows.append(influence(" ".join(map(str, query[:2])), label, *query, store=store))
    rows.append(influence("evaluate", label, "evaluate", store=store))
    deliver(">", "night.parquet")
    rows.append(influence("one more night", label, "nightly", store=store))
    return [*rows, {"work": "quality", "input": label, "note": findings(store, truth["influencers"])}]


def run(quick):
    rows = []
    for label, size in list(SIZES.items())[: 1 if quick else None]:
        with TemporaryDirectory() as scratch:
            rows += measure(label, Path(scratch), *size)
    return rows
