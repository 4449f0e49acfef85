"""From the network's logits to the published scores. Silent readers and likes join here, after training."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from ttim_core.frames import CARRIED_ACTS, ENGAGEMENT, ROOT_SHARE, ByCell, Frame
from ttim_core.graph import padded, positions_in, sum_by

# A smaller share is not published, unless it is the user's largest.
SCORE_FLOOR = 1e-5

ByTopic = Float[np.ndarray, " topic"]


class Shares(NamedTuple):
    """One interval of B without likes, and the forecast made in it. Each topic's shares rest on `acts`."""

    keys: Int[np.ndarray, " cell"]
    score: ByCell
    from_readers: ByCell
    forecast: ByCell
    acts: ByTopic


class Likes(NamedTuple):
    """An interval's posts that have likes, and the number of those known to have none."""

    author: Int[np.ndarray, " post"]
    likes: Int[np.ndarray, " post"]
    shares: Float[np.ndarray, "post topic"]
    unliked: int


class Scores(NamedTuple):
    score: ByCell
    forecast: ByCell
    score_without_likes: ByCell
    from_readers: ByCell


def mix_in(silent: ByCell, topic: Int[np.ndarray, " cell"], acts: ByTopic) -> tuple[ByTopic, ByCell]:
    """Count each like or reader as an act, until a topic's weigh as much as the `acts` behind its shares.

    Returns the part of each topic that those shares keep, and the share that each cell gains.
    """
    total = np.bincount(topic, silent, len(acts))
    kept = acts / (acts + np.minimum(total, acts))
    return kept, silent * ((1 - kept) / np.maximum(total, 1e-9))[topic]


def _softmax(frame: Frame, logits: ByCell) -> ByCell:
    """Over each topic's users."""
    topic, largest = frame.topic[:-1], np.full(frame.topics, -np.inf)
    np.maximum.at(largest, topic, logits)
    return frame.shares_of(np.exp(logits - largest[topic]))


def to_shares(frame: Frame, score: ByCell, forecast: ByCell, readers: float) -> Shares:
    """From logits to shares, scaled to the part of each topic that the evidence accounts for."""
    topic = frame.topic[:-1]
    # The forecast is proportional to log(1 + engagement); the recent averages supply its scale.
    level = frame.topic_sums(frame.traces[:, ENGAGEMENT, 1] + frame.traces[:, ROOT_SHARE, 1] ** 2)
    engagement = np.expm1(np.minimum(_softmax(frame, forecast) * level[topic], 30))
    accounted = frame.topic_sums(frame.share)[topic]
    kept, from_readers = mix_in(readers * frame.bystanders, topic, frame.acts)
    score = _softmax(frame, score) * accounted * kept[topic] + from_readers
    return Shares(frame.keys, score, from_readers, frame.shares_of(engagement) * accounted, frame.acts / kept)


def finish_scores(shares: Shares, posts: Likes) -> tuple[Int[np.ndarray, " cell"], Scores]:
    """Add the likes and drop the negligible cells. Returns the keys of the others, and their scores."""
    user, topic = np.divmod(shares.keys, len(shares.acts))
    # Where three posts in four have a like, the first is its author's own, and would reward posting in bulk.
    given = posts.likes - (len(posts.likes) > 3 * posts.unliked)
    authors, author = np.unique(posts.author, return_inverse=True)
    likes = padded(sum_by(author, posts.shares, len(authors), given))[positions_in(authors, user), topic]
    kept, from_likes = mix_in(likes, topic, shares.acts)
    score = shares.score * kept[topic] + from_likes

    # Which like-free figures are kept must not depend on the likes.
    largest = np.zeros(user.max(initial=0) + 1)
    np.maximum.at(largest, user, shares.score)
    is_kept = (np.maximum(shares.score, shares.forecast) >= SCORE_FLOOR) | (shares.score == largest[user])
    forecast, without_likes = shares.forecast * is_kept, shares.score * is_kept
    rows = (without_likes > 0) | (np.maximum(score, forecast) >= SCORE_FLOOR)
    from_readers = shares.from_readers * kept[topic]
    return shares.keys[rows], Scores(score[rows], forecast[rows], without_likes[rows], from_readers[rows])


def topic_weights(
    acts: ByTopic, is_blank: Bool[np.ndarray, " topic"], is_retired: Bool[np.ndarray, " topic"]
) -> ByTopic:
    """What each topic's shares count for. An act on no topic is worth no more than the average act."""
    is_live = ~is_blank & ~is_retired
    # A topic's shares sum to about (acts - CARRIED_ACTS) / acts.
    new = np.maximum(acts[is_live] - CARRIED_ACTS, 1e-6)
    per_act = (new / acts[is_live]).sum() / new.sum() if is_live.any() else 1
    return np.where(is_blank, np.minimum(1, per_act * acts), ~is_retired).astype(np.float32)
