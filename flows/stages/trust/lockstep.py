"""Accounts that respond to very nearly the same posts, whoever wrote them."""

import numpy as np
from jaxtyping import Int, UInt

# It takes this many accounts, with this many posts each.
CREW, LEAST_POSTS = 3, 4
# Two accounts whose posts overlap by J (Jaccard) have the same signature with probability J ** 4.
_MULTIPLIERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x2545F4914F6CDD1D], np.uint64
)


def crew_sizes(
    users: int, actor: Int[np.ndarray, " act"], post: UInt[np.ndarray, " act"]
) -> Int[np.ndarray, " user"]:
    """How many accounts each is in step with, itself included. A `post` is a hash of its id."""
    is_busy = np.bincount(actor, minlength=users) >= LEAST_POSTS
    actor, post = actor[is_busy[actor]], post[is_busy[actor]]
    pairs = np.sort(actor.astype(np.uint64) << np.uint64(32) | post >> np.uint64(32))
    distinct = pairs[np.diff(pairs, prepend=pairs[:1] + np.uint64(1)) != 0]
    busy = np.flatnonzero(
        np.bincount((distinct >> np.uint64(32)).astype(np.int64), minlength=users) >= LEAST_POSTS
    )
    signatures = np.zeros(len(busy), np.uint64)
    for multiplier in _MULTIPLIERS:
        least = np.full(users, np.iinfo(np.uint64).max, np.uint64)
        np.minimum.at(least, actor, post * multiplier)
        signatures += least[busy]
    _, crew, sizes = np.unique(signatures, return_inverse=True, return_counts=True)
    found = np.ones(users, np.int64)
    found[busy] = np.where(sizes >= CREW, sizes, 1)[crew]
    return found
