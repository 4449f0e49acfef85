"""Cuts a fit's posts into spans of bounded size, each of which is read and tallied alone."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

from data_contracts.intervals import batches
from data_contracts.tables.search import MOST_POSTS

# Between the bounds there are about this many spans, which is enough to share out.
SPANS, LARGEST_SPAN = 8, 2_000_000


class PostSpan(NamedTuple):
    """The `place`th of `among` equal runs of some intervals' posts, which has this `share` of the fit's.

    The posts that it answers are also sought in the `earlier` intervals. Up to `context` posts just before
    it are read in any case.
    """

    starts: Sequence[date]
    earlier: Sequence[date] = ()
    place: int = 0
    among: int = 1
    share: float = 1.0
    context: int = 0


def spans_of(
    starts: Sequence[date], before: Sequence[date], sizes: Mapping[date, int], window: int
) -> list[PostSpan]:
    """In order. They are cut from the end, so that the last one has all that validation reads."""
    total, known = sum(sizes[start] for start in starts), [*before, *starts]
    enough, found = min(max(total // SPANS, MOST_POSTS), LARGEST_SPAN // 2), list[PostSpan]()
    for batch in batches(starts[::-1], sizes, enough):
        del known[-len(batch) :]
        near = next(batches(known[::-1], sizes, enough), [])
        earlier, size = known[-max(len(near), window - 1, 1) :], sum(sizes[start] for start in batch)
        among = max(-(-size // LARGEST_SPAN), 1)
        share = size / total / among if total else 1.0
        found += [PostSpan(batch[::-1], earlier, place, among, share) for place in reversed(range(among))]
    found[0] = found[0]._replace(context=max(MOST_POSTS - round(total * found[0].share), 0))
    return found[::-1]
