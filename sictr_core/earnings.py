"""What each person earned with each post and on any subject, and whom each person responds to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csr_array

from sictr_core.blend import faded
from sictr_core.prediction import largest
from sictr_core.timeline import Timeline

# What a post earns unanswered, where one response earns log 2: in an entry, and in popularity.
WRITING_CREDIT, POSTING_CREDIT = 0.1, 0.05
# Each of n acts between the same two people counts n to this power.
REPEAT_POWER = -0.35
USERS_PER_WORD = 200


class Events(NamedTuple):
    """A row for each post that a user wrote, with an actor of -1, and for each act that they received.

    `worth` is what it earns if it is trusted.
    """

    days: Int[np.ndarray, " event"]
    posts: Int[np.ndarray, " event"]
    users: Int[np.ndarray, " event"]
    actors: Int[np.ndarray, " event"]
    trust: Float[np.ndarray, " event"]
    worth: Float[np.ndarray, " event"]


class Earnings(NamedTuple):
    """An entry is what one person earned with one post on one day. Entries are in the order of the days.

    `face_credit` is the `credit` if all were trusted. `wrote` is a post's trust, in its writing's entry.
    """

    days: Int[np.ndarray, " entry"]
    posts: Int[np.ndarray, " entry"]
    users: Int[np.ndarray, " entry"]
    credit: Float[np.ndarray, " entry"]
    face_credit: Float[np.ndarray, " entry"]
    wrote: Float[np.ndarray, " entry"]

    def take(self, rows: Int[np.ndarray, " chosen"]) -> "Earnings":
        return Earnings(*(column[rows] for column in self))

    def word_shares(self, timeline: Timeline) -> Float[np.ndarray, " entry"]:
        """A post's credit is split between its words, three ways at least."""
        return 1 / np.maximum(timeline.lengths[self.posts], 3, dtype=np.float32)

    def is_own(self, timeline: Timeline) -> Bool[np.ndarray, " entry"]:
        """False where the post is someone else's that points at the user."""
        authors = timeline.authors[self.posts]
        return (authors == self.users) | (authors < 0)


def act_worth(timeline: Timeline) -> Float[np.ndarray, " act"]:
    pairs, ones = timeline.acts[:2], np.ones_like(timeline.acts.trust)
    return csr_array((ones, pairs), (timeline.users,) * 2)[pairs] ** REPEAT_POWER if len(ones) else ones


def events_of(timeline: Timeline, worth: Float[np.ndarray, " act"], first: int, stop: int) -> Events:
    """What the posts from `first` to `stop` did. A post without words cannot be found, and earns nothing."""
    acts, lengths = timeline.acts, timeline.lengths
    own = first + np.flatnonzero((timeline.authors[first:stop] >= 0) & (lengths[first:stop] > 0))
    made = np.flatnonzero((acts.sources >= first) & (acts.sources < stop))
    made = made[lengths[acts.subjects[made]] > 0]
    return Events(
        timeline.days[np.concatenate([own, acts.sources[made]])].astype(np.int32),
        np.concatenate([own, acts.subjects[made]], dtype=np.int32),
        np.concatenate([timeline.authors[own], acts.influencers[made]]),
        np.concatenate([np.full(len(own), -1, np.int32), acts.actors[made]]),
        np.concatenate([timeline.trust[own], acts.trust[made]]),
        np.concatenate([np.full(len(own), WRITING_CREDIT, np.float32), worth[made]]),
    )


def earnings_of(events: Events) -> tuple[Earnings, Int[np.ndarray, " event"]]:
    """With each event's entry."""
    days, posts, users = (column - column.min(initial=2**31 - 1) for column in events[:3])
    keys = np.ravel_multi_index(
        (days, posts, users), [axis.max(initial=0) + 1 for axis in (days, posts, users)]
    )
    _, firsts, entries = np.unique(keys, return_index=True, return_inverse=True)
    is_writing = events.actors < 0

    def summed(values: Float[np.ndarray, " event"]) -> Float[np.ndarray, " entry"]:
        return np.bincount(entries, values, len(firsts)).astype(np.float32)

    credits = (
        np.log1p(summed(worth * ~is_writing)) + summed(worth * is_writing)
        for worth in (events.worth * events.trust, events.worth)
    )
    where = (column[firsts] for column in events[:3])
    return Earnings._make([*where, *credits, summed(events.trust * is_writing)]), entries


def ties_of(timeline: Timeline, users: Int[np.ndarray, " chosen"]) -> csr_array:
    """Everyone by these users: the acts that each has aimed at each."""
    places = np.full(timeline.users, -1, np.int32)
    places[users] = np.arange(len(users))
    aimed = np.flatnonzero(places[timeline.acts.influencers] >= 0)
    pairs = timeline.acts.actors[aimed], places[timeline.acts.influencers[aimed]]
    return csr_array((timeline.act_weights()[aimed], pairs), (timeline.users, len(users)))


def popularity(
    timeline: Timeline, users: Int[np.ndarray, " user"], now: float, half_lives: Sequence[float | None]
) -> Float[np.ndarray, "life deed user"]:
    """These users' credit and answers on any subject, faded by each half-life."""
    unfaded = timeline.unfaded()
    written, received = unfaded.written()[users], unfaded.received()[users]
    # The logarithm keeps one viral post from outweighing a steady record.
    credit = received.log1p() + np.float32(POSTING_CREDIT) * written
    written.data *= timeline.is_answer[written.indices]
    weights = (faded(now - timeline.days, days) for days in half_lives)
    return np.array([[credit @ by_post, written @ by_post] for by_post in weights], np.float32)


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


def leading_users(credit: csr_array) -> csr_array:
    """Only the `USERS_PER_WORD` largest entries of each row."""
    is_leading = np.ones(credit.nnz, bool)
    for row in np.flatnonzero(np.diff(credit.indptr) > USERS_PER_WORD):
        values = credit.data[entries := slice(*credit.indptr[row : row + 2])]
        is_leading[entries] = values >= largest(values, USERS_PER_WORD)[-1]
    leaders = csr_array((credit.data * is_leading, credit.indices, credit.indptr), credit.shape, copy=True)
    leaders.eliminate_zeros()
    return leaders
