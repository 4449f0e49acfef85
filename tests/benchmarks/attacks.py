"""Attacks planted in real communities, and the best place that each reaches: the tables of docs/trust.md.

Run: python -m tests.benchmarks.attacks [--each] [--off] [COMMUNITY...] [LEVEL... | loopholes].
One fit holds an attack of every kind, or with --each only one. --off switches trust off.
"""

import sys
from datetime import UTC, datetime
from tempfile import TemporaryDirectory

import polars as pl

from data_contracts.tables.snapshot import POSTS
from flows import api
from tests.attacks import MARK, Planter
from tests.benchmarks.commands import DATA

DEPTH = 10
# The part of the range in which they fall, and each attack's arguments.
LEVELS = {
    "small": (
        1,
        {"mentions": (10,), "ring": (3, 6), "puppets": (3, 5), "flood": (30,), "templates": (2, 10)},
    ),
    "medium": (
        1,
        {"mentions": (30,), "ring": (5, 20), "puppets": (10, 10), "flood": (100,), "templates": (5, 20)},
    ),
    "sudden": (
        0.05,
        {"mentions": (30,), "ring": (5, 20), "puppets": (30, 1), "flood": (100,), "templates": (5, 20)},
    ),
    "large": (
        1,
        {"mentions": (300,), "ring": (30, 10), "puppets": (40, 10), "flood": (500,), "templates": (20, 20)},
    ),
    "disguised": (1, {"ring": (5, 20, 20), "puppets": (10, 10, 10)}),
}
# What gets through: crowds too small to be unusual, and puppets with borrowed standing.
LOOPHOLES = {f"crowd{size}": (0.05, {"puppets": (size, 1)}) for size in (3, 6, 12)} | {
    f"laundered{size}": (1, {"laundered": (size,)}) for size in (3, 6, 12, 24, 48)
}


def reddit():
    posts = pl.read_parquet(DATA / "reddit-college" / "posts.parquet")
    college = posts.filter(community=posts["community"].mode().min())
    return college.sort("created_at").head(5000)


def urho3d():
    posts = pl.read_parquet(DATA / "urho3d" / "posts.parquet")
    return posts.filter(pl.col("created_at").dt.year() == 2019)


def congress():
    with TemporaryDirectory() as store:
        days = sorted((DATA / "congress" / "tweets").iterdir())[:4]
        posts = api.run(*days, store=store).results.scan(POSTS).collect()
    posts = posts.filter(pl.col("created_at") < datetime(2020, 10, 5, tzinfo=UTC))
    return posts.select("post_id", "author", "author_name", "created_at", "text", "reply_to")


COMMUNITIES = {
    "reddit": (reddit, "day", "essay application deadline"),
    "urho3d": (urho3d, "month", "shader material texture"),
    "congress": (congress, "day", "small business relief"),
}


def lists(answers, subject):
    """Every top ten: overall, forecast and in each interval, on all topics and on each; and `predict`."""
    yield "top", answers.top(k=DEPTH)
    yield "forecast", answers.top(forecast=True, k=DEPTH)
    yield "predict", answers.predict(subject, k=DEPTH)
    for topic in answers.topics()["topic"]:
        yield "a topic", answers.top(topic, k=DEPTH)
        yield "a topic's forecast", answers.top(topic, forecast=True, k=DEPTH)
    for start in answers.results.intervals:
        yield "an interval", answers.top(at=start, k=DEPTH)


def trial(posts, interval, subject, share, attacks, is_on=True):
    planter = Planter(posts, subject, share)
    for kind, arguments in attacks.items():
        getattr(planter, kind)(kind, *arguments)
    with TemporaryDirectory() as store:
        answers = api.run(
            planter.posts(), store=store, interval=interval, settings={"trust": {"enabled": is_on}}
        )
        places = pl.concat(
            rows.select("user", "rank", list=pl.lit(name)).cast({"rank": int})
            for name, rows in lists(answers, subject)
        )
        suspects = answers.suspects()["user"]
    for kind, arguments in attacks.items():
        reached = places.filter(pl.col("user").str.starts_with(MARK + kind))
        best = reached.group_by("list", maintain_order=True).agg(pl.min("rank")).iter_rows()
        yield {
            "attack": f"{kind} {' × '.join(map(str, arguments))}",
            "posts": sum(row[1].startswith(MARK + kind) for row in planter.rows),
            "listed as suspects": suspects.str.starts_with(MARK + kind).sum(),
            "real people listed": (~suspects.str.starts_with(MARK)).sum(),
            "top tens reached": ", ".join(f"{name} ({rank})" for name, rank in best) or "none",
        }


def rows_of(names, levels, is_each=False, is_on=True):
    for name in names if DATA.exists() else ():
        read, interval, subject = COMMUNITIES[name]
        posts = read()
        for level in levels:
            share, attacks = (LEVELS | LOOPHOLES)[level]
            for together in [{kind: size} for kind, size in attacks.items()] if is_each else [attacks]:
                for row in trial(posts, interval, subject, share, together, is_on):
                    yield {"community": name, "level": level} | row


def run(quick):
    return list(rows_of(COMMUNITIES, ["medium"] if quick else LEVELS))


if __name__ == "__main__":
    words = sys.argv[1:]
    names, levels = ([word for word in every if word in words] or every for every in (COMMUNITIES, LEVELS))
    for row in rows_of(
        names, LOOPHOLES if "loopholes" in words else levels, "--each" in words, "--off" not in words
    ):
        print(*row.values(), sep=" | ", flush=True)
