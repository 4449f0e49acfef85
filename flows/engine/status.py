"""Where a store stands: each stage in each interval, and what a reader should know."""

from collections import Counter
from datetime import date, datetime
from typing import Any, NamedTuple

import polars as pl

from data_contracts.errors import InputError
from data_contracts.state import State
from data_contracts.store import Store
from flows import STAGES
from flows.engine.catalogue import STEPS
from flows.engine.freshness import assess, changed_sources
from flows.engine.request import with_settings

_WORST_FIRST = ("failed", "missing", "stale", "fresh")
_STAGE_OF = {"snapshot": "snapshot"} | {step.name: step.stage for step in STEPS}
_SCHEMA = pl.Schema({"stage": pl.String, "interval": pl.Date, "state": pl.String, "reason": pl.String})


class Status(NamedTuple):
    """`table` has a row for each stage and interval: fresh, stale, failed (with a reason) or missing."""

    table: pl.DataFrame
    published_at: datetime | None
    remarks: list[str]


def warnings_of(state: State) -> list[str]:
    """What the input lacked, the days that a service could not supply, and what the latest fits noted."""
    latest = (outputs[max(outputs)] for outputs in state.outputs.values() if outputs)
    noted = [warning for output in latest for warning in output.notes.get("warnings", ())]
    gaps = [f"Gap in {gap.source}, {gap.first} to {gap.last}: {gap.reason}" for gap in state.gaps]
    return _input_warnings(state) + gaps + noted


def _input_warnings(state: State) -> list[str]:
    skipped: Counter[str] = Counter()
    for batch in state.batches.values():
        skipped.update(
            batch.notes["summary"]["skipped"] if "summary" in batch.notes else ["file without posts"]
        )
    reasons = ", ".join(f"{reason}: {count}" for reason, count in skipped.most_common())
    warnings = [f"Left out of the input ({reasons}). See `influence inspect`."] if skipped else []
    empty = sum(output.notes["posts"] == 0 for output in state.outputs.get("snapshot", {}).values())
    if empty > len(state.intervals) / 2:
        warnings.append(
            f"{empty} of {len(state.intervals)} intervals hold no post. "
            "Cut off stray dates with --from and --to, or choose a longer --interval."
        )
    return warnings


def read_status(store: Store, config: dict[str, Any] | None) -> Status:
    published, pending = store.published(), store.pending()
    if not (held := pending or published):
        raise InputError(f"{store.path} holds no results yet. Start with `influence run INPUT`.")
    state, failure = with_settings(held, config, {}), held.failure
    changed = changed_sources(store, state) if state.intervals else []
    state.batches = {name: batch for name, batch in state.batches.items() if name not in changed}
    if state.follows_file in changed:
        state.follows = None

    states: dict[tuple[str, date | None], list[str]] = {}
    for step, by_interval in assess(store, state).items():
        for start, freshness in by_interval.items():
            # An unfinished run has not reached everything that the last good one holds.
            was_published = published and start in published.intervals
            states.setdefault((_STAGE_OF[step], start), []).append(
                "stale" if freshness == "missing" and was_published else freshness
            )
    if failure:
        is_fit = any(step.name == failure.step and not step.is_independent for step in STEPS)
        block = next((block for block in state.blocks if is_fit and failure.interval in block), None)
        for failed in block or [failure.interval]:
            states[_STAGE_OF[failure.step], failed] = ["failed"]
    rows = [
        (stage, start, worst, failure.message if failure and worst == "failed" else None)
        for (stage, start), found in states.items()
        for worst in [min(found, key=_WORST_FIRST.index)]
    ]
    table = pl.DataFrame(rows, _SCHEMA, orient="row").sort("interval", pl.col("stage").cast(pl.Enum(STAGES)))

    remarks = warnings_of(held)
    if changed:
        remarks.append(f"{len(changed)} source file(s) are new or have changed, such as {changed[0]}.")
    if failure:
        remarks.append(
            f"The run of {failure.at:%Y-%m-%d %H:%M} UTC failed in {failure.step}: {failure.message}"
        )
    elif pending:
        remarks.append("A run is under way, or stopped before its end. Repeating it resumes there.")
    return Status(table, published.finished_at if published else None, remarks)
