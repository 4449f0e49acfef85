"""Baselines that count."""

import numpy as np
from jaxtyping import Float, Int, Integer

from ttim_core.graph import Graph, sum_by
from ttim_core.reward import TypeWeights, credit_per_act, reach, vouched_posts

# ReFluence's threshold: a post with fewer answers than this started no idea.
LEAST_CHAIN = 2


def topic_mix(graph: Graph) -> Float[np.ndarray, "user topic"]:
    """The topics of what each user wrote, received and answered. It splits a score that has no topic."""
    around = graph.received(graph.is_engagement + 0.01) + sum_by(graph.actor, graph.weights, graph.size) / 100
    mix = graph.posts + graph.reposts + around + 1e-9
    return mix / mix.sum(axis=1, keepdims=True)


def topical_activity(graph: Graph) -> Float[np.ndarray, "user topic"]:
    return graph.posts + graph.reposts


def post_count(graph: Graph) -> Float[np.ndarray, " user"]:
    return topical_activity(graph).sum(axis=1)


def in_degree(graph: Graph) -> Float[np.ndarray, " user"]:
    """The distinct people who replied to, reposted, quoted or mentioned the user."""
    pairs = graph.pairs
    return np.bincount(pairs.influencer, pairs.acts > 0, graph.size)


def reach_and_activity(graph: Graph, weights: TypeWeights, zeta1: float) -> Float[np.ndarray, "user topic"]:
    """Eq. 9's reward, damped and weighed by λ as the model's is, but with no post worth more than another."""
    credit = credit_per_act(graph) * graph.trust * weights.types[graph.type]
    audience, onward = reach(graph, credit)
    written = graph.posts.sum(axis=1)
    vouched = vouched_posts(written, audience) / np.maximum(written, 1e-9)
    return graph.received(credit + onward / 2) + zeta1 * weights.post * vouched[:, None] * graph.posts


def refluence(
    author: Int[np.ndarray, " act"],
    actor: Int[np.ndarray, " act"],
    chain: Integer[np.ndarray, " act"],
    users: int,
) -> Float[np.ndarray, " user"]:
    """An approximation of Tinati et al.'s roles as one score, from acts in time order.

    An idea starter earns every act in their post's chain; its amplifier, who came first, earns the rest.
    """
    _, first, length = np.unique(chain, return_index=True, return_counts=True)
    first, length = first[length >= LEAST_CHAIN], length[length >= LEAST_CHAIN]
    return np.bincount(author[first], length, users) + np.bincount(actor[first], length - 1, users)
