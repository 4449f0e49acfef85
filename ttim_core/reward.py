"""The reward w: Eq. 9's reach and activity, split by topic and made hard to game. Its unit is one act."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ttim_core.graph import IS_ENGAGEMENT, Graph, padded, sum_by

# Two users who each answer the other this often are having a private exchange: their acts count half.
EXCHANGE_ACTS = 4.0
# An actor's attention is finite: with this many ties, each counts 1/√2.
ATTENTION_SPAN = 10.0
# An act received vouches for this many posts. Posts beyond those count only logarithmically.
POSTS_PER_ACT = 2.0

ByTopic = Float[np.ndarray, "user topic"]


class Measures(NamedTuple):
    """`engagement` is Y_t less private exchanges. `audience` is one damped hop, and `reach` is two."""

    engagement: ByTopic
    audience: ByTopic
    reach: ByTopic
    activity: ByTopic
    reposts: ByTopic
    given: ByTopic

    def reward(self, zeta1: float) -> ByTopic:
        return self.reach + np.float32(zeta1) * self.activity


def exchange_discount(graph: Graph) -> Float[np.ndarray, " edge"]:
    pairs = graph.pairs
    acts = pairs.counts[:, IS_ENGAGEMENT].sum(axis=1)
    mutual = np.minimum(acts, padded(acts)[pairs.reverse])
    return (1 / (1 + (mutual / EXCHANGE_ACTS) ** 2))[pairs.of_edge]


def credit_per_act(graph: Graph) -> Float[np.ndarray, " edge"]:
    """What is left of an act after damping repeats, private exchanges and actors who answer everyone."""
    repeats = (1 + np.log(graph.count)) / graph.count
    credit = repeats * exchange_discount(graph)
    # Hashtags and follows draw on a span of their own, so that they do not dilute an actor's answers.
    spender = 2 * graph.actor + graph.is_engagement
    return credit / np.sqrt(1 + (np.bincount(spender)[spender] - 1) / ATTENTION_SPAN)


def measure(graph: Graph, type_weights: Float[np.ndarray, " type"]) -> Measures:
    """Reach is Eq. 9's Σ_j A_ij (1 + Σ_k A_jk), with k ≠ i and the second hop on a log scale."""
    pairs = graph.pairs
    credit = credit_per_act(graph) * type_weights[graph.type]
    strength = np.bincount(pairs.of_edge, credit * graph.count, len(pairs.actor))
    audience_of = np.bincount(pairs.influencer, strength, graph.size)
    onward = np.maximum(audience_of[pairs.actor] - padded(strength)[pairs.reverse], 0)

    audience = graph.received(credit)
    posts = graph.posts.sum(axis=1)
    vouched = np.minimum(posts, np.log2(1 + posts) + POSTS_PER_ACT * audience_of)
    return Measures(
        engagement=graph.received(graph.is_engagement * exchange_discount(graph)),
        audience=audience,
        reach=graph.received(credit * (1 + np.log1p(onward))[pairs.of_edge]),
        activity=graph.posts * (vouched / np.maximum(posts, 1e-9)).astype(np.float32)[:, None],
        reposts=graph.reposts,
        given=sum_by(graph.actor, graph.weights, graph.size, graph.is_engagement),
    )


def share_with_likes(
    share: Float[np.ndarray, " cell"],
    likes: Float[np.ndarray, " cell"],
    topic: Int[np.ndarray, " cell"],
    acts: Float[np.ndarray, " topic"],
) -> Float[np.ndarray, " cell"]:
    """Count a like as an act, until a topic's likes weigh as much as the `acts` behind its shares."""
    total = np.bincount(topic, likes, len(acts))
    weight = np.minimum(total, acts)
    return (share * acts[topic] + likes * (weight / np.maximum(total, 1e-9))[topic]) / (acts + weight)[topic]
