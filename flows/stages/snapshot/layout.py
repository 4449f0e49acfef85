"""Decides a state's intervals: those that have posts, within the range asked for and without stray dates."""

from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from itertools import accumulate, pairwise

from data_contracts.errors import InputError
from data_contracts.intervals import DAY, interval_start, next_interval
from flows.store.state import State

MAX_INTERVALS = 4000
# An interval is partial when more than this part of it lies outside the span of the posts.
_UNCOVERED = 0.1
# A silence is long from two weeks on, and from this many times the longest amid the middle 80% of the posts.
_LONG_SILENCE, _SILENCE_FACTOR, _MIDDLE = timedelta(days=14), 4, (0.1, 0.9)
# Beyond one, a single day or a group under the first share is stray, up to the second share at each end.
_STRAY_GROUP, _MOST_STRAYS = 0.01, 0.05


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def stray_days(posts: dict[date, int], today: date, live_until: date | None = None) -> set[date]:
    """The days, of those that have `posts`, that are far from all the rest or still to come.

    A few posts shortly before `live_until` are no strays: the community may be waking up.
    """
    # Somewhere it is tomorrow already. 1970 is what a missing time turns into.
    impossible = {day for day in posts if day > today + DAY or day.year == 1970}
    strays = impossible if 2 * sum(posts[day] for day in impossible) < sum(posts.values()) else set()
    days = sorted(posts.keys() - strays)
    total = sum(posts[day] for day in days)
    running = dict(zip(days, accumulate(posts[day] for day in days), strict=True))
    middle = [
        d for d in days if running[d] > _MIDDLE[0] * total and running[d] - posts[d] < _MIDDLE[1] * total
    ]
    silence = max([_LONG_SILENCE, *(_SILENCE_FACTOR * (b - a) for a, b in pairwise(middle))])
    groups = [days[:1]]
    for before, day in pairwise(days):
        if day - before > silence:
            groups.append([])
        groups[-1].append(day)
    for inwards in (groups, groups[::-1]):
        room = max(_MOST_STRAYS * total, total >= 10)
        for group in inwards:
            size = sum(posts[day] for day in group)
            is_slight = len(group) == 1 or size <= max(2, _STRAY_GROUP * total)
            if not is_slight or (room := room - size) < 0:
                break
            if not (live_until and any(live_until - silence <= day <= live_until for day in group)):
                strays.update(group)
    return strays


def recount(state: State) -> None:
    """A fitted day keeps its counts, or a refreshed export would refit a whole chain each night."""
    settled = {day: counts for day, counts in state.counted.items() if day < state.intake.recount_from}
    days = state.archive.days().items()
    state.counted = {
        day: settled.get(day, facts.counts) for day, facts in days if day <= (state.last_day or date.min)
    }


def lay_out(state: State) -> None:
    days = {day: facts for day, facts in state.archive.days().items() if facts.posts}
    if not days:
        refusals = (file.refused for file in state.archive.files.values() if file.refused)
        raise InputError(next(refusals, "The input holds no posts."))
    since, until, is_chain = state.since or date.min, state.until or date.max, state.joint_until != date.max
    # What was asked for by date is taken in, and so is all that a chain has fitted.
    kept_from = state.since or (is_chain and state.first_day) or date.max
    kept_until = max(state.wanted_until or date.min, (is_chain and state.last_day) or date.min)
    counts = {day: facts.posts for day, facts in days.items()}
    strays = stray_days(counts, datetime.now(UTC).date(), state.until if is_chain else None)
    middle = min(days.keys() - strays)
    strays = {day for day in strays if (day < kept_from if day < middle else day > kept_until)}
    wanted = [day for day in days if since <= day <= until]
    if set(wanted) <= strays:
        strays -= set(wanted)
    taken = [day for day in wanted if day not in strays]
    if not taken:
        raise InputError(
            f"No posts lie between {state.since or 'the start'} and {state.until or 'the end'}. "
            f"The input runs from {min(days)} to {max(days)}."
        )
    interval, posts = state.settings.interval, Counter[date]()
    for day in (day for day in wanted if taken[0] <= day <= taken[-1]):
        posts[interval_start(day, interval)] += counts[day]
    if is_chain:  # its earlier scores rest on the empty intervals that store format 1 fitted
        posts.update(
            {s: 0 for s, count in state.post_counts.items() if not count and taken[0] < s < taken[-1]}
        )
    if len(posts) > MAX_INTERVALS:
        raise InputError(
            f"The posts run from {taken[0]} to {taken[-1]}: {len(posts)} intervals, and the limit is "
            f"{MAX_INTERVALS}. Narrow the range with --from and --to, or choose a longer --interval."
        )
    state.first_day, state.last_day = taken[0], taken[-1]
    state.intervals, state.post_counts = sorted(posts), dict(sorted(posts.items()))
    state.strays = {day: counts[day] for day in wanted if not taken[0] <= day <= taken[-1]}

    recount(state)

    regular = [facts for day, facts in days.items() if day not in strays]
    begin = max(regular[0].first, midnight(since))
    end = min(regular[-1].last, midnight(until + DAY)) if state.until else regular[-1].last

    def is_partial(start: date) -> bool:
        opens, closes = midnight(start), midnight(next_interval(start, interval))
        has_gap = any(g.first < closes.date() and g.last >= start and not g.is_slight for g in state.gaps)
        return has_gap or max(begin - opens, closes - end) > _UNCOVERED * (closes - opens)

    state.partial = list(filter(is_partial, state.intervals))
