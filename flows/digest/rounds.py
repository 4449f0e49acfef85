"""A digest covers a round: one interval, or seven days where intervals are days."""

from datetime import date
from typing import NamedTuple

from data_contracts.intervals import DAY, interval_start, next_interval
from flows.store.state import State

WEEK = 7 * DAY


class Round(NamedTuple):
    """Its first and last day, and those of its intervals that have posts."""

    first: date
    last: date
    starts: list[date]
    posts: int
    is_whole: bool


def unit_of(state: State) -> str:
    return "month" if state.settings.interval == "month" else "week"


def round_to(state: State, day: date) -> Round:
    """The one that ends with the interval which holds `day`."""
    interval = state.settings.interval
    last = next_interval(day, interval) - DAY
    first = last + DAY - WEEK if interval == "day" else interval_start(day, interval)
    starts = [start for start in state.intervals if first <= start <= last]
    has_gap = any(gap.first <= last and first <= gap.last and not gap.is_slight for gap in state.gaps)
    is_whole = first >= state.intervals[0] and not has_gap and set(starts).isdisjoint(state.partial)
    return Round(first, last, starts, sum(state.post_counts[start] for start in starts), is_whole)


def rounds_to(state: State, day: date, most: int) -> list[Round]:
    """That round and those before it, the latest first. Some may have no posts."""
    rounds = [round_to(state, day)]
    while len(rounds) < most and rounds[-1].first > state.intervals[0]:
        rounds.append(round_to(state, rounds[-1].first - DAY))
    return rounds


def latest_whole(state: State) -> date:
    """A half-seen interval would make everyone look quiet."""
    last, *earlier = state.intervals[::-1]
    return earlier[0] if earlier and last in state.partial else last


def last_closed(state: State, today: date) -> date:
    """The last day of the latest calendar week or month that has ended."""
    return interval_start(today, "month" if unit_of(state) == "month" else "week") - DAY
