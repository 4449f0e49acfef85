"""Reads the JSON files of store format 1, so that such a store answers without being written to."""

from typing import Any

from data_contracts.forgotten import Forgotten


def state(fields: dict[str, Any]) -> dict[str, Any]:
    files = {
        name: {key: batch["notes"].get(key) for key in ("summary", "refused")}
        for name, batch in fields["batches"].items()
    }
    snapshots = fields["outputs"].get("snapshot", {})
    counts = {start: output["notes"]["posts"] for start, output in snapshots.items()}
    first_day = max(fields["since"] or "", *fields["intervals"][:1], "") or None
    return fields | {"archive": {"files": files}, "post_counts": counts, "first_day": first_day}


def forgotten(unsalted: list[str]) -> Forgotten:
    listed = Forgotten()
    listed.digests = set(map(listed.salted, unsalted))
    return listed
