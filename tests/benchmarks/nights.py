"""Whether a night costs more as the store grows: nights 10 and 45 of the Congress set."""

import shutil
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from data_contracts.intervals import DAY
from flows.store.store import Store
from tests.benchmarks.commands import REAL_SETS, influence

FIRST = date(2020, 10, 1)
REPEATS = 3


def run(quick):
    if not REAL_SETS["congress"].exists():
        return [{"work": "nightly", "note": "skipped: the Congress set is absent"}]
    files, rows = sorted(REAL_SETS["congress"].iterdir()), []
    with TemporaryDirectory() as scratch:
        posts, store = Path(scratch, "posts"), Path(scratch, "store")
        posts.mkdir()
        for night in (10,) if quick else (10, 45):
            for file in files[: night - 1]:
                if not (posts / file.name).exists():
                    shutil.copyfile(file, posts / file.name)
            days = ("--from", FIRST, "--to", FIRST + (night - 2) * DAY, "--interval", "day")
            rows.append(
                influence(f"backfill to night {night - 1}", "congress", "backfill", posts, *days, store=store)
            )
            shutil.copyfile(files[night - 1], posts / files[night - 1].name)
            tries = []
            for _ in range(REPEATS):
                with_night = shutil.copytree(store, Path(scratch, "copy"))
                tries.append(
                    influence(
                        f"night {night}",
                        "congress",
                        "nightly",
                        "--as-of",
                        FIRST + night * DAY,
                        store=with_night,
                    )
                )
                count = list(Store(with_night).results().state.post_counts.values())[-1]
                shutil.rmtree(with_night)
            rows.append(
                pl.DataFrame(tries).sort("seconds").row(REPEATS // 2, named=True)
                | {"input": f"{count} posts"}
            )
    return rows
