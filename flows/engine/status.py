"""Where a store stands: each stage in each interval, and what a reader should know."""

from collections import Counter
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

import polars as pl

from data_contracts.errors import InputError
from data_contracts.intervals import next_interval
from data_contracts.results import Results
from data_contracts.state import State
from data_contracts.store import Store
from flows import STAGES
from flows.engine.catalogue import STEPS
from flows.engine.freshness import assess, due_intake
from flows.engine.request import with_settings
from flows.stages.snapshot.sources import missing_sources

_WORST_FIRST = ("failed", "missing", "stale", "fresh")
_STAGE_OF = {step.name: step.stage for step in STEPS}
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
    return [*_input_warnings(state), *gaps, *noted]


def missing_message(sources: list[str]) -> str:
    return (
        f"The source {sources[0]} is gone; the archive keeps its posts. Put it back, or say where new posts "
        "now arrive with `influence nightly INPUT`."
    )


def silence(state: State) -> str | None:
    """A sentence if a chain has had no post in the last whole interval."""
    interval, today = state.settings.interval, datetime.now(UTC).date()
    if state.joint_until == date.max or not state.last_day:
        return None
    if today < next_interval(next_interval(state.last_day, interval), interval):
        return None
    return f"The latest post is {(today - state.last_day).days:,} days old ({state.last_day})."


def _input_warnings(state: State) -> list[str]:
    skipped: Counter[str] = Counter()
    for file in state.archive.files.values():
        skipped.update(file.summary["skipped"] if file.summary else ["file without posts"])
    reasons = ", ".join(f"{reason}: {count}" for reason, count in skipped.most_common())
    warnings = [f"Left out of the input ({reasons}). See `influence inspect`."] if skipped else []
    if state.strays:
        first, last = min(state.strays), max(state.strays)
        warnings.append(
            f"Set aside {sum(state.strays.values()):,} post(s) with stray dates, far from all the others "
            f"({first if first == last else f'{first} to {last}'}). --from and --to can take them in."
        )
    return warnings


def read_status(store: Store, config: dict[str, Any] | None) -> Status:
    published, pending = store.published(), store.pending()
    if not (held := pending or published):
        raise InputError(f"{store.path} holds no results yet. Start with `influence run INPUT`.")
    state, failure = with_settings(held, config, {}), held.failure
    results = Results(store.outputs, state)
    missing, changed = missing_sources(state), due_intake(results) if state.intervals else []

    states: dict[tuple[str, date | None], list[str]] = {}
    if missing or changed:
        states[STAGES[0], None] = ["stale"]
    for step, by_interval in assess(results).items():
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
    if store.needs_upgrade():
        remarks.append("The store is of an earlier format. The next run upgrades it.")
    elif changed:
        remarks.append(f"{len(changed)} source(s) are new or have changed, such as {changed[0]}.")
    if missing:
        remarks.append(missing_message(missing))
    if quiet := silence(state):
        remarks.append(quiet)
    if failure:
        remarks.append(
            f"The run of {failure.at:%Y-%m-%d %H:%M} UTC failed in {failure.step}: {failure.message}"
        )
    elif pending:
        remarks.append("A run is under way, or stopped before its end. Repeating it resumes there.")
    return Status(table, published.finished_at if published else None, remarks)
