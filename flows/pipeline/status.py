"""Where a store stands, told without running anything: which outputs are still what a run would make."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import Any, NamedTuple

import polars as pl

from data_contracts.errors import InputError
from flows import STAGES
from flows.answers.notices import silence, warnings_of
from flows.engine.jobs import Job, Planner
from flows.engine.step import Step, Unit
from flows.pipeline.request import with_settings
from flows.sources.crawlers.usage import recent_nights
from flows.sources.objects import listing_once
from flows.stages.catalogue import INTAKE, STEPS
from flows.stages.snapshot.sources import missing_sources
from flows.store.outputs import Output
from flows.store.results import Results
from flows.store.store import Store

_WORST_FIRST = ("failed", "missing", "stale", "fresh")
_STAGE_OF = {step.name: step.stage for step in STEPS}
_SCHEMA = pl.Schema({"stage": pl.String, "interval": pl.Date, "state": pl.String, "reason": pl.String})


def due_intake(results: Results) -> list[str]:
    """What a run would first fetch, read or change in the archive."""
    return [unit.name for step in INTAKE for unit in step.units(results)]


def assess(results: Results) -> Iterator[tuple[Step, Unit, tuple[Job, Output] | None]]:
    """Each unit, with its job and output if fresh. An output is stale as soon as any of its inputs is."""
    state = results.state
    fresh = Results(results.root, state.model_copy(update={"outputs": {}}))
    for step in STEPS:
        planner = Planner(step, fresh)
        for unit in step.units(fresh):
            held, job = state.outputs.get(step.name, {}).get(unit.intervals[-1]), planner.plan(unit)
            if held and job and held.key == job.key and held.is_intact(results.root):
                step.record(fresh, unit, held)
                yield step, unit, (job, held)
            else:
                yield step, unit, None


class Status(NamedTuple):
    """`table` has a row for each stage and interval: fresh, stale, failed (with a reason) or missing."""

    table: pl.DataFrame
    published_at: datetime | None
    remarks: list[str]


def missing_message(sources: list[str]) -> str:
    return (
        f"The source {sources[0]} is gone; the archive keeps its posts. Put it back, or say where new posts "
        "now arrive with `influence nightly INPUT`."
    )


@listing_once()
def read_status(store: Store, config: dict[str, Any] | None) -> Status:
    published, pending = store.published(), store.pending()
    if not (held := pending or published):
        raise InputError(f"{store.location} holds no results yet. Start with `influence run INPUT`.")
    state, failure = with_settings(held, config, {}), held.failure
    results = Results(store.outputs, state)
    missing, changed = missing_sources(state), due_intake(results) if state.intervals else []

    states: dict[tuple[str, date | None], list[str]] = {}
    if missing or changed:
        states[STAGES[0], None] = ["stale"]
    for step, unit, fresh in assess(results):
        is_held = unit.intervals[-1] in state.outputs.get(step.name, {})
        for start in unit.intervals:
            # An unfinished run has not reached everything that the last good one holds.
            was_made = is_held or (published and start in published.intervals)
            states.setdefault((step.stage, start), []).append(
                "fresh" if fresh else "stale" if was_made else "missing"
            )
    if failure:
        is_fit = any(step.name == failure.step for step in STEPS)
        block = next((block for block in state.blocks if is_fit and failure.interval in block), None)
        for failed in block or [failure.interval]:
            states[_STAGE_OF[failure.step], failed] = ["failed"]
    rows = [
        (stage, start, worst, failure.message if failure and worst == "failed" else None)
        for (stage, start), found in states.items()
        for worst in [min(found, key=_WORST_FIRST.index)]
    ]
    table = pl.DataFrame(rows, _SCHEMA, orient="row").sort("interval", pl.col("stage").cast(pl.Enum(STAGES)))

    remarks = warnings_of(held) + recent_nights(store.inbox)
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
