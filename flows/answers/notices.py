"""What a reader of a run's results should be told."""

from collections import Counter
from datetime import UTC, date, datetime

from data_contracts.intervals import next_interval
from flows.sources import shortfalls
from flows.store.state import State


def warnings_of(state: State) -> list[str]:
    """What the input lacked, the days that a service could not supply, and what the latest fits noted."""
    latest = (outputs[max(outputs)] for outputs in state.outputs.values() if outputs)
    noted = [warning for output in latest for warning in output.notes.get("warnings", ())]
    gaps = [f"Gap in {gap.source}, {gap.first} to {gap.last}: {gap.reason}" for gap in state.gaps]
    return [*_input_warnings(state), *gaps, *noted]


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
        skipped.update(file.summary["skipped"] if file.summary else ())
        skipped.update(["file without posts"] if file.refused else ())
    reasons = ", ".join(f"{reason}: {count}" for reason, count in skipped.most_common())
    warnings = [f"Left out of the input ({reasons}). See `influence inspect`."] if skipped else []
    warnings += shortfalls.of_readings(file.summary for file in state.archive.files.values() if file.summary)
    if state.strays:
        first, last = min(state.strays), max(state.strays)
        warnings.append(
            f"Set aside {sum(state.strays.values()):,} post(s) with stray dates, far from all the others "
            f"({first if first == last else f'{first} to {last}'}). --from and --to can take them in."
        )
    return warnings
