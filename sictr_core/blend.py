"""The parts of a prediction, and how they are put together. NumPy alone, so it loads fast."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from sictr_core.prediction import MODEL_PARTS, relative

# What a person did: drew responses, or answered in other people's threads.
DEEDS = ("responses", "answers")
SEARCH_PARTS = tuple(f"matching {deed}" for deed in DEEDS)
POPULAR_PARTS = tuple(f"all {deed}" for deed in DEEDS)
PARTS = (*MODEL_PARTS, *SEARCH_PARTS, *POPULAR_PARTS)
# These are the same for every text.
BLIND_PARTS = ("user's mean", *POPULAR_PARTS)
HALF_LIVES = (180.0, 90.0, 45.0, 21.0, 10.0, 5.0)


class Blend(NamedTuple):
    """`weights` go with `PARTS`, and sum to one. Without `recency_days`, an absence costs nothing."""

    weights: tuple[float, ...]
    recency_days: float | None = None

    @staticmethod
    def of(weights: dict[str, float], recency_days: float | None = None) -> "Blend":
        return Blend(tuple(weights.get(part, 0.0) for part in PARTS), recency_days)

    @property
    def named(self) -> dict[str, float]:
        return {part: weight for part, weight in zip(PARTS, self.weights, strict=True) if weight}

    def score(self, parts: Float[np.ndarray, " part ..."]) -> Float[np.ndarray, "..."]:
        """`parts` may end before those that have no weight."""
        return np.tensordot(np.array(self.weights[: len(parts)], np.float32), parts, 1)

    def usual(self, means: Float[np.ndarray, "part user"]) -> Float[np.ndarray, " user"]:
        """The mean score on the known topics without popularity, from those of `MODEL_PARTS`.

        Word evidence stands in for the search, of which a night has only its own posts at hand.
        """
        return self.score(np.stack([*means, *(means[MODEL_PARTS.index("words")] for _ in SEARCH_PARTS)]))

    @property
    def blind_share(self) -> float:
        return sum(self.named.get(part, 0.0) for part in BLIND_PARTS)


def fixed_blend(nearest_weight: float, word_weight: float) -> Blend:
    """With both weights at 0, the order is the paper's."""
    rest = 1 - word_weight
    return Blend.of(
        {"Eq. 14": rest * (1 - nearest_weight), "nearest topics": rest * nearest_weight, "words": word_weight}
    )


# Where tuning starts, and all that a store with too little to validate on has.
FIRST_GUESS = Blend.of({"Eq. 14": 0.15, "nearest topics": 0.1, "words": 0.25, "matching responses": 0.5})


def half_lives(longest: float, chosen: float | None) -> tuple[float, ...]:
    """The candidates for `recency_days`, longest first."""
    return (chosen,) if chosen else (longest, *(days for days in HALF_LIVES if days < longest))


def faded(ages: Float[np.ndarray, "*shape"], half_life_days: float | None) -> Float[np.ndarray, "*shape"]:
    return np.exp2(np.maximum(ages, 0) / -(half_life_days or np.inf), dtype=np.float32)


def tally(
    users: Int[np.ndarray, " voter"],
    weights: Float[np.ndarray, " voter"],
    deeds: Float[np.ndarray, "voter deed"],
    size: int,
) -> Float[np.ndarray, "deed user"]:
    """The root of each user's votes: the tenth post on a subject says less than the first."""
    return np.sqrt([np.bincount(users, weights * column, size) for column in deeds.T], dtype=np.float32)


def scaled_parts(
    record: Float[np.ndarray, "recorded user query"],
    popularity: Float[np.ndarray, "user deed"],
    presence: Float[np.ndarray, " user"],
) -> Float[np.ndarray, "part user query"]:
    """`PARTS`, each in units of its leaders' mean.

    A `record` on a subject lasts, and counts as far as its owner is still there. `popularity` has faded.
    """
    same = [np.broadcast_to(relative(column[:, None]), record.shape[1:]) for column in popularity.T]
    return np.stack([*(relative(part * presence[:, None]) for part in record), *same])
