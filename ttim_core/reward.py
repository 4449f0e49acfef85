"""The reward w: Eq. 9's reach and activity, split by topic and made hard to game. Its unit is one act."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Real
from scipy import sparse

from ttim_core.audience import answer_weights, bystanders, pending_answers
from ttim_core.graph import REPLY, Graph, Kind, padded, sum_by

# A circle is a group whose members all reach one another by acts. Its acts count half when there are this
# many and no outsider joins in. A circle larger than the second figure is the community itself.
CIRCLE_ACTS = 4.0
LARGEST_CIRCLE = 50
# An actor's attention is finite: with this many ties, each counts 1/√2.
ATTENTION_SPAN = 10.0
# An act received vouches for this many posts. Posts beyond those count for almost nothing.
POSTS_PER_ACT = 2.0
# The weight of the logarithm of an audience that is reached at second hand.
FURTHER_AUDIENCE = 0.5
# Someone whom the user answers too is partly just being polite.
RETURNED_TIE = 0.5
# From about this many posts on, a user's choice of topics says what they specialise in.
SPECIALIST_POSTS = 10.0

ByTopic = Float[np.ndarray, "user topic"]


class TypeWeights(NamedTuple):
    """The weight of an act of each type (λ), and of a post. The average act of engagement weighs 1."""

    types: Float[np.ndarray, " type"]
    post: float


class UserFeatures(NamedTuple):
    """`engagement` is Y_t less closed circles. `audience` is one damped hop, and `reach` is two.

    `posts` are those that an audience vouches for, and `activity` weighs them by who could have read them.
    `pending` and `bystanders` are estimates (see `audience`), and so no part of the reward.
    """

    engagement: ByTopic
    audience: ByTopic
    reach: ByTopic
    posts: ByTopic
    activity: ByTopic
    reposts: ByTopic
    given: ByTopic
    pending: ByTopic
    bystanders: ByTopic

    def reward(self, zeta1: float) -> ByTopic:
        return self.reach + np.float32(zeta1) * self.activity


def circle_discount(graph: Graph) -> Float[np.ndarray, " edge"]:
    """Next to nothing for acts inside a small circle that talks only to itself, and 1 for all others."""
    if graph.size == 0:
        return np.zeros(0)
    acts = graph.count * graph.is_engagement
    circles, circle_of = sparse.csgraph.connected_components(graph.ties(), connection="strong")
    circle = circle_of[graph.influencer]
    is_inside = circle == circle_of[graph.actor]
    inside, outside = (np.bincount(circle, acts * side, circles) for side in (is_inside, ~is_inside))
    is_small = np.bincount(circle_of) <= min(LARGEST_CIRCLE, graph.size / 2)
    return 1 / (1 + is_inside * (is_small * inside / (CIRCLE_ACTS + 2 * outside))[circle] ** 2)


def credit_per_act(graph: Graph) -> Float[np.ndarray, " edge"]:
    """What is left of an act after damping repeats, exchanges and actors who answer everyone."""
    pairs = graph.pairs
    acts = pairs.acts
    # An exchange counts once, however long it goes on.
    returned = np.maximum(np.minimum(acts, padded(acts)[pairs.reverse]) - 1, 0)
    kept = np.where(graph.is_engagement, (1 - returned / np.maximum(acts, 1))[pairs.of_edge], 1) * graph.count
    credit = np.minimum(kept, 1 + np.log(np.maximum(kept, 1))) / graph.count
    # Hashtags and follows draw on a span of their own, so that they do not dilute an actor's answers.
    spender = 2 * graph.actor + graph.is_engagement
    return credit / np.sqrt(1 + (np.bincount(spender)[spender] - 1) / ATTENTION_SPAN)


def vouched_posts(
    written: Float[np.ndarray, " user"], audience: Real[np.ndarray, " user"]
) -> Float[np.ndarray, " user"]:
    return np.minimum(written, np.sqrt(np.log2(1 + written)) + POSTS_PER_ACT * audience)


def _specialised(activity: ByTopic) -> ByTopic:
    """Moves each user's activity towards the topics on which they write more than the community does.

    A short post's topic shares are vague, so a prolific writer would otherwise lead every topic.
    """
    usual = activity.sum(axis=0) / max(activity.sum(), 1e-9) + 1e-9
    tilted = activity * (activity / usual + SPECIALIST_POSTS)
    return tilted * (activity.sum(axis=1) / np.maximum(tilted.sum(axis=1), 1e-9))[:, None]


def measure(graph: Graph, type_weights: TypeWeights) -> UserFeatures:
    """Reach is Eq. 9's Σ_j A_ij (1 + Σ_k A_jk), with k ≠ i and the second hop on a log scale."""
    pairs = graph.pairs
    discount = circle_discount(graph) * graph.trust
    trust = credit_per_act(graph) * discount
    credit = trust * type_weights.types[graph.type]
    strength = np.bincount(pairs.of_edge, credit * graph.count, len(pairs.actor))
    audience_of = np.bincount(pairs.influencer, strength, graph.size)
    onward = np.log1p(np.maximum(audience_of[pairs.actor] - padded(strength)[pairs.reverse], 0))
    is_returned = padded(pairs.acts)[pairs.reverse] > 0
    hops = (1 + FURTHER_AUDIENCE * onward) * np.where(is_returned, RETURNED_TIE, 1)

    written = graph.posts.sum(axis=1)
    doubted = graph.authored((1 - graph.timeline.trust) * (graph.timeline.kind != Kind.REPOST)).sum(axis=1)
    vouched = vouched_posts(written, audience_of) * np.maximum(written - doubted, 0)
    vouched = (vouched / np.maximum(written, 1e-9) ** 2).astype(np.float32)[:, None]
    # A reply is also read by the others who answer the same person.
    others = np.log1p(np.maximum(audience_of[pairs.influencer] - strength, 0))[pairs.of_edge]
    overheard = sum_by(
        graph.actor, graph.weights, graph.size, FURTHER_AUDIENCE * others * (graph.type == REPLY)
    )
    counted, trusted = answer_weights(graph, discount, trust)
    return UserFeatures(
        engagement=graph.received(graph.is_engagement * discount),
        audience=graph.received(credit),
        reach=graph.received(credit * hops[pairs.of_edge]),
        posts=graph.posts * vouched,
        activity=np.float32(type_weights.post) * _specialised((graph.posts + overheard) * vouched),
        reposts=graph.reposts,
        given=sum_by(graph.actor, graph.weights, graph.size, graph.is_engagement),
        pending=graph.authored(pending_answers(graph.timeline, counted)) * vouched,
        bystanders=graph.authored(bystanders(graph.timeline, trusted)) * vouched,
    )
