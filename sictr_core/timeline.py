"""Who wrote what and who answered whom, as numbers; and the credit that it gives people for words."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csr_array

from data_contracts.texts import Texts, offsets_of
from data_contracts.threads import blocks

# What a post earns its author unanswered, where one answer earns log 2.
POSTING_CREDIT = 0.05
USERS_PER_WORD = 200


class Acts(NamedTuple):
    """Replies, reposts, quotes and mentions: each is made by one post, and is about one, its subject."""

    influencers: Int[np.ndarray, " act"]
    actors: Int[np.ndarray, " act"]
    sources: Int[np.ndarray, " act"]
    subjects: Int[np.ndarray, " act"]
    trust: Float[np.ndarray, " act"]

    def where(self, stays: Bool[np.ndarray, " act"]) -> "Acts":
        return Acts(*(column[stays] for column in self))


class Timeline(NamedTuple):
    """`authors` is -1 for a post that is nobody's activity, such as a repost. `weights` fade with age.

    `days` count from 1970. `roots` are the posts that open each post's thread; negative where unknown.
    An answer is a reply in someone else's thread.
    """

    users: int
    texts: Texts
    authors: Int[np.ndarray, " post"]
    weights: Float[np.ndarray, " post"]
    acts: Acts
    trust: Float[np.ndarray, " post"]
    days: Float[np.ndarray, " post"]
    roots: Int[np.ndarray, " post"]
    is_answer: Bool[np.ndarray, " post"]
    is_question: Bool[np.ndarray, " post"]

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
        first = max(self.texts.size - count, 0)
        acts = self.acts.where((self.acts.sources >= first) & (self.acts.subjects >= first))
        acts = acts._replace(sources=acts.sources - first, subjects=acts.subjects - first)
        texts = self.texts.between(first, self.texts.size)
        names = ("authors", "weights", "trust", "days", "is_answer", "is_question")
        columns = {name: getattr(self, name)[first:] for name in names}
        return self._replace(texts=texts, acts=acts, roots=self.roots[first:] - first, **columns)

    def written(self) -> csr_array:
        """Users by posts."""
        posts = np.flatnonzero(self.authors >= 0).astype(np.int32)
        weights = self.weights[posts] * self.trust[posts]
        return csr_array((weights, (self.authors[posts], posts)), (self.users, self.texts.size))

    def received(self) -> csr_array:
        """Users by posts: the engagement that each user drew with each post."""
        places = self.acts.influencers, self.acts.subjects
        return csr_array((self.act_weights(), places), (self.users, self.texts.size))


def word_shares(texts: Texts) -> csr_array:
    """Posts by words: a post's credit is split between its words, three ways at least."""
    lengths = texts.lengths
    shares = np.repeat((1 / np.maximum(lengths, 3)).astype(np.float32), lengths)
    return csr_array((shares, texts.words, texts.offsets.astype(np.int32)), (texts.size, texts.vocabulary))


def post_credit(written: csr_array, received: csr_array) -> csr_array:
    """Users by posts. The logarithm keeps one viral post from outweighing a steady record."""
    return received.log1p() + np.float32(POSTING_CREDIT) * written


def add_word_credit(earlier: csr_array, timeline: Timeline, users: Int[np.ndarray, " chosen"]) -> csr_array:
    """These users by words: their `earlier` credit plus that of the timeline, for each word's leaders."""
    by_post = post_credit(timeline.written()[users], timeline.received()[users]).T.tocsr()
    texts, total = timeline.texts, earlier[users]
    for first, stop in blocks(texts.size, 1_000_000):
        total = total + by_post[first:stop].T.tocsr() @ word_shares(texts.between(first, stop))
    return leading_users(total)


def leading_users(credit: csr_array) -> csr_array:
    """Only the `USERS_PER_WORD` largest entries of each column."""
    # Positive floats sort as their bits do, so one integer sort orders every column.
    keys = np.sort(credit.indices.astype(np.int64) << 32 | credit.data.view(np.int32))
    sizes = np.bincount(credit.indices, minlength=credit.shape[1])
    crowded, floors = sizes > USERS_PER_WORD, np.zeros(credit.shape[1], np.float32)
    floors[crowded] = keys[np.cumsum(sizes)[crowded] - USERS_PER_WORD].astype(np.int32).view(np.float32)
    stays = credit.data >= floors[credit.indices]
    offsets = offsets_of(stays)[credit.indptr].astype(np.int32)
    return csr_array((credit.data[stays], credit.indices[stays], offsets), credit.shape)
