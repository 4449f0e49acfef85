"""Who wrote what and who answered whom, as numbers."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csr_array


class Acts(NamedTuple):
    """Replies, reposts, quotes and mentions: each is made by one post, and is about one, its subject."""

    influencers: Int[np.ndarray, " act"]
    actors: Int[np.ndarray, " act"]
    sources: Int[np.ndarray, " act"]
    subjects: Int[np.ndarray, " act"]
    trust: Float[np.ndarray, " act"]

    def where(self, stays: Bool[np.ndarray, " act"]) -> "Acts":
        rows = np.flatnonzero(stays)
        return Acts(*(column[rows] for column in self))


class Timeline(NamedTuple):
    """`authors` is -1 for a post that is nobody's activity, such as a repost. `weights` fade with age.

    `lengths` count words, and `days` count from 1970.
    `roots` are the posts that open each post's thread; negative where unknown.
    An answer is a reply in someone else's thread.
    """

    users: int
    lengths: Int[np.ndarray, " post"]
    authors: Int[np.ndarray, " post"]
    weights: Float[np.ndarray, " post"]
    acts: Acts
    trust: Float[np.ndarray, " post"]
    days: Float[np.ndarray, " post"]
    roots: Int[np.ndarray, " post"]
    is_answer: Bool[np.ndarray, " post"]
    is_question: Bool[np.ndarray, " post"]

    @property
    def size(self) -> int:
        return len(self.lengths)

    def unfaded(self) -> "Timeline":
        return self._replace(weights=np.ones_like(self.weights))

    def at_face_value(self) -> "Timeline":
        """With every post and act trusted."""
        acts = self.acts._replace(trust=np.ones_like(self.acts.trust))
        return self._replace(trust=np.ones_like(self.trust), acts=acts)

    def act_weights(self) -> Float[np.ndarray, " act"]:
        return self.weights[self.acts.sources] * self.acts.trust

    def without(self, is_removed: Bool[np.ndarray, " post"]) -> "Timeline":
        """As if those posts had been neither written nor answered."""
        acts = self.acts.where(~(is_removed[self.acts.sources] | is_removed[self.acts.subjects]))
        return self._replace(authors=np.where(is_removed, -1, self.authors), acts=acts)

    def since(self, first: int) -> "Timeline":
        """Only what the posts from `first` on did, answers to earlier posts included."""
        if first == 0:
            return self
        authors = np.concatenate([np.full(first, -1, np.int32), self.authors[first:]])
        return self._replace(authors=authors, acts=self.acts.where(self.acts.sources >= first))

    def latest(self, count: int) -> "Timeline":
        """The last `count` posts and the acts among them."""
        first = max(self.size - count, 0)
        acts = self.acts.where((self.acts.sources >= first) & (self.acts.subjects >= first))
        acts = acts._replace(sources=acts.sources - first, subjects=acts.subjects - first)
        names = ("lengths", "authors", "weights", "trust", "days", "is_answer", "is_question")
        columns = {name: getattr(self, name)[first:] for name in names}
        return self._replace(acts=acts, roots=self.roots[first:] - first, **columns)

    def written(self) -> csr_array:
        """Users by posts."""
        posts = np.flatnonzero(self.authors >= 0).astype(np.int32)
        weights = self.weights[posts] * self.trust[posts]
        return csr_array((weights, (self.authors[posts], posts)), (self.users, self.size))

    def received(self) -> csr_array:
        """Users by posts: the engagement that each user drew with each post."""
        places = self.acts.influencers, self.acts.subjects
        return csr_array((self.act_weights(), places), (self.users, self.size))
