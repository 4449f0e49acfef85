"""From the network's logits to the published scores. An interval's own likes join here, after training."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from ttim_core import constants
from ttim_core.frames import ENGAGEMENT, REWARD, ROOT_SHARE, THREADS, ByCell, Frame

# A smaller share is not published, unless it is the user's largest.
SCORE_FLOOR = 1e-5

ByTopic = Float[np.ndarray, " topic"]


class Scores(NamedTuple):
    """The figures of SCORES."""

    score: ByCell
    forecast: ByCell
    score_without_likes: ByCell
    from_readers: ByCell
    discounted: ByCell
    threads: ByCell
    all_threads: ByCell
    forecast_threads: ByCell


class Shares(NamedTuple):
    """One interval of B, and the forecast made in it. Each topic's shares rest on `acts`."""

    keys: Int[np.ndarray, " cell"]
    scores: Scores
    acts: ByTopic

    def published(self) -> "Shares":
        """Without the negligible cells. Which like-free figures are kept does not depend on the likes."""
        user, scores = self.keys // len(self.acts), self.scores
        plain, largest = scores.score_without_likes, np.zeros(user.max(initial=0) + 1)
        np.maximum.at(largest, user, plain)
        is_kept = (np.maximum(plain, scores.forecast) >= SCORE_FLOOR) | (plain == largest[user]) & (plain > 0)
        scores = scores._replace(forecast=scores.forecast * is_kept, score_without_likes=plain * is_kept)
        rows = is_kept | (np.maximum(scores.score, scores.discounted) >= SCORE_FLOOR)
        return Shares(self.keys[rows], Scores(*(values[rows] for values in scores)), self.acts)


def mix_in(likes: ByCell, topic: Int[np.ndarray, " cell"], acts: ByTopic) -> tuple[ByTopic, ByCell]:
    """Count each like as an act, until a topic's weigh as much as the `acts` behind its shares.

    Returns the part of each topic that those shares keep, and the share that each cell gains.
    """
    total = np.bincount(topic, likes, len(acts))
    kept = acts / (acts + np.minimum(total, acts))
    return kept, likes * ((1 - kept) / np.maximum(total, 1e-9))[topic]


def _softmax(frame: Frame, logits: ByCell) -> ByCell:
    """Over each topic's users."""
    topic, largest = frame.topic[:-1], np.full(frame.topics, -np.inf)
    np.maximum.at(largest, topic, logits)
    return frame.shares_of(np.exp(logits - largest[topic]))


def _forecast(frame: Frame, logits: ByCell) -> ByCell:
    """It is proportional to log(1 + engagement). The recent averages supply its scale."""
    topic, recent = frame.topic[:-1], frame.traces[:, :, 1]
    level = frame.topic_sums(recent[:, ENGAGEMENT] + recent[:, ROOT_SHARE] ** 2)
    engagement = np.expm1(np.minimum(_softmax(frame, logits) * level[topic], 30))
    acts = frame.topic_sums(np.expm1(recent[:, REWARD]))
    return frame.shares_of(engagement) * (acts / (acts + constants.UNCLAIMED_ACTS))[topic]


def to_shares(frame: Frame, score: ByCell, forecast: ByCell) -> Shares:
    """From logits to shares, scaled to the part of each topic that the evidence accounts for."""
    topic, share = frame.topic[:-1], frame.share[:-1]
    plain = _softmax(frame, np.where(share > 0, score, -1e9)) * (share > 0) * frame.topic_sums(share)[topic]
    kept, from_likes = mix_in(frame.likes[:-1], topic, frame.acts)
    from_readers = plain * kept[topic] * frame.readers / np.maximum(share * frame.acts[topic], 1e-30)
    rate = constants.RATES[2]
    scores = Scores(
        score=plain * kept[topic] + from_likes,
        forecast=_forecast(frame, forecast),
        score_without_likes=plain,
        from_readers=from_readers,
        discounted=frame.doubted / (frame.acts + frame.topic_sums(frame.doubted))[topic],
        threads=frame.threads,
        all_threads=frame.all_threads,
        forecast_threads=np.maximum(frame.traces[:-1, THREADS, 2] * (1 - (1 - rate) ** frame.age) / rate, 1),
    )
    return Shares(frame.keys, scores, frame.acts)


def list_weights(
    acts: ByTopic, is_blank: Bool[np.ndarray, " topic"], is_retired: Bool[np.ndarray, " topic"]
) -> tuple[ByTopic, float]:
    """The acts behind each topic's published shares, and behind those of all topics together.

    The blank topic rests on no fewer than the average one, or a sum over topics would make much of it.
    """
    is_live = ~is_blank & ~is_retired
    usual = acts[is_live].mean() if is_live.any() else 0
    return np.where(is_blank, np.maximum(acts, usual), acts * is_live), float(acts[~is_retired].sum())
