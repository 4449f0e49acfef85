"""Reads the files of store format 1, so that such a store answers without being written to."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from data_contracts.tables.snapshot import RECORDS
from flows.store.files import read_parquet
from flows.store.forgotten import Forgotten
from flows.store.outputs import MANIFEST, Output

BATCHES = "batches"
Batches = dict[str, tuple[Output, dict[str, Any]]]
_VERSIONS = {"adjacency": 1, "tokens": 3, "topics": 3, "ttim": 11, "rankings": 3, "sictr": 5}
_VERSIONS |= {"ttim_evaluation": 2, "sictr_evaluation": 3}


def state(fields: dict[str, Any]) -> dict[str, Any]:
    files = {
        name: {key: batch["notes"].get(key) for key in ("summary", "refused")}
        for name, batch in fields["batches"].items()
    }
    snapshots = fields["outputs"].get("snapshot", {})
    counts = {start: output["notes"]["posts"] for start, output in snapshots.items()}
    first_day = max(fields["since"] or "", *fields["intervals"][:1], "") or None
    return fields | {
        "archive": {"files": files},
        "post_counts": counts,
        "first_day": first_day,
        "versions": _VERSIONS,
    }


def forgotten(unsalted: list[str]) -> Forgotten:
    listed = Forgotten()
    listed.digests = set(map(listed.salted, unsalted))
    return listed


def records(path: Path) -> pl.DataFrame:
    try:
        rows = read_parquet(path)
    except pl.exceptions.PolarsError:
        return RECORDS.empty()
    return RECORDS.conform(RECORDS.completed(rows).with_columns(pl.col("is_deletion").fill_null(False)))


def read_batches(outputs: Path, published_file: Path, pending_file: Path) -> Batches:
    """Each file's batch and input settings. An unfinished `run` may have dropped some that are published."""
    batches: Batches = {}
    for path in (published_file, pending_file):
        state = json.loads(path.read_bytes()) if path.exists() else {"batches": {}}
        for name, fields in state["batches"].items():
            if (earlier := batches.pop(name, None)) and earlier[0].key != fields["key"]:
                batches[f"{name} (earlier)"] = earlier
            batches[name] = Output(**fields), state["settings"]["input"]
    if not published_file.exists():  # then nothing says which are superseded
        listed = {batch.key for batch, _ in batches.values()}
        found = sorted(outputs.glob(f"{BATCHES}/[!.]*/{MANIFEST}"), key=lambda path: path.stat().st_mtime)
        others = [Output(**json.loads(path.read_bytes())) for path in found if path.parent.name not in listed]
        batches = {f"batch {batch.key}": (batch, {}) for batch in others} | batches
    return batches
