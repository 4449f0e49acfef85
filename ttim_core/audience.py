"""The audience that an interval's acts leave out: those yet to answer, and those who read in silence.

Both are read from the times and the threads of the posts, which A_t does not keep.
"""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int, Real

from data_contracts.tables.topics import TICKS
from ttim_core.graph import NO_TARGET, Graph, Kind, PostTimeline, padded, positions_in

# Shapes of the gamma priors: after this many expected answers, the observed ones count half.
AUTHOR_SHAPE, POST_SHAPE = 10.0, 1.0
# The delay of an act on an earlier interval's post is only known to exceed the act's own tick.
EARLIER_DELAY = 1.5
# Once this many replies stand above it, a reply begins to be overlooked.
FIRST_SCREEN = 10.0
# The regression's pull towards no effect, and its Newton steps.
RIDGE, NEWTON_STEPS = 2.0, 8

# Real, because `np.bincount` of nothing gives integers whatever its weights.
ByPost = Real[np.ndarray, " post"]


def answer_weights(graph: Graph, *per_act: Float[np.ndarray, " edge"]) -> Iterator[ByPost]:
    """What each post counts as an answer to its target: the mean of each `per_act` between their authors."""
    posts, pairs = graph.timeline, graph.pairs
    is_answer = (posts.author >= 0) & (posts.target != NO_TARGET)
    # Where the person answered is unknown, there is no tie to doubt.
    tied = np.flatnonzero(is_answer & (posts.target >= 0) & (posts.author[posts.target.clip(0)] >= 0))
    keys = posts.author[posts.target[tied]].astype(np.int64) * graph.size + posts.author[tied]
    order = np.argsort(keys)  # sorted searches stay in the cache
    tied, pair = tied[order], positions_in(pairs.keys, keys[order])
    acts = np.maximum(pairs.acts, 1)
    for values in per_act:
        totals = np.bincount(pairs.of_edge, values * graph.count * graph.is_engagement, len(acts))
        weights = is_answer.astype(float)
        weights[tied] = padded(totals / acts)[pair]
        yield weights


def _updated(rate: ByPost, seen: ByPost | float, answers: ByPost, author: Int[np.ndarray, " post"]) -> ByPost:
    """The gamma-Poisson mean, given the `answers` in the part `seen`: the author's, then the post's."""
    own = author + 1
    appeal = (AUTHOR_SHAPE + np.bincount(own, answers)) / (AUTHOR_SHAPE + np.bincount(own, rate * seen))
    rate = rate * appeal[own]
    return rate * (POST_SHAPE + answers) / (POST_SHAPE + rate * seen)


def pending_answers(posts: PostTimeline, weights: ByPost) -> ByPost:
    """The answers that each post can expect after the interval ends.

    Each kind of post has its own rate and delays, taken from the answers that this interval shows.
    """
    count = len(weights)
    tick, is_inside, target = posts.tick, posts.target >= 0, np.maximum(posts.target, 0)
    delay = np.where(is_inside, tick - tick[target], EARLIER_DELAY * tick).clip(0, TICKS).astype(int)
    answers = np.bincount(target, weights * is_inside, count)
    # The kind of an earlier post is unknown. Its answers are split as this interval's are, with one more
    # for originals, which decides where nothing else is known.
    by_kind = np.bincount(posts.kind, answers, len(Kind)) + (np.arange(len(Kind)) == Kind.ORIGINAL)
    rate, seen = np.zeros((2, count))
    for kind in Kind:
        own = np.flatnonzero(posts.kind == kind)
        part = weights * np.where(is_inside, posts.kind[target] == kind, by_kind[kind] / by_kind.sum())
        arrived = np.bincount(delay, part, TICKS + 1).cumsum()
        rate[own] = arrived[-1] / max(len(own), 1)
        seen[own] = arrived[TICKS - 1 - tick[own]] / (arrived[-1] + 1)
    return _updated(rate, seen, answers, posts.author) * (1 - seen)


def _thread_starts(parent: Int[np.ndarray, " post"]) -> Int[np.ndarray, " post"]:
    """By pointer doubling, which also ends where replies run in a loop."""
    start = parent
    for _ in range(len(parent).bit_length()):
        start, before = start[start], start
        if np.array_equal(start, before):
            break
    return start


def _before_and_after(thread: Int[np.ndarray, " post"], arrivals: ByPost) -> tuple[ByPost, ByPost]:
    """The sums of `arrivals` over the earlier and the later posts of each post's thread."""
    order, totals = np.argsort(thread, kind="stable"), np.bincount(thread, arrivals)
    before = np.empty(len(thread))
    before[order] = np.cumsum(arrivals[order]) - arrivals[order] - (np.cumsum(totals) - totals)[thread[order]]
    return np.maximum(before, 0), np.maximum(totals[thread] - before - arrivals, 0)


def _poisson_means(features: Float[np.ndarray, "feature post"], counts: ByPost) -> ByPost:
    """A log-linear regression whose first feature is the constant."""
    slopes, ridge = np.zeros(len(features)), RIDGE * (np.arange(len(features)) > 0)
    slopes[0] = np.log(counts.mean())
    for _ in range(NEWTON_STEPS):
        means = np.exp(slopes @ features)
        gradient = features @ (counts - means) - ridge * slopes
        step = np.linalg.solve((features * means) @ features.T + np.diag(ridge), gradient)
        slopes += step / max(np.abs(step @ features).max() / 2, 1)
    means = np.exp(slopes @ features)
    return means * (counts.sum() / means.sum())


def bystanders(posts: PostTimeline, weights: ByPost) -> ByPost:
    """The onlookers that each post can be expected to draw in: they are a sample of its silent readers.

    A bystander answers a reply in an exchange that was not theirs. Few replies draw one, so the count is
    shrunk towards what the reply's place foretells. Whoever reads a reply has read the post above it too.
    """
    count, author = len(weights), posts.author
    is_reply = posts.kind == Kind.REPLY
    has_parent = is_reply & (posts.target >= 0)
    parent = np.where(has_parent, posts.target, np.arange(count))
    thread = _thread_starts(parent)
    joins = weights * has_parent * (author != author[thread]) * (author != author[parent[parent]])
    drawn = np.bincount(parent, joins, count)[is_reply]
    if not drawn.any():
        return np.zeros(count)
    is_top = has_parent & ~is_reply[parent]
    before, after = _before_and_after(thread, joins * is_top)
    place = np.stack([np.ones(count), np.log1p(after), np.log1p(before / FIRST_SCREEN), is_top])
    expected = np.zeros(count)
    expected[is_reply] = _updated(_poisson_means(place[:, is_reply], drawn), 1.0, drawn, author[is_reply])
    return expected + np.bincount(parent, expected * joins, count)
