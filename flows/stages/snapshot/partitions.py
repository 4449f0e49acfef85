"""Cuts the batches into one deduplicated partition of posts for each interval."""

from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import NamedTuple

import polars as pl

from data_contracts.errors import InputError
from data_contracts.intervals import DAY, intervals_between, next_interval
from data_contracts.outputs import Draft, digest_of
from data_contracts.results import Results
from data_contracts.state import State
from data_contracts.tables.snapshot import PEOPLE, POSTS
from flows import progress
from flows.stages.snapshot.batches import part_paths, part_spans, scan_parts

STEP = "snapshot"
VERSION = 1
MAX_INTERVALS = 4000
# An interval is partial when more than this part of it lies outside the span of the posts.
_UNCOVERED = 0.1


class _Part(NamedTuple):
    first: datetime
    last: datetime
    path: Path
    digest: str


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def _parts(root: Path, state: State) -> list[_Part]:
    return [
        _Part(first, last, path, batch.digests[path.name])
        for batch in state.batches.values()
        for (first, last), path in zip(part_spans(batch), part_paths(root, batch), strict=True)
    ]


def _days(state: State, start: date) -> tuple[date, date]:
    """The interval's first and last day within the range asked for."""
    last = next_interval(start, state.settings.interval) - DAY
    return max(start, state.since or start), min(last, state.until or last)


def _overlapping(parts: list[_Part], first: date, last: date) -> list[_Part]:
    return [part for part in parts if part.first.date() <= last and part.last.date() >= first]


def _scan(parts: list[_Part], first: date, last: date) -> pl.LazyFrame:
    records = scan_parts([part.path for part in _overlapping(parts, first, last)])
    return records.filter(pl.col("created_at").is_between(_midnight(first), _midnight(last + DAY), "left"))


def lay_out(root: Path, state: State) -> None:
    """Decide the state's intervals: from its first post in the range asked for, to its last."""
    parts, interval = _parts(root, state), state.settings.interval
    if not parts:
        raise InputError("The input holds no posts.")
    earliest, latest = min(part.first for part in parts), max(part.last for part in parts)
    since, until = state.since or earliest.date(), state.until or latest.date()
    day = pl.col("created_at").dt.date()
    first, last = _scan(parts, since, until).select(first=day.min(), last=day.max()).collect().row(0)
    if first is None:
        raise InputError(
            f"No posts lie between {state.since or 'the start'} and {state.until or 'the end'}. "
            f"The input runs from {earliest.date()} to {latest.date()}."
        )
    state.intervals, state.last_day = intervals_between(first, last, interval), last
    if len(state.intervals) > MAX_INTERVALS:
        raise InputError(
            f"The posts run from {first} to {last}: {len(state.intervals)} intervals, and the limit is "
            f"{MAX_INTERVALS}. Narrow the range with --from and --to, or choose a longer --interval."
        )
    covered = max(earliest, _midnight(since)), min(latest, _midnight(until + DAY))
    gaps = {start for gap in state.gaps for start in intervals_between(gap.first, gap.last, interval)}

    def is_partial(start: date) -> bool:
        begins, ends = _midnight(start), _midnight(next_interval(start, interval))
        return start in gaps or max(covered[0] - begins, ends - covered[1]) > _UNCOVERED * (ends - begins)

    state.partial = [start for start in state.intervals if is_partial(start)]


def partition_keys(root: Path, state: State) -> dict[date, str]:
    """Each key covers the one before, since a post may answer any earlier one."""
    parts = _parts(root, state)
    before = _overlapping(parts, date.min, _days(state, state.intervals[0])[0] - DAY)
    key, keys = digest_of([VERSION, state.settings.interval, [part.digest for part in before]]), {}
    for start in state.intervals:
        days = _days(state, start)
        key = keys[start] = digest_of([key, days, [part.digest for part in _overlapping(parts, *days)]])
    return keys


def stale_partitions(root: Path, state: State, keys: dict[date, str]) -> list[date]:
    outputs = state.outputs.get(STEP, {})
    return [
        start
        for start, key in keys.items()
        if state.snapshot_keys.get(start) != key or not outputs[start].is_intact(root)
    ]


def write_partitions(root: Path, state: State, *, force: bool) -> int:
    """Rebuild from the first stale partition on. Returns how many were rebuilt."""
    keys = partition_keys(root, state)
    stale = state.intervals if force else stale_partitions(root, state, keys)
    kept = [start for start in state.intervals if not stale or start < stale[0]]
    state.outputs = {STEP: {start: state.outputs[STEP][start] for start in kept}}
    state.snapshot_keys = {start: keys[start] for start in kept}
    if not stale:
        return 0
    from flows.stages.snapshot.identities import Directory
    from flows.stages.snapshot.post_index import PostIndex

    results, parts, interval = Results(root, state), _parts(root, state), state.settings.interval
    since, until = _days(state, state.intervals[0])[0], _days(state, state.intervals[-1])[1]
    index = PostIndex(_scan(parts, date.min, until), _scan(parts, max(since, stale[0]), until), interval)
    directory = Directory(results.scan(PEOPLE, kept))
    for start in state.intervals[len(kept) :]:
        progress.detail(f"snapshot {start}")
        first, last = _days(state, start)
        records = _scan(parts, first, last).collect()
        posts = index.deduplicate(records.filter(~pl.col("is_embedded")))
        embedded = records.filter("is_embedded").sort("created_at", "post_id")
        seen = pl.concat([embedded, posts])
        posts, people = directory.resolve(index.link(posts, since, last), seen)
        with Draft(root, STEP) as draft:
            draft.write(POSTS, posts.drop("is_embedded"), start)
            draft.write(PEOPLE, people, start)
            draft.notes["posts"] = posts.height
            results.add(start, draft.commit())
        state.snapshot_keys[start] = keys[start]
    return len(state.intervals) - len(kept)
