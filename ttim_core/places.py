"""Each post's place in its thread, and the features that its worth is learned from. None reads a like."""

from functools import cached_property

import numpy as np
from jaxtyping import Bool, Int, Real, Shaped

from data_contracts.tables.topics import TICKS
from ttim_core import constants
from ttim_core.graph import NO_TARGET, Kind, PostTimeline, order_by

TYPICAL_BYTES = 150

# Real, because `np.bincount` of nothing gives integers whatever its weights.
ByPost = Real[np.ndarray, " post"]
Features = dict[str, Shaped[np.ndarray, " post"]]


def thread_starts(parent: Int[np.ndarray, " post"]) -> Int[np.ndarray, " post"]:
    """By pointer doubling, which also ends where replies run in a loop."""
    start = parent
    for _ in range(len(parent).bit_length()):
        start, before = start[start], start
        if np.array_equal(start, before):
            break
    return start


def before_and_after(group: Int[np.ndarray, " post"], arrivals: ByPost) -> tuple[ByPost, ByPost]:
    """The sums of `arrivals` over the earlier and the later posts of each post's group."""
    order, totals = order_by(group), np.bincount(group, arrivals)
    before = np.empty(len(group))
    before[order] = np.cumsum(arrivals[order]) - arrivals[order] - (np.cumsum(totals) - totals)[group[order]]
    return np.maximum(before, 0), np.maximum(totals[group] - before - arrivals, 0)


class Places:
    """A post whose target is not in the interval is its own `parent`, and starts a `thread`."""

    def __init__(self, posts: PostTimeline) -> None:
        self.posts, self.count = posts, len(posts.author)
        author, self.has_parent = posts.author, posts.target >= 0
        self.parent = np.where(self.has_parent, posts.target, np.arange(self.count))
        self.thread = thread_starts(self.parent)
        self.opens = (posts.kind == Kind.ORIGINAL) & (posts.target == NO_TARGET)
        self.is_by_opener = self.opens[self.thread] & (author == author[self.thread]) & (author >= 0)
        self.is_top = self.has_parent & self.opens[self.parent]

    def drawn(self, weights: ByPost) -> ByPost:
        """The sum of `weights` over each post's answers by other people."""
        author = self.posts.author
        return np.bincount(self.parent, weights * (author != author[self.parent]), self.count)

    def by_author(self, values: ByPost) -> ByPost:
        """The sum of `values` over all the posts of each post's author."""
        author = self.posts.author
        return np.bincount(author + 1, values)[author + 1] * (author >= 0)

    @cached_property
    def is_question(self) -> Bool[np.ndarray, " post"]:
        return self.opens & self.posts.cues.asks

    @cached_property
    def is_asking(self) -> Bool[np.ndarray, " post"]:
        """A question, or whatever else its asker writes in its thread."""
        return self.is_by_opener & self.is_question[self.thread]

    @cached_property
    def is_comment(self) -> Bool[np.ndarray, " post"]:
        """A reply that is no answer. A source that tells the two apart marks only the answers."""
        is_reply, is_marked = self.posts.kind == Kind.REPLY, self.posts.cues.is_marked
        return is_reply & ~is_marked & (is_reply & is_marked).any()

    @cached_property
    def by_author_and_thread(self) -> Int[np.ndarray, " post"]:
        """The posts in that order."""
        return order_by(self.posts.author, self.thread)

    @cached_property
    def _turns(self) -> tuple[Int[np.ndarray, " _turn"], Int[np.ndarray, " post"]]:
        """Each author's first post in each thread, and how many they wrote in each post's thread."""
        order = self.by_author_and_thread
        author, thread = (np.diff(each[order], prepend=-2) for each in (self.posts.author, self.thread))
        starts = np.flatnonzero(author | thread)
        counts, written = np.diff(starts, append=self.count), np.empty(self.count, np.int32)
        written[order] = np.repeat(counts, counts)
        return order[starts], written

    @cached_property
    def seeks_help(self) -> ByPost:
        """How far each post is an asker's, in a thread that too few join for it to be a discussion."""
        firsts, _ = self._turns
        people = np.bincount(self.thread[firsts], self.posts.trust[firsts], self.count).astype(np.float32)
        return self.is_asking / (1 + np.square(np.square(people / constants.DISCUSSION)))[self.thread]

    @cached_property
    def thanks(self) -> ByPost:
        return self.drawn(self.posts.cues.thanks * self.posts.trust)

    def written(self) -> Features:
        """What is known of a post when it is written."""
        posts, cues, is_inside = self.posts, self.posts.cues, self.has_parent
        waited = np.maximum(posts.tick - posts.tick[self.parent], 0) / TICKS
        before, _ = before_and_after(self.thread, posts.trust)
        # In e-folds from a typical post, since it multiplies other features.
        length, is_late = np.log((1 + cues.length) / TYPICAL_BYTES), ~is_inside & ~self.opens
        return {
            "opens a thread": self.opens,
            "is a question": self.is_question,
            "answers the opening post": self.is_top,
            "answers the opener": is_inside & self.is_by_opener[self.parent] & ~self.is_by_opener,
            "answers a question": is_inside & cues.asks[self.parent] & ~self.is_by_opener,
            "is the opener's follow-up": self.is_by_opener & ~self.opens,
            "asks back": cues.asks & ~self.opens,
            "thanks": cues.thanks & ~self.opens,
            "has a link": cues.has_link,
            "answers an earlier interval's post": is_late,
            "is a comment": self.is_comment,
            "length": length,
            "unusual length": np.minimum(length**2 / 2, 4),
            "length of an opening post": length * self.opens,
            "length of a direct answer": length * (self.is_top | is_late),
            "delay": np.log1p(1000 * waited),
            "posts before it": np.log1p(before),
            "author's posts": np.log1p(self.by_author(np.ones(self.count))),
        }

    def received(self, credit: ByPost, readers: ByPost) -> Features:
        """What followed it. `credit` is what each post counts as an answer."""
        trust, answers = self.posts.trust, self.drawn(credit)
        posts, trusted = np.maximum(self.by_author(np.ones(self.count)), 1), self.drawn(trust)
        return {
            "answers drawn": np.log1p(answers),
            "readers": np.log1p(readers),
            "was thanked": np.log1p(self.thanks),
            "the opener came back": np.minimum(self.drawn(self.is_by_opener * trust), 1),
            "went unanswered": np.maximum(1 - trusted, 0),
            "time into the interval": self.posts.tick / TICKS,
            "author's posts in the thread": np.log(np.where(self.posts.author >= 0, self._turns[1], 1)),
            "answers beside it": np.log1p(trusted[self.parent] * self.has_parent),
            "author's answers": np.log1p(self.by_author(answers) / posts),
        }
