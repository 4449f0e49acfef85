"""Small stores, and ways to compare them."""

from datetime import date

import polars as pl

from flows.simulation import Community
from flows.store.store import Store

FIRST, LAST = date(2024, 1, 1), date(2024, 1, 4)
SMALL = {"interval": "day", "topics": {"count": 4}, "run": {"retry_seconds": 0}}


def small_days(days=4):
    return list(Community(users=150, posts=300 * days, intervals=days, seed=1).days())


def write_days(folder, days):
    folder.mkdir(exist_ok=True)
    for posts in days:
        posts.write_parquet(folder / f"{posts['created_at'][0].date()}.parquet")
    return folder


def contents(store):
    """The digest of every published file, as found on disk to be intact."""
    results = Store(store).results()
    outputs = [
        (last, output) for by_last in results.state.outputs.values() for last, output in by_last.items()
    ]
    assert all(output.is_intact(results.root) for _, output in outputs)
    return {
        (output.step, last, name): digest
        for last, output in outputs
        for name, digest in output.digests.items()
    }


def on_disk(store):
    """Each output's tables, with the time at which they were written."""
    return {path: path.stat().st_mtime_ns for path in Store(store).outputs.glob("*/*/*.parquet")}


def steps_written(store, before):
    return {path.parents[1].name for path, _ in on_disk(store).items() - before.items()}


def all_text(store):
    """Every string in the store's files, in lower case."""
    for path in (path for path in store.rglob("*") if path.is_file()):
        if path.suffix == ".parquet":
            yield path, pl.read_parquet(path, glob=False).write_ndjson().lower()
        else:
            yield path, path.read_text().lower()
