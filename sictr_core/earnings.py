"""What each person earned with each post, and the index by which a text finds those posts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csr_array

from data_contracts.texts import Texts
from sictr_core.blend import faded, tally
from sictr_core.lda import bags_of_words
from sictr_core.prediction import Queries, Words
from sictr_core.search import (
    Space,
    Terms,
    Weights,
    emphasis,
    related,
    stand_ins,
    unit,
    voters,
    votes,
    vouched,
    widened,
)
from sictr_core.timeline import Timeline, post_credit

# What a post earns unanswered, where one response earns log 2.
WRITING_CREDIT = 0.1
# Each of n acts between the same two people counts n to this power.
REPEAT_POWER = -0.35


class Earnings(NamedTuple):
    """An entry is what one person earned with one post on one day. Entries are in the order of the days.

    `deeds` has the credit for responses, and whether the post is an answer. `of_acts` is each act's entry.
    """

    posts: Int[np.ndarray, " entry"]
    users: Int[np.ndarray, " entry"]
    days: Int[np.ndarray, " entry"]
    deeds: Float[np.ndarray, "entry deed"]
    of_acts: Int[np.ndarray, " act"]


def earnings_of(timeline: Timeline) -> Earnings:
    acts, size = timeline.acts, max(timeline.texts.size, 1)
    own, days = np.flatnonzero(timeline.authors >= 0), timeline.days.astype(np.int64)
    _, pairs, repeats = np.unique(
        acts.influencers.astype(np.int64) * timeline.users + acts.actors,
        return_inverse=True,
        return_counts=True,
    )
    keys = np.concatenate(
        [
            (days[own] * size + own) * timeline.users + timeline.authors[own],
            (days[acts.sources] * size + acts.subjects) * timeline.users + acts.influencers,
        ]
    )
    keys, entries = np.unique(keys, return_inverse=True)
    of_posts, of_acts = np.split(entries, [len(own)])
    deeds = np.zeros((len(keys), 2), np.float32)
    deeds[:, 0] = np.log1p(np.bincount(of_acts, acts.trust * repeats[pairs] ** REPEAT_POWER, len(keys)))
    deeds[of_posts, 0] += WRITING_CREDIT * timeline.trust[own]
    deeds[of_posts, 1] = timeline.is_answer[own] * timeline.trust[own]
    dated_posts, users = np.divmod(keys, max(timeline.users, 1))
    return Earnings(dated_posts % size, users, dated_posts // size, deeds, of_acts)


def popularity(
    timeline: Timeline, now: float, half_lives: Sequence[float | None]
) -> Float[np.ndarray, "life user deed"]:
    """Each user's credit and answers on any subject, faded by each half-life."""
    unfaded = timeline.unfaded()
    written = unfaded.written()
    credit = post_credit(written, unfaded.received())
    weights = (faded(now - timeline.days, days) for days in half_lives)
    return np.stack([np.stack([credit @ w, written @ (w * timeline.is_answer)], 1) for w in weights])


def last_active(timeline: Timeline) -> Float[np.ndarray, " user"]:
    """The day on which each user last posted, acted or drew a response; -inf if never."""
    last, acts = np.full(timeline.users, -np.inf, np.float32), timeline.acts
    own = np.flatnonzero(timeline.authors >= 0)
    for users, posts in (
        (timeline.authors[own], own),
        (acts.influencers, acts.sources),
        (acts.actors, acts.sources),
    ):
        np.maximum.at(last, users, timeline.days[posts])
    return last


class Thesaurus(NamedTuple):
    """Each word's term, each term's rarity, and the spaces in which the commonest terms have vectors."""

    terms: Int[np.ndarray, " word"]
    rarities: Float[np.ndarray, " term"]
    spaces: Sequence[Space]

    def in_terms(self, texts: Texts) -> Texts:
        return Texts(texts.offsets, self.terms[texts.words], len(self.rarities))

    def unit_posts(self, texts: Texts) -> csr_array:
        """Posts by terms."""
        posts = bags_of_words(self.in_terms(texts))
        posts.data = (1 + np.log(posts.data)) * self.rarities[posts.indices]
        posts.data /= np.repeat(np.sqrt((posts * posts).sum(axis=1)), np.diff(posts.indptr))
        return posts

    def query(
        self, words: Words, repeats: Float[np.ndarray, " used"]
    ) -> tuple[Int[np.ndarray, " wide"], Float[np.ndarray, " wide"]]:
        """For the search."""
        return widened(*self._read(words, repeats), self.rarities)

    def with_stand_ins(
        self, words: Words, queries: Queries
    ) -> tuple[Int[np.ndarray, " wide"], Float[np.ndarray, "query wide"]]:
        """For SICTR's own parts, in which a term's commonest word stands for it."""
        commonest = np.unique(self.terms, return_index=True)[1]
        near = [stand_ins(self._read(words[row > 0], row[row > 0])[2]) for row in queries]
        used = np.unique(np.concatenate([words, *(commonest[terms] for terms, _ in near)]))
        wide = np.zeros((len(queries), len(used)), np.float32)
        wide[:, np.searchsorted(used, words)] = queries
        for row, (terms, repeats) in zip(wide, near, strict=True):
            if len(terms):
                row[np.searchsorted(used, commonest[terms])] += repeats * np.median(row[row > 0])
        return used, wide

    def _read(
        self, words: Words, repeats: Float[np.ndarray, " used"]
    ) -> tuple[Terms, Weights, Float[np.ndarray, " every"]]:
        terms, places = np.unique(self.terms[words], return_inverse=True)
        weights = unit(emphasis(np.maximum(np.bincount(places, repeats), 1), self.rarities[terms]))
        near = [space.near(space.meaning(terms, weights)) for space in self.spaces]
        return terms, weights, related(near, len(self.rarities))


class Library:
    """A search of posts in memory, for trials. `predict` does the same on the stored index."""

    def __init__(self, texts: Texts, thesaurus: Thesaurus) -> None:
        self.thesaurus, self.postings = thesaurus, thesaurus.unit_posts(texts).T.tocsr()

    def search(
        self, timeline: Timeline, users: Int[np.ndarray, " user"], words: Words, queries: Queries, fade: float
    ) -> Float[np.ndarray, "deed user query"]:
        """These users' votes for each query, from what is left of the posts in `timeline`."""
        earnings = earnings_of(timeline)
        has_words: Bool[np.ndarray, " entry"] = timeline.texts.lengths[earnings.posts] > 0
        count, found = voters(int(has_words.sum())), []
        ages = faded((earnings.days.max(initial=0) - earnings.days).astype(np.float32), fade)
        for repeats in queries:
            terms, weights = self.thesaurus.query(words[repeats > 0], repeats[repeats > 0])
            rows, weights = votes(
                vouched(weights @ self.postings[terms], timeline.trust)[earnings.posts], count
            )
            tallied = tally(earnings.users[rows], weights * ages[rows], earnings.deeds[rows], timeline.users)
            found.append(tallied[:, users])
        return np.stack(found, axis=2)
