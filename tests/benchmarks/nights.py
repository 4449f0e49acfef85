"""What a chain costs in time and space, and whether a night costs more as it grows."""

import shutil
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from data_contracts.intervals import DAY
from flows.simulation import FIRST_DAY, Community
from tests.benchmarks.commands import REAL_SETS, influence, megabytes, timed

REPEATS = 3
# In one process, since starting 200 would take most of the time.
NIGHTS = """
import sys, datetime
from flows import api
for day in range(int(sys.argv[2]), int(sys.argv[3]) + 1):
    api.nightly(store=sys.argv[1], as_of=datetime.date.fromordinal(day))
"""


def backfill(label, posts, first, days, store):
    span = ("--from", first, "--to", first + (days - 1) * DAY, "--interval", "day")
    row = influence(f"backfill of {days} days", label, "backfill", posts, *span, store=store)
    return row | {"store_mb": megabytes(store)}


def night(label, first, number, store):
    """The median of some tries, each from the store as it was. The last is kept."""
    tries, before = [], shutil.copytree(store, store.with_name("before"))
    for _ in range(REPEATS):
        shutil.rmtree(store)
        shutil.copytree(before, store)
        tries.append(
            influence(f"night {number}", label, "nightly", "--as-of", first + number * DAY, store=store)
        )
    shutil.rmtree(before)
    return sorted(tries, key=lambda row: row["seconds"])[REPEATS // 2] | {"store_mb": megabytes(store)}


def congress(folder, days):
    first, files, store = date(2020, 10, 1), sorted(REAL_SETS["congress"].iterdir()), folder / "store"
    (posts := folder / "posts").mkdir(parents=True)
    for file in files[:days]:
        shutil.copyfile(file, posts / file.name)
    rows = [backfill("congress", posts, first, days, store)]
    shutil.copyfile(files[days], posts / files[days].name)
    return [*rows, night("congress", first, days + 1, store)]


def small_nights(folder, nights):
    label, store, rows = "40 posts a day", folder / "store", []
    (posts := folder / "posts").mkdir(parents=True)
    days, done = list(Community(users=300, posts=40 * nights, intervals=nights).days()), 1

    def deliver(count):
        pl.concat(days[:count]).write_parquet(posts / "export.parquet")

    deliver(1)
    backfill(label, posts, FIRST_DAY, 1, store)
    for number in (20, nights):
        deliver(number - 1)
        timed(
            "nights",
            label,
            "-c",
            NIGHTS,
            store,
            FIRST_DAY.toordinal() + done + 1,
            FIRST_DAY.toordinal() + number - 1,
        )
        deliver(number)
        rows.append(night(label, FIRST_DAY, done := number, store))
    return rows


def run(quick):
    with TemporaryDirectory() as scratch:
        rows = (
            congress(Path(scratch, "congress"), 9 if quick else 44) if REAL_SETS["congress"].exists() else []
        )
        return rows + small_nights(Path(scratch, "small"), 30 if quick else 200)
