"""What a reader of a run's results should be told."""

from collections import Counter
from datetime import UTC, date, datetime
from statistics import median_high
from typing import get_args

from data_contracts.intervals import Interval, interval_start, next_interval
from flows.sources import shortfalls
from flows.store.state import State

# An interval with fewer posts is nearly empty, and fewer intervals do not show what is usual.
_FEW_POSTS, _FEWEST_INTERVALS = 20, 8


def warnings_of(state: State) -> list[str]:
    """What the input lacked, the days that a service could not supply, and what the latest fits noted."""
    latest = (outputs[max(outputs)] for outputs in state.outputs.values() if outputs)
    noted = [warning for output in latest for warning in output.notes.get("warnings", ())]
    gaps = [f"Gap in {gap.source}, {gap.first} to {gap.last}: {gap.reason}" for gap in state.gaps]
    return [*_input_warnings(state), *gaps, *noted, *filter(None, [interval_advice(state)])]


def interval_advice(state: State) -> str | None:
    """A sentence if most intervals are nearly empty, and a longer one would hold more."""
    lengths = get_args(Interval)
    longer = lengths[lengths.index(state.settings.interval) + 1 :]
    if not longer or len(state.intervals) < _FEWEST_INTERVALS:
        return None
    if (usual := _usual_posts(state, state.settings.interval)) >= _FEW_POSTS:
        return None
    better = next((length for length in longer if _usual_posts(state, length) >= _FEW_POSTS), longer[-1])
    return (
        f"A typical {state.settings.interval} has {usual} post(s), too few to rank people by topic. "
        f"With --interval {better} it would be {_usual_posts(state, better):,}."
    )


def _usual_posts(state: State, length: Interval) -> int:
    """The median, over intervals with and without posts."""
    posts, start = Counter[date](), state.intervals[0]
    while start <= state.intervals[-1]:
        posts[interval_start(start, length)] += state.post_counts.get(start, 0)
        start = next_interval(start, state.settings.interval)
    return median_high(posts.values())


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
