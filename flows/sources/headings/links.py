"""What the values of a column say about other rows: that they are parents, or threads."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from flows.sources.headings.values import Values

_NONE = ("", "0", "-1")
# Counts and other tables' keys are small numbers too, so those need more evidence.
_SMALL_DIGITS, _FEWEST_SMALL = 7, 5


def are_small_numbers(values: Values) -> bool:
    return all(cell.isdecimal() and len(cell) <= _SMALL_DIGITS for cell in values.filled if cell != "-1")


def names_openers(threads: Values, ids: Values) -> bool:
    """Whether a thread goes by the id of its first post, and not by a number of its own."""
    thread_of = dict(zip(ids.rows, threads.rows, strict=True))
    opened = [thread_of[thread] in (thread, "") for thread in set(threads.filled) if thread in thread_of]
    return bool(opened) and sum(opened) >= 0.9 * len(opened)


def kind_of(values: Values, ids: Values) -> Literal["reply_to", "thread_id"] | None:
    """A thread's id repeats, and is its opener's own. A parent is another row, and an earlier one."""
    pairs = [pair for pair in zip(ids.rows, values.rows, strict=True) if pair[1] not in _NONE]
    others = [(own, target) for own, target in pairs if own != target]
    known = set(ids.filled)
    found = [(own, target) for own, target in others if target in known]
    targets = {target for _, target in found}
    if not found:
        return None
    if are_small_numbers(ids):
        is_earlier = sum(int(target) < int(own or 0) for own, target in found) >= 0.95 * len(found)
        is_row_number = len({target for _, target in pairs}) == len(pairs) >= len(ids.rows) - 1
        # Counts stay near zero, while parents rise with the ids.
        is_spread = 2 * max(map(int, targets)) > min(map(int, known)) + max(int(own or 0) for own, _ in found)
        is_plain = len(targets) >= _FEWEST_SMALL and len(found) >= 0.8 * len(others)
        if is_row_number or not (is_earlier and is_spread and is_plain):
            return None
    elif len(found) < 0.05 * len(others):
        return None
    has_own = len(others) < len(pairs)
    return "thread_id" if has_own and names_openers(values, ids) else "reply_to"


def is_shared(ids: Values, authors: Values, communities: Values) -> bool:
    """Whether several people write under one id, as in a thread."""
    first: dict[tuple[str, str], str] = {}
    rows = [row for row in zip(ids.rows, communities.rows, authors.rows, strict=True) if row[0]]
    shared = sum(first.setdefault((post, place), author) != author for post, place, author in rows)
    return shared >= max(2, 0.2 * len(rows)) and not _is_counting(ids.filled)


def _is_counting(ids: Sequence[str]) -> bool:
    """Joined exports reuse ids too, but each counts on before the next starts again."""
    steps = [(len(a), a) < (len(b), b) for a, b in pairwise(ids) if a != b]
    return max(sum(steps), len(steps) - sum(steps)) >= 0.75 * (len(ids) - 1)
