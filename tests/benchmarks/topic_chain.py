"""Real chains: how soon a planted subject has a topic, and what else is born, renamed or retired."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from data_contracts.tables.snapshot import POSTS
from data_contracts.tables.topics import EMERGING, TOPICS
from flows.simulation.language import THEMES
from flows.stages import tokens, topics
from flows.text.calendar import calendar_words
from tests.benchmarks.topic_quality import SETS, build, prepare

CHAINS = {"congress": "day", "r-package-devel": "month", "reddit": "day"}
NIGHTS, PLANTED_NIGHT, PLANTED_SHARE = 40, 20, 0.03
SUBJECT = THEMES["sailing"].split()


def with_subject(results, path):
    """From the planted night on, some people also post on it: six of its words, and their own first four."""
    rng, starts = np.random.default_rng(0), results.intervals[:NIGHTS]
    posts = results.scan(POSTS, starts).collect()
    later = posts.filter(pl.col("interval") >= starts[PLANTED_NIGHT - 1])
    size = pl.max_horizontal(PLANTED_SHARE * pl.len(), 8)
    chosen = later.filter((pl.int_range(pl.len()).shuffle(0) < size).over("interval"))
    said = pl.Series([" ".join(rng.choice(SUBJECT, 6)) for _ in range(chosen.height)])
    own = pl.col("text").str.extract_all("[a-z]{4,}").list.head(4).list.join(" ")
    planted = chosen.select(
        "author", "created_at", post_id="planted " + pl.col("post_id"), text=own + " " + said
    )
    pl.concat([posts.select(pl.exclude("^.*interval$")), planted], how="diagonal").write_parquet(path)
    return path


def measure(name, scratch):
    source = with_subject(prepare(SETS[name][0], CHAINS[name], scratch / "real"), scratch / "planted.parquet")
    results = prepare(source, CHAINS[name], scratch / "planted")
    results.state.joint_until = None
    seconds = build(results, tokens.STEP, 0) + build(results, topics.STEP, 0)
    found, emerged = results.read(TOPICS), results.scan(EMERGING).collect()["words"]
    own = found.filter(
        pl.col("words").list.head(5).list.eval(pl.element().is_in(SUBJECT)).list.all(), is_blank=False
    )
    born = own["born"].min()
    return {
        "input": name,
        "subject born on night": born and results.intervals.index(born) + 1,
        "born": found["born"].count(),
        "renamed": (found["former_names"].list.len() > 0).sum(),
        "retired": found["retired"].count(),
        "emerging": len(emerged),
        "with a date": emerged.list.eval(pl.element().is_in(list(calendar_words("en")))).list.any().sum(),
        "seconds a night": seconds / NIGHTS,
        "later topics": " / ".join(found.drop_nulls("born")["name"]),
    }


def run(quick):
    rows = []
    for name in list(CHAINS)[: 1 if quick else None]:
        if SETS[name][0].exists():
            with TemporaryDirectory() as scratch:
                rows.append(measure(name, Path(scratch)))
    return rows
