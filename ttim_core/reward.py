"""The reward w: Eq. 9's reach and activity, split by topic and valued as the community values them.

Its unit is one act: an interval's reward sums to the posts and the responses that count in it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Real

from data_contracts.settings.ttim import TtimSettings
from ttim_core import constants
from ttim_core.audience import answer_weights, bystanders, pending_answers
from ttim_core.graph import Graph, Kind, padded, sum_by
from ttim_core.learning import Design
from ttim_core.places import ByPost, Places
from ttim_core.worth import ANSWERS, ONWARD, READERS, WRITING, Appraisal, Experience, appraise, describe

# A repost, or a post that nobody trusts, earns next to nothing, which still gives its author a rank.
TRACE = 1e-4

ByTopic = Float[np.ndarray, "user topic"]
ByEdge = Float[np.ndarray, " edge"]


class TypeWeights(NamedTuple):
    """The weight of an act of each type (λ), and of a post. The average act of engagement weighs 1."""

    types: Float[np.ndarray, " type"]
    post: float


class UserFeatures(NamedTuple):
    """`engagement` is the trusted part of Y_t, and `posts` are those that count. `pending` is an estimate."""

    engagement: ByTopic
    posts: ByTopic
    reposts: ByTopic
    given: ByTopic
    pending: ByTopic


class Counted(NamedTuple):
    """An interval's posts and responses, counted but not yet valued. Nothing earlier bears on them.

    `loose` are the acts on no post of the interval: as answers, and by the answerers' own audience.
    `doubted_acts` and `doubted_posts` are what distrust took away. `total` is all that counts.
    """

    graph: Graph
    places: Places
    design: Design
    loose: Float[np.ndarray, "2 edge"]
    doubted_acts: ByEdge
    doubted_posts: ByPost
    total: float


class Reward(NamedTuple):
    """`by_post` and `by_edge` are the terms of `by_user`: posts, and acts on no post of the interval.

    `as_it_fell` has the same acts, all on their own topics, as a forecast needs them. `readers` is the part
    of `by_user` which silent readers gave, and `doubted` what it would gain if all were trusted.
    """

    by_user: ByTopic
    as_it_fell: ByTopic
    by_post: ByPost
    by_edge: ByEdge
    readers: ByTopic
    doubted: ByTopic
    appraisal: Appraisal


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
    return credit / np.sqrt(1 + (np.bincount(spender)[spender] - 1) / constants.ATTENTION_SPAN)


def vouched_posts(
    written: Real[np.ndarray, " user"], audience: Real[np.ndarray, " user"]
) -> Float[np.ndarray, " user"]:
    """Posts count in full as far as an audience vouches for them."""
    allowed = constants.FREE_POSTS + constants.POSTS_PER_ACT * audience
    return np.minimum(written, allowed + np.log1p(np.maximum(written - allowed, 0)))


def _distinctive(acts: ByTopic, is_blank: Bool[np.ndarray, " topic"]) -> ByTopic:
    """Each user's acts count on a topic only beyond about twice an even spread. The rest have none."""
    if not is_blank.any():
        return acts
    totals = acts @ np.ones(len(is_blank), np.float32)
    rows = np.flatnonzero(totals)
    own, totals = acts[rows], totals[rows, None]
    even = 2 / max(int((own.any(axis=0) | is_blank).sum()) + 1, 3)
    beyond, split = np.maximum(own - totals * even, 0) / (1 - even), np.zeros_like(acts)
    split[rows] = beyond + np.maximum(totals - beyond.sum(axis=1, keepdims=True), 0) * is_blank
    return split


def reach(graph: Graph, credit: ByEdge) -> tuple[Real[np.ndarray, " user"], ByEdge]:
    """Eq. 9's Σ_j A_ij (1 + Σ_k A_jk): each user's first hop, and the log of each act's second, k ≠ i."""
    pairs = graph.pairs
    strength = np.bincount(pairs.of_edge, credit * graph.count, len(pairs.actor))
    audience = np.bincount(pairs.influencer, strength, graph.size)
    onward = np.log1p(np.maximum(audience[pairs.actor] - padded(strength)[pairs.reverse], 0))
    return audience, credit * onward[pairs.of_edge]


def printed_reach(graph: Graph, type_weights: Float[np.ndarray, " type"]) -> Float[np.ndarray, " user"]:
    """Eq. 9's Σ_j A_ij (1 + Σ_k A_jk), undamped and with no topic."""
    strength = graph.count * type_weights[graph.type]
    first_hop = np.bincount(graph.influencer, strength, graph.size)
    return np.bincount(graph.influencer, strength * (1 + first_hop[graph.actor]), graph.size).astype(
        np.float32
    )


def count_acts(
    graph: Graph, type_weights: TypeWeights, settings: TtimSettings
) -> tuple[Counted, UserFeatures]:
    posts, places = graph.timeline, Places(graph.timeline)
    face = credit_per_act(graph) * type_weights.types[graph.type]
    credit = face * graph.trust
    audience, onward = reach(graph, credit)
    is_own = posts.kind != Kind.REPOST
    written = np.bincount(posts.author + 1, is_own, graph.size + 1)[1:]
    vouched = padded(vouched_posts(written, audience) / np.maximum(written, 1), 1)[posts.author]
    counted = vouched * posts.trust * is_own

    answering = answer_weights(graph, credit)
    parts = np.empty((4, places.count), np.float32)
    parts[WRITING] = settings.zeta1 * type_weights.post * counted + TRACE
    parts[ANSWERS] = places.drawn(answering)
    parts[ONWARD] = places.drawn(padded(onward)[graph.edge_of_post])
    parts[READERS] = settings.readers * vouched * posts.trust * bystanders(places, answering)

    loose = 1 - np.bincount(graph.edge_of_post + 1, minlength=len(credit) + 1)[1:] / graph.count
    is_present = written + np.bincount(graph.influencer, graph.is_engagement, graph.size) > 0
    # A stray mention or a late answer says little. Many say as much as answers do.
    loose_acts = np.bincount(graph.influencer, loose * credit * graph.count, graph.size)
    loose *= (is_present * loose_acts / (loose_acts + constants.LOOSE_ACTS))[graph.influencer]
    acts = Counted(
        replace(graph),  # without what it has cached
        places,
        describe(places, parts, answering),
        np.array([loose * credit, loose * onward], np.float32),
        (face - credit).astype(np.float32),
        (settings.zeta1 * type_weights.post * (1 - posts.trust) * is_own).astype(np.float32),
        float(counted.sum() + credit @ graph.count),
    )
    pending = pending_answers(posts, answer_weights(graph, graph.trust))
    return acts, UserFeatures(
        engagement=graph.received(graph.is_engagement * graph.trust),
        posts=graph.authored(counted),
        reposts=graph.reposts,
        given=sum_by(graph.actor, graph.weights, graph.size, graph.is_engagement),
        pending=graph.authored(pending * vouched * posts.trust),
    )


def measure(acts: Counted, earlier: Experience) -> Reward:
    graph, appraisal = acts.graph, appraise(acts.graph, acts.places, acts.design, earlier)
    # An act on no post of this interval is worth what the average part of its kind is worth on one.
    parts = acts.design.parts
    rates = np.exp(earlier.likes.weights[-len(parts) :])
    per_term = rates @ parts.sum(axis=1) / max(appraisal.terms.sum(), 1e-30)
    by_post = per_term * appraisal.terms.sum(axis=0) * (graph.timeline.author >= 0)
    # What an asker gets late is more help.
    by_edge = rates[[ANSWERS, ONWARD]] @ acts.loose * appraisal.giving[graph.influencer]
    scale = acts.total / max(by_post.sum() + by_edge @ graph.count, 1e-30) if acts.total > TRACE else 1.0
    by_post, by_edge = scale * by_post * appraisal.kept, scale * by_edge

    doubted = graph.received(scale * rates[ANSWERS] * acts.doubted_acts)
    doubted += graph.authored(scale * rates[WRITING] * acts.doubted_posts)
    readers = graph.authored(scale * per_term * appraisal.terms[READERS] * appraisal.kept)
    as_it_fell, received = graph.authored(by_post), graph.received(by_edge)
    # A famous name is mentioned and passed on whatever the subject, and would lead every topic.
    by_user = as_it_fell + _distinctive(received, graph.is_blank)
    as_it_fell += received
    return Reward(by_user, as_it_fell, by_post, by_edge, readers, doubted, appraisal)
