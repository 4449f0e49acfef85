"""From the network's logits to the published scores. An interval's own likes join here, after training."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from data_contracts.tables.ttim import THREADS as THREADS_COLUMNS
from ttim_core import constants
from ttim_core.frames import ENGAGEMENT, REWARD, ROOT_SHARE, THREADS, ByCell, Frame

# A smaller share is not published, unless it is the user's largest.
SCORE_FLOOR = 1e-5
# The binary digits that are stored of each of the `Scores`, after the first. 15 are nearly five decimal ones.
STORED_BITS = (15, 15, 15, 7, 7, 4, 4, 4)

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
        plain, largest = scores.score_without_likes, np.zeros(user.max(initial=0) + 1, scores.score.dtype)
        np.maximum.at(largest, user, plain)
        is_kept = (np.maximum(plain, scores.forecast) >= SCORE_FLOOR) | (plain == largest[user]) & (plain > 0)
        scores = scores._replace(forecast=scores.forecast * is_kept, score_without_likes=plain * is_kept)
        rows = is_kept | (np.maximum(scores.score, scores.discounted) >= SCORE_FLOOR)
        return Shares(self.keys[rows], Scores(*(values[rows] for values in scores)), self.acts)

    def of_lists(self, weights: ByTopic) -> "Shares":
        """As shares of each list's weight, in the stored digits. A topic without one has no cells."""
        scale = np.where(weights > 0, self.acts / np.maximum(weights, 1e-9), 0).astype(np.float32)
        scale = scale[self.keys % len(weights)]
        rows = slice(None) if scale.all() else scale > 0
        columns = (
            _rounded(values[rows] * (1 if name in THREADS_COLUMNS else scale[rows]), bits)
            for name, values, bits in zip(Scores._fields, self.scores, STORED_BITS, strict=True)
        )
        scores = Scores(*columns)
        # The part has fewer digits than the whole, and could be rounded past it.
        scores = scores._replace(from_readers=np.minimum(scores.from_readers, scores.score))
        return Shares(self.keys[rows], scores, weights)


def _rounded(values: ByCell, bits: int) -> ByCell:
    """To so many bits after the first, since few distinct values compress well."""
    step = 1 << (23 - bits)
    return ((values.astype(np.float32).view(np.int32) + step // 2) & -step).view(np.float32)


def mix_in(likes: ByCell, topic: Int[np.ndarray, " cell"], acts: ByTopic) -> tuple[ByTopic, ByCell]:
    """Count each like as an act, until a topic's weigh as much as the `acts` behind its shares.

    Returns the part of each topic that those shares keep, and the share that each cell gains.
    """
    total = np.bincount(topic, likes, len(acts))
    kept = acts / (acts + np.minimum(total, acts))
    return kept, likes * ((1 - kept) / np.maximum(total, 1e-9))[topic]


def _softmax(logits: ByCell, topic: Int[np.ndarray, " cell"], topics: int) -> ByCell:
    """Over each topic's users."""
    largest = np.full(topics, -np.inf, logits.dtype)
    np.maximum.at(largest, topic, logits)
    powers = np.exp(logits - largest[topic])
    return powers / np.bincount(topic, powers, topics).astype(powers.dtype)[topic]


def _forecast(frame: Frame, logits: ByCell) -> ByCell:
    """It is proportional to log(1 + engagement). The recent averages supply its scale."""
    topic, recent = frame.topic[:-1].astype(np.intp), frame.traces[:, :, 1]
    level = frame.topic_sums(recent[:, ENGAGEMENT] + recent[:, ROOT_SHARE] ** 2)
    engagement = np.expm1(np.minimum(_softmax(logits, topic, frame.topics) * level[topic], 30))
    acts = frame.topic_sums(np.expm1(recent[:, REWARD]))
    return frame.shares_of(engagement) * (acts / (acts + constants.UNCLAIMED_ACTS))[topic]


def to_shares(frame: Frame, score: ByCell, forecast: ByCell) -> Shares:
    """From logits to shares, scaled to the part of each topic that the evidence accounts for."""
    topic, share = frame.topic[frame.active].astype(np.intp), frame.share
    plain = _softmax(np.where(share > 0, score[frame.active], -1e9), topic, frame.topics) * (share > 0)
    plain *= np.bincount(topic, share, frame.topics)[topic]
    kept, from_likes = mix_in(frame.likes, topic, frame.acts)
    earned = plain * kept[topic]
    doubted = frame.acts + np.bincount(topic, frame.doubted, frame.topics)
    rate = constants.RATES[2]
    scores = Scores(
        score=frame.spread(earned + from_likes)[:-1],
        forecast=_forecast(frame, forecast),
        score_without_likes=frame.spread(plain)[:-1],
        from_readers=frame.spread(earned * frame.readers / np.maximum(share * frame.acts[topic], 1e-30))[:-1],
        discounted=frame.spread(frame.doubted / doubted[topic])[:-1],
        threads=frame.spread(frame.threads, 1)[:-1],
        all_threads=frame.spread(frame.all_threads, 1)[:-1],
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
