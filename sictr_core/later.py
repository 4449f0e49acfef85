"""Threads that began after a moment, as a test of what was known before it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from scipy.sparse import csc_array

from sictr_core.timeline import Timeline

# The moments lie in this last part of the posts, and each is judged on the threads of the days after it.
LATER_SHARE, HORIZON_DAYS = 0.4, 60
FEWEST_MOMENTS, MOST_MOMENTS = 3, 10
# Every moment costs a fit on the posts before it.
MOST_FITTED_POSTS = 600_000
MOST_THREADS, FEWEST_THREADS = 360, 40
SHORTEST_OPENING = 4


class Moment(NamedTuple):
    """`first` is the first post that is not yet known. `gains` is users by `threads`."""

    first: int
    threads: Int[np.ndarray, " thread"]
    gains: csc_array


def thread_gains(timeline: Timeline) -> csc_array:
    """Users by opening posts: who mattered in each thread.

    In a question's thread, that is whoever answers. In any other, it is whoever draws responses. Where
    nobody ever responds, it is the author.
    """
    acts, roots, shape = timeline.acts, timeline.roots, (timeline.users, timeline.size)

    def counted(users: Int[np.ndarray, " row"], posts: Int[np.ndarray, " row"]) -> csc_array:
        kept = (users >= 0) & (roots[posts] >= 0)
        return csc_array((np.ones(kept.sum(), np.float32), (users[kept], roots[posts[kept]])), shape)

    if len(acts.sources) == 0:
        return counted(timeline.authors, np.arange(shape[1]))
    asked = timeline.is_question[np.maximum(roots, 0)]
    answers, told = np.flatnonzero(timeline.is_answer & asked), acts.where(~asked[acts.subjects])
    answered = counted(timeline.authors[answers], answers).sign()
    return answered + counted(told.influencers, told.subjects).log1p()


def moments(timeline: Timeline, rng: np.random.Generator) -> list[Moment]:
    """None, if there are too few threads to learn from."""
    gains = thread_gains(timeline)
    cases = np.flatnonzero((np.diff(gains.indptr) > 0) & (timeline.lengths >= SHORTEST_OPENING))
    found = []
    for first, stop, count in _spans(timeline) if len(cases) >= FEWEST_THREADS else ():
        threads = np.sort(rng.permutation(cases[(cases >= first) & (cases < stop)])[:count])
        if len(threads):
            found.append(Moment(first, threads, gains[:, threads]))
    return found if sum(len(moment.threads) for moment in found) >= FEWEST_THREADS else []


def _spans(timeline: Timeline) -> Iterator[tuple[int, int, int]]:
    """The posts after each moment, and how many of their threads to take."""
    days, size = timeline.days, timeline.size
    start = int(size * (1 - LATER_SHARE))
    count = min((days[-1] - days[start]) // HORIZON_DAYS, MOST_FITTED_POSTS // size)
    bounds = (
        np.linspace(start, size, int(np.clip(count, FEWEST_MOMENTS, MOST_MOMENTS)) + 1).astype(int).tolist()
    )
    for first, stop in pairwise(bounds):
        horizon = int(np.searchsorted(days, days[first] + HORIZON_DAYS))
        yield first, min(stop, horizon), MOST_THREADS // (len(bounds) - 1)
