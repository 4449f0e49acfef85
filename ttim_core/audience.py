"""The audience that an interval's acts leave out: those yet to answer, and those who read in silence.

Both are read from the times and the threads of the posts, which A_t does not keep.
"""

import numpy as np
from jaxtyping import Float, Int

from data_contracts.tables.topics import TICKS
from ttim_core import constants
from ttim_core.graph import NO_TARGET, Graph, Kind, PostTimeline, padded
from ttim_core.learning import Belief, Design, learn
from ttim_core.places import ByPost, Places, before_and_after


def answer_weights(graph: Graph, per_act: Float[np.ndarray, " edge"]) -> ByPost:
    """What each post counts as an answer to its target."""
    posts = graph.timeline
    is_answer = (posts.author >= 0) & (posts.target != NO_TARGET)
    # Where the person answered is unknown, there is no tie to doubt.
    is_untied = (posts.target < 0) | (posts.author[posts.target.clip(0)] < 0)
    return np.where(is_untied, is_answer * posts.trust, padded(per_act)[graph.edge_of_post])


def _updated(rate: ByPost, seen: ByPost | float, answers: ByPost, author: Int[np.ndarray, " post"]) -> ByPost:
    """The gamma-Poisson mean, given the `answers` in the part `seen`: the author's, then the post's."""
    own = author + 1
    shape = constants.AUTHOR_PRIOR
    rate = rate * ((shape + np.bincount(own, answers)) / (shape + np.bincount(own, rate * seen)))[own]
    return rate * (constants.POST_PRIOR + answers) / (constants.POST_PRIOR + rate * seen)


def pending_answers(posts: PostTimeline, weights: ByPost) -> ByPost:
    """The answers that each post can expect after the interval ends.

    Each kind of post has its own rate and delays, taken from the answers that this interval shows.
    """
    count = len(weights)
    tick, is_inside, target = posts.tick, posts.target >= 0, np.maximum(posts.target, 0)
    # An act on an earlier interval's post has waited at least since this one began.
    delay = np.where(is_inside, tick - tick[target], tick).clip(0, TICKS).astype(int)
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


def bystanders(places: Places, weights: ByPost) -> ByPost:
    """The onlookers that each post can be expected to draw in: they are a sample of its silent readers.

    A bystander answers a reply in an exchange that was not theirs. Few replies draw one, so the count is
    shrunk towards what the reply's place foretells. Whoever reads a reply has read the post above it too.
    """
    posts, parent, thread = places.posts, places.parent, places.thread
    author, is_reply = posts.author, posts.kind == Kind.REPLY
    is_inside = is_reply & places.has_parent
    joins = weights * is_inside * (author != author[thread]) * (author != author[parent[parent]])
    drawn = np.bincount(parent, joins, places.count) * is_reply
    if not drawn.any():
        return np.zeros(places.count)
    is_top = is_inside & ~is_reply[parent]
    before, after = before_and_after(thread, joins * is_top)
    place = Design(np.array([np.log1p(after), np.log1p(before), is_top], np.float32), is_reply[None] * 1.0)
    belief = learn(Belief(np.zeros(4), np.eye(4)), place, drawn, is_reply)
    (rate,) = place.terms(belief.weights)
    expected = _updated(rate * (drawn.sum() / rate.sum()), 1.0, drawn, author)
    return expected + np.bincount(parent, expected * joins, places.count)
