"""Responses that are cheap to come by count only as far as they are usual in the community."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool
from scipy import sparse
from scipy.sparse import csgraph

from flows.stages.trust.evidence import Accounts, ByTie, ByUser, Finding, Ties, Users, counted

# A group of this many, with this many ties for each, is a community of its own.
CORE_MEMBERS, CORE_TIES = 12, 2
# An account that has responded to someone this often is repeating itself.
REPEATS = 3
# One source may give one act, as many as it gets back, and this many for each other voice in the audience.
ACTS_PER_OTHER = 3
SIGNED_POSTS, SIGNED_SHARE = 10, 0.4
# So many weak acts say nothing about anyone.
FREE_ACTS = 3
# Followers are next to none below this part of the median account's.
FEW_FOLLOWERS = 0.08
# Someone is doubted if half of the responses to them are discounted, from accounts that do little else, and
# if those are at least so many acts by so many accounts, and leave at most such a share of all.
DOUBT = {
    "no_standing": (10, 3, 0.4),
    "no_followers": (5, 3, 0.8),
    "lockstep": (12, 3, 0.4),
    "one_source": (8, 1, 0.2),
}
# An account does little else if it spends this share of its acts so. One on its own must spend nearly all.
DEVOTION, SOLE_DEVOTION = 0.45, 0.9
# Someone with more respondents of standing than this is not listed for what other accounts do.
OWN_AUDIENCE = 2
# Those accounts still are, if there are this many.
CREW = 5


class Weakness(NamedTuple):
    """A kind of weak tie. Where a share s of acts is sound, anyone's may fall to s ** `slack` unremarked.

    `least` is the trust that such a tie keeps in any case.
    """

    pattern: str
    ties: Bool[np.ndarray, " tie"]
    slack: float
    least: ByTie | float = 0


def lacks_standing(ties: Ties) -> Bool[np.ndarray, " tie"]:
    """Whether nobody but the influencer answers the actor, of those whom the community's cores reach.

    A core is a group whose members all reach one another: the largest, or any that is large and close enough
    to be a community. Standing passes down from the cores by responses. It cannot be had by acting on
    others, or from a few more accounts of one's own.
    """
    graph = ties.graph()
    parts, part = csgraph.connected_components(graph, connection="strong")
    sizes, of_tie = np.bincount(part), part[ties.influencer]
    is_core = (sizes >= CORE_MEMBERS) & (
        np.bincount(of_tie, of_tie == part[ties.actor], parts) >= CORE_TIES * sizes
    )
    is_core[sizes.argmax()] = True
    is_reached = np.zeros(ties.users, bool)
    cores = np.flatnonzero(is_core[part])
    # One more row stands for all the cores, so that one search will do.
    onward = sparse.vstack(
        [graph.T.tocsr(), sparse.csr_array((np.ones(len(cores)), cores, [0, len(cores)]), (1, ties.users))],
        "csr",
    )
    onward.resize(ties.users + 1, ties.users + 1)
    is_reached[csgraph.breadth_first_order(onward, ties.users, return_predecessors=False)[1:]] = True
    answerers = ties.received(is_reached[ties.actor])
    return answerers[ties.actor] - ((ties.returned > 0) & is_reached[ties.influencer]) < 1


def few_followers(followers: ByUser) -> float:
    known = followers[~np.isnan(followers)]
    return float(np.floor(FEW_FOLLOWERS * np.median(known))) if len(known) else 0


def weaknesses(ties: Ties, is_unknown: Bool[np.ndarray, " tie"], accounts: Accounts) -> list[Weakness]:
    followers, crew = accounts.followers, accounts.crew[ties.actor]
    is_devoted = (ties.acts - ties.returned >= REPEATS) & (2 * ties.acts >= ties.given(ties.acts)[ties.actor])
    return [
        Weakness("no_standing", is_unknown, 5),
        Weakness("no_standing", is_unknown & (ties.acts >= REPEATS), 5),
        Weakness("no_standing", is_unknown & (ties.given()[ties.actor] == 1), 7),
        Weakness("devoted", is_devoted, 10, least=1 / ties.acts),
        Weakness("lockstep", crew > 1, 5, least=1 / crew),
        Weakness("no_followers", followers[ties.actor] < few_followers(followers), 2.5),
    ]


def _capped(acts: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The further beyond what is allowed, the less is left in all: adding more never pays."""
    return np.minimum(1, allowed / np.maximum(acts, 1)) ** 2


def weak_trust(ties: Ties, weakness: Weakness) -> ByTie:
    total, weak = ties.received(ties.acts), ties.received(ties.acts * weakness.ties)
    # The usual share weighs each influencer by the root of their acts, so that no few can set it.
    roots = np.sqrt(np.maximum(total, 1))
    usual = (weak / roots).sum() / max((total / roots).sum(), 1)
    sound = max((1 - usual) ** weakness.slack, 1e-9)
    allowed = FREE_ACTS + (total - weak + 1) * (1 - sound) / sound
    return np.where(weakness.ties, np.maximum(_capped(weak, allowed)[ties.influencer], weakness.least), 1)


def follower_trust(followers: ByUser) -> ByUser:
    """However few such acts someone gets, an account that nobody follows passes little on."""
    return np.fmin(1, (np.maximum(followers, 0) + 1) / (max(few_followers(followers), 0) + 1))


def source_trust(ties: Ties, voices: ByTie, written: ByUser) -> ByTie:
    """A handle that has no posts, and is in much of what one author writes, is that author's signature."""
    own = written[ties.actor]
    is_signed = (
        (written[ties.influencer] == 0)
        & (ties.acts >= np.maximum(SIGNED_POSTS, SIGNED_SHARE * own))
        & (ties.acts <= own)
    )
    others = np.where(
        voices > 1, ties.received(voices)[ties.influencer] - voices, ties.received()[ties.influencer] - 1
    )
    allowed = 1 + ties.returned + ACTS_PER_OTHER * others
    return np.maximum(_capped(ties.acts, allowed) * ~is_signed, 1 / ties.acts)


def inflated(
    ties: Ties,
    trusts: dict[str, ByTie],
    is_unknown: Bool[np.ndarray, " tie"],
    followers: ByUser,
    is_open: Users,
) -> Iterator[Finding]:
    """Those whose responses are mostly discounted ones, and the accounts that keep supplying these.

    An account that responds once or twice may be a passer-by, and is not named.
    """
    total, spent = ties.received(ties.acts), ties.given(ties.acts)
    for pattern, (least_acts, least_accounts, most_kept) in DOUBT.items():
        trust, is_plain = trusts[pattern], pattern in ("no_followers", "lockstep")
        is_weak = (trust < 1) & (is_unknown | is_plain)
        supplied = ties.given(ties.acts * is_weak)
        if pattern == "one_source":
            is_weak &= ties.acts >= SOLE_DEVOTION * spent[ties.actor]
        else:
            is_weak &= (supplied >= DEVOTION * spent)[ties.actor]
        weak, accounts = ties.received(ties.acts * is_weak), ties.received(is_weak)
        lost = ties.received(ties.acts * is_weak * (1 - trust))
        is_doubted = is_open & (weak >= np.maximum(least_acts, total / 2)) & (accounts >= least_accounts)
        is_doubted &= total - lost <= most_kept * total
        # Those who are followed by nobody, or act in step, give away even someone who has other readers.
        is_listed = is_doubted & (is_plain | (ties.received(~is_unknown) <= OWN_AUDIENCE))
        is_doubted = is_listed | is_doubted & (accounts >= CREW)
        trait = {
            "no_followers": f"with fewer than {few_followers(followers):,.0f} followers",
            "no_standing": "that nobody else in the community answers",
            "lockstep": "that all respond to very nearly the same posts",
            "one_source": "with hardly any other interest",
        }[pattern]
        for user in np.flatnonzero(is_listed):
            source = f"{counted(accounts[user], 'account')} {trait}"
            reason = f"{weak[user]:,.0f} of the {total[user]:,.0f} responses to them come from {source}."
            yield Finding(user, user, pattern, reason)
        for tie in np.flatnonzero(
            is_weak & (ties.acts >= REPEATS) & is_doubted[ties.influencer] & is_open[ties.actor]
        ):
            user, actor = ties.influencer[tie], ties.actor[tie]
            who = "An account" if accounts[user] == 1 else f"One of {accounts[user]:,.0f} accounts"
            share = f"{ties.acts[tie]:,} of its {counted(spent[actor], 'response')}"
            yield Finding(actor, user, pattern, f"{who} {trait}, behind one person: {share} went to them.")
