"""One interval's attributed graph G_t = (V, A_t, X_t) of Definition 1, as sparse arrays."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Integer, Shaped
from scipy import sparse

from data_contracts.kernels import kernel
from data_contracts.tables.adjacency import ENGAGEMENT_TYPES, INTERACTION_TYPES
from data_contracts.tables.topics import EARLIER

TYPES = len(INTERACTION_TYPES)
FOLLOW = INTERACTION_TYPES.index("follow")
IS_ENGAGEMENT = np.isin(INTERACTION_TYPES, ENGAGEMENT_TYPES)
NO_TARGET = EARLIER - 1


@kernel
def _add_rows(
    groups: Int[np.ndarray, " row"],
    values: Float[np.ndarray, "row width"],
    scale: Float[np.ndarray, " row"],
    sums: Float[np.ndarray, "size width"],
) -> None:
    for row, group in enumerate(groups):
        if scale[row]:
            for column in range(values.shape[1]):
                sums[group, column] += scale[row] * values[row, column]


def sum_by(
    groups: Int[np.ndarray, " row"],
    values: Float[np.ndarray, "row width"],
    size: int,
    scale: Shaped[np.ndarray, " row"] | None = None,
) -> Float[np.ndarray, "size width"]:
    """Sum the rows, each times its `scale`, within each group. Group -1 is left out."""
    scale = read_only(np.ones(len(groups)) if scale is None else scale, np.float32)
    sums = np.zeros((size + 1, values.shape[1]), np.float32)
    _add_rows(read_only(groups, np.int64), read_only(values, np.float32), scale, sums)
    return sums[:-1]


@kernel
def _deal(
    groups: Int[np.ndarray, " row"], free: Int[np.ndarray, " size"], order: Int[np.ndarray, " row"]
) -> None:
    for row, group in enumerate(groups):
        order[free[group]] = row
        free[group] += 1


def order_by(*keys: Int[np.ndarray, " row"]) -> Int[np.ndarray, " row"]:
    """The stable order by the first of the `keys`, then the next. They are small numbers, from -1 up."""
    inner = order_by(*keys[1:]) if len(keys) > 1 else None
    groups = np.add(keys[0] if inner is None else keys[0][inner], 1, dtype=np.int64)
    sizes, order = np.bincount(groups), np.empty(len(groups), np.int64)
    _deal(groups, np.cumsum(sizes) - sizes, order)
    return order if inner is None else inner[order]


def read_only(values: Shaped[np.ndarray, "*shape"], dtype: type) -> Shaped[np.ndarray, "*shape"]:
    """For a kernel, which is compiled anew for each type and layout, and for writable arrays."""
    view: np.ndarray = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def positions_in(
    ordered: Int[np.ndarray, " known"], keys: Int[np.ndarray, " key"]
) -> Int[np.ndarray, " key"]:
    """Where each key stands among the `ordered` ones, or -1, which indexes the row that `padded` adds."""
    if not len(ordered):
        return np.full(len(keys), -1)
    at = np.searchsorted(ordered, keys)
    return np.where(ordered.take(at, mode="clip") == keys, at, -1)


def padded(rows: Shaped[np.ndarray, "row *rest"], value: int = 0) -> Shaped[np.ndarray, "row+1 *rest"]:
    return np.concatenate([rows, np.full((1, *rows.shape[1:]), value, rows.dtype)])


class Words(NamedTuple):
    """X_t: how often the user wrote the topic's word of that rank."""

    user: Int[np.ndarray, " entry"]
    topic: Int[np.ndarray, " entry"]
    rank: Int[np.ndarray, " entry"]
    times: Float[np.ndarray, " entry"]


class Kind(IntEnum):
    ORIGINAL, REPLY, REPOST = range(3)


_TYPE_OF_KIND = np.array([INTERACTION_TYPES.index(name) for name in ("quote", "reply", "repost")])


class Cues(NamedTuple):
    """What a post's text shows. Its `length` is in bytes.

    It `is_marked` if its source says whether it is a question.
    """

    length: Integer[np.ndarray, " post"]
    asks: Bool[np.ndarray, " post"]
    thanks: Bool[np.ndarray, " post"]
    has_link: Bool[np.ndarray, " post"]
    is_marked: Bool[np.ndarray, " post"]


class PostTimeline(NamedTuple):
    """The posts in time order. An `author` of -1 is unknown. The interval lasts for `TICKS`.

    `target` is the row of the post that one answers, reposts or quotes; or `EARLIER`, or `NO_TARGET`.
    `likes` and `accepted` are NaN where unknown.
    """

    author: Int[np.ndarray, " post"]
    tick: Int[np.ndarray, " post"]
    kind: Int[np.ndarray, " post"]
    target: Int[np.ndarray, " post"]
    shares: Float[np.ndarray, "post topic"]
    trust: Float[np.ndarray, " post"]
    cues: Cues
    likes: Float[np.ndarray, " post"]
    accepted: Float[np.ndarray, " post"]


class Pairs(NamedTuple):
    """The distinct (influencer, actor) pairs. `reverse` is the pair that runs the other way, or -1."""

    keys: Int[np.ndarray, " pair"]
    influencer: Int[np.ndarray, " pair"]
    actor: Int[np.ndarray, " pair"]
    reverse: Int[np.ndarray, " pair"]
    counts: Float[np.ndarray, "pair type"]
    of_edge: Int[np.ndarray, " edge"]

    @property
    def acts(self) -> Float[np.ndarray, " pair"]:
        """The replies, reposts, quotes and mentions."""
        return self.counts @ IS_ENGAGEMENT.astype(np.float32)


@dataclass(frozen=True)
class Graph:
    """`users` are the ascending numbers of those present; every other user index is a position in it.

    `trust`, from 0 to 1, is how far an edge's acts count. The timeline has the same for each post.
    The topic that `is_blank`, if there is one, holds what is about nothing in particular.
    In a sample, only the users who are `is_whole` have all their posts and responses.
    """

    users: Int[np.ndarray, " user"]
    influencer: Int[np.ndarray, " edge"]
    actor: Int[np.ndarray, " edge"]
    type: Integer[np.ndarray, " edge"]
    count: Float[np.ndarray, " edge"]
    trust: Float[np.ndarray, " edge"]
    weights: Float[np.ndarray, "edge topic"]
    posts: Float[np.ndarray, "user topic"]
    reposts: Float[np.ndarray, "user topic"]
    words: Words
    timeline: PostTimeline
    is_blank: Bool[np.ndarray, " topic"]
    is_whole: Bool[np.ndarray, " user"] | None = None

    @property
    def size(self) -> int:
        return len(self.users)

    @property
    def topics(self) -> int:
        return self.posts.shape[1]

    @property
    def is_engagement(self) -> Bool[np.ndarray, " edge"]:
        return IS_ENGAGEMENT[self.type]

    @cached_property
    def pairs(self) -> Pairs:
        order, of_edge = order_by(self.influencer, self.actor), np.empty(len(self.actor), np.int64)
        keys = (self.influencer.astype(np.int64) * self.size + self.actor)[order]
        is_first = np.diff(keys, prepend=-1) > 0
        keys, of_edge[order] = keys[is_first], np.cumsum(is_first) - 1
        influencer, actor = np.divmod(keys, max(self.size, 1))
        counts = np.zeros((len(keys), TYPES), np.float32)
        counts[of_edge, self.type] = self.count
        order, reverse = order_by(actor), np.empty(len(keys), np.int64)  # sorted searches stay in the cache
        reverse[order] = positions_in(keys, (actor * self.size + influencer)[order])
        return Pairs(keys, influencer, actor, reverse, counts, of_edge)

    @cached_property
    def edge_of_post(self) -> Int[np.ndarray, " post"]:
        """The edge that holds each post's act on another of the interval's posts, or -1."""
        posts, pairs = self.timeline, self.pairs
        answered = posts.author[posts.target.clip(0)].astype(np.int64)
        tied = np.flatnonzero((posts.author >= 0) & (posts.target >= 0) & (answered >= 0))
        keys = answered[tied] * self.size + posts.author[tied]
        order = order_by(answered[tied])
        tied, pair = tied[order], positions_in(pairs.keys, keys[order])
        edge_at = np.full((len(pairs.keys) + 1, TYPES), -1, np.int32)
        edge_at[pairs.of_edge, self.type] = np.arange(len(self.type))
        edges = np.full(len(answered), -1)
        edges[tied] = edge_at[pair, _TYPE_OF_KIND[posts.kind[tied]]]
        return edges

    def ties(self) -> sparse.csr_array:
        """Influencers by actors: the replies, reposts, quotes and mentions between them."""
        pairs, acts = self.pairs, self.pairs.acts
        ends = pairs.influencer[acts > 0], pairs.actor[acts > 0]
        return sparse.csr_array((acts[acts > 0], ends), shape=(self.size, self.size))

    def received(self, scale: Shaped[np.ndarray, " edge"]) -> Float[np.ndarray, "user topic"]:
        """What each user received on each topic, an edge counting `scale` times."""
        return sum_by(self.influencer, self.weights, self.size, scale)

    def by_author(self, values: Float[np.ndarray, "post width"]) -> Float[np.ndarray, "user width"]:
        return sum_by(self.timeline.author, values, self.size)

    def authored(self, scale: Shaped[np.ndarray, " post"]) -> Float[np.ndarray, "user topic"]:
        """What each user wrote on each topic, a post counting `scale` times."""
        return sum_by(self.timeline.author, self.timeline.shares, self.size, scale)

    def engagement(self) -> Float[np.ndarray, "user topic"]:
        """Y_t: the replies, reposts, quotes and mentions received."""
        return self.received(self.is_engagement)
