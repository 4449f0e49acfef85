"""Reads the JSON files of store format 1, so that such a store answers without being written to."""

from typing import Any

from flows.store.forgotten import Forgotten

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
