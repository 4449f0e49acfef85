"""Posts that repeat earlier ones, and accounts that write far more than anyone answers."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from flows.stages.trust.evidence import ByUser, Finding, Users, Writings

# A post counts in full while this share of it is repeated, and for nothing from the second share on.
FRESH, STALE = 0.4, 0.8
# An account is doubted if this many of its posts are mostly repeated, and half of all.
TEMPLATE_POSTS = 8
# This many will do if it has them in common with an account that is doubted, or with so many like it.
SHARED_POSTS, SHARING_ACCOUNTS = 3, 5
# Whoever has this much audience (between people and their acts) for each post is read, however they write.
READERS_PER_POST = 0.25
# Where more than this share of authors mostly repeat, the texts say nothing about who is automated.
CUSTOM = 0.5
# An author with this many posts shows what is usual. Anyone may draw this many times fewer responses.
REGULAR_POSTS, FLOOD_SLACK = 5, 3
_MOSTLY = (FRESH + STALE) / 2


def originality(writings: Writings) -> Float[np.ndarray, " post"]:
    written = np.bincount(writings.author)
    is_repeating = np.bincount(writings.author, writings.repeated >= _MOSTLY) >= written / 2
    # Two posts an author are the least in which repeating could show.
    if is_repeating[written > 1].sum() > CUSTOM * (written > 1).sum():
        return np.ones(len(writings.author))
    return np.clip((STALE - writings.repeated) / (STALE - FRESH), 0, 1)


def flood_trust(written: ByUser, responses: ByUser, voices: ByUser) -> ByUser:
    """The share of an author's posts that the `responses` to them vouch for, weighed as `voices`."""
    rates = (responses + 1) / np.maximum(written, 1)
    regulars = rates[written >= REGULAR_POSTS]
    # Where most regulars are feeds themselves, the mean post still shows what is usual.
    usual = max(np.median(regulars) if len(regulars) else 0, responses.sum() / max(written.sum(), 1), 1e-9)
    return np.minimum(1, FLOOD_SLACK * (voices + 1) / np.maximum(written, 1) / min(usual, 1))


def templated(
    writings: Writings, original: Float[np.ndarray, " post"], audience: ByUser, is_open: Users
) -> Iterator[Finding]:
    users, is_stale = len(audience), original <= 0.5
    written, stale = (np.bincount(writings.author, weights, users) for weights in (None, is_stale))
    is_alike = is_open & (2 * stale >= written) & (audience < READERS_PER_POST * written)
    is_doubted = is_alike & (stale >= TEMPLATE_POSTS)

    is_borrowed = is_stale & is_alike[writings.author] & (writings.source != writings.author)
    pairs, posts = np.unique(
        writings.author[is_borrowed].astype(np.int64) * users + writings.source[is_borrowed],
        return_counts=True,
    )
    authors, sources = np.divmod(pairs, users)
    is_hub = is_doubted | (np.bincount(sources, posts >= SHARED_POSTS, users) >= SHARING_ACCOUNTS)
    shared = np.bincount(authors, posts * is_hub[sources], users)
    is_doubted |= is_alike & is_hub & (stale >= SHARED_POSTS)
    is_doubted |= is_alike & (shared >= SHARED_POSTS) & (2 * shared >= stale)
    # Each is grouped with the account that most of its wording came from.
    partner, order = np.arange(users), np.argsort(posts, kind="stable")
    order = order[(posts >= SHARED_POSTS)[order] & is_hub[sources[order]]]
    partner[authors[order]] = sources[order]
    for user in np.flatnonzero(is_doubted):
        whose = "" if partner[user] == user else ", which others in the group use too"
        reason = (
            f"{stale[user]:,.0f} of their {written[user]:,} posts repeat earlier text or a template{whose}."
        )
        yield Finding(user, partner[user], "template", reason)
