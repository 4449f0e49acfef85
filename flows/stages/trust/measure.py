"""The one measure: a trust for each tie, post and account, from all the patterns. Arrays in, arrays out."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from data_contracts.tables.trust import PATTERNS
from flows.stages.trust import audiences, circles, posting
from flows.stages.trust.evidence import Accounts, Finding, Ties, Users, Writings

# What is left of anything that a suspect does or gets. Above 0, so that they keep a score to explain.
SUSPECT_TRUST = 0.001
# One respondent with standing shows that an account is read as well as this many more without it do.
STANDING_READERS = 4
_CROWDS = ("no_standing", "lockstep", "no_followers")
_CODES = {pattern: code for code, pattern in enumerate(PATTERNS)}


class Trusted(NamedTuple):
    """Each item's trust, and the place in PATTERNS of what lowered it most; of equals, the last."""

    trust: Float[np.ndarray, " item"]
    pattern: Int[np.ndarray, " item"]

    @classmethod
    def in_full(cls, items: int) -> "Trusted":
        return cls(np.ones(items, np.float32), np.zeros(items, np.uint8))

    def at_most(self, trust: Float[np.ndarray, " item"], pattern: str) -> "Trusted":
        trust = np.maximum(trust, SUSPECT_TRUST).astype(np.float32)
        lowest = np.where(trust <= self.trust, np.uint8(_CODES[pattern]), self.pattern)
        return Trusted(np.minimum(self.trust, trust), lowest)

    def at_least(self, trust: np.ndarray) -> "Trusted":
        return Trusted(np.maximum(self.trust, trust, dtype=np.float32), self.pattern)

    def take(self, items: Int[np.ndarray, " taken"]) -> "Trusted":
        return Trusted(self.trust[items], self.pattern[items])


class Judgement(NamedTuple):
    """`posts` holds for those that nobody has answered, and `authors` is its mean."""

    ties: Trusted
    posts: Trusted
    authors: Trusted
    findings: list[Finding]
    is_suspect: Users


def judge(ties: Ties, writings: Writings, accounts: Accounts) -> Judgement:
    followers, _, is_clear, was_doubted = accounts
    is_unknown = audiences.lacks_standing(ties)
    author, written = writings.author, np.bincount(writings.author, minlength=ties.users)
    voices = 1.0 + STANDING_READERS * ~is_unknown
    trusts = {"one_source": audiences.source_trust(ties, voices, written)}
    for kind in audiences.weaknesses(ties, is_unknown, accounts):
        trusts[kind.pattern] = np.minimum(trusts.get(kind.pattern, 1), audiences.weak_trust(ties, kind))
    of_ties = Trusted.in_full(len(ties.acts))
    of_ties = of_ties.at_most(audiences.follower_trust(followers)[ties.actor], "no_followers")
    for pattern, trust in trusts.items():
        of_ties = of_ties.at_most(trust, pattern)

    original = posting.originality(writings)
    findings = list(circles.closed_circles(ties, of_ties.trust, ~is_clear))
    findings += audiences.inflated(ties, trusts, is_unknown, followers, ~is_clear)
    is_suspect = _with(was_doubted & ~is_clear, findings)
    # Accounts of one template repost one another, which makes no audience.
    is_writer = ~_with(
        is_suspect, list(posting.templated(writings, original, np.zeros(ties.users), ~is_clear))
    )
    read = of_ties.trust * is_writer[ties.actor]
    audience = np.sqrt(ties.received(read) * ties.received(read * ties.acts))
    audience += STANDING_READERS * ties.received(read * ~is_unknown)
    findings[:0] = posting.templated(writings, original, audience, ~is_clear)
    is_suspect = _with(is_suspect, findings)

    of_ties = of_ties.at_most(~(is_suspect[ties.actor] | is_suspect[ties.influencer]), "suspect")
    of_ties = of_ties.at_least(
        is_clear[ties.influencer] | is_clear[ties.actor] & ~is_suspect[ties.influencer]
    )
    vouched = posting.flood_trust(
        written, ties.received(of_ties.trust * ties.acts), ties.received(of_ties.trust * ties.acts * voices)
    )
    of_posts = Trusted.in_full(len(author)).at_most(original, "template").at_most(vouched[author], "flood")
    # The posts of an account that does nothing but swell someone's audience count as its acts do.
    swelling = np.where(is_unknown, np.minimum.reduce([trusts[name] for name in _CROWDS]), 1)
    given = ties.given(ties.acts)
    honest = (ties.given(ties.acts * swelling) + (given == 0)) / np.maximum(given, 1)
    of_posts = of_posts.at_most(honest[author], "crowd").at_least(is_clear[author])
    mean = np.bincount(author, of_posts.trust, ties.users) / np.maximum(written, 1) + (written == 0)
    of_authors = Trusted.in_full(ties.users).at_most(np.where(is_clear, 1, vouched), "flood")
    return Judgement(of_ties, of_posts, of_authors.at_most(mean, "template"), findings, is_suspect)


def _with(users: Users, findings: list[Finding]) -> Users:
    users = users.copy()
    users[[int(finding.user) for finding in findings]] = True
    return users


def groups_of(findings: list[Finding], users: int) -> Int[np.ndarray, " user"]:
    """A label for each user, which those share who are tied by findings."""
    links = np.array([finding[:2] for finding in findings], np.int32).reshape(-1, 2)
    graph = sparse.coo_array((np.ones(len(links)), links.T), (users, users))
    return sparse.csgraph.connected_components(graph, directed=False)[1]
