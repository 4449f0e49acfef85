"""The parts of a prediction, and how they are put together. NumPy alone, so it loads fast."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from data_contracts.shapes import Float
from sictr_core.prediction import MODEL_PARTS, Scores, leaders_mean
from sictr_core.search import LONG_TEXT

# What a person did with a post: drew responses, was named in it, answered with it, or wrote it.
DEEDS = ("responses", "mentions", "answers", "posts")
POPULAR_DEEDS = ("responses", "answers")
SEARCH_PARTS = ("focus", "audience", *(f"matching {deed}" for deed in DEEDS))
POPULAR_PARTS = tuple(f"all {deed}" for deed in POPULAR_DEEDS)
PARTS = (*MODEL_PARTS, "words", *SEARCH_PARTS, *POPULAR_PARTS)
# These are the same for every text.
BLIND_PARTS = ("user's mean", *POPULAR_PARTS)
HALF_LIVES = (180.0, 90.0, 45.0, 21.0, 10.0, 5.0)
# Focus is word evidence over this power of all that a person has earned, with the floor added.
FOCUS_POWER, FOCUS_FLOOR = 0.4, 3.0
# No kind of vote has a smaller unit than this part of the responses', or a rare kind would take over.
LEAST_UNIT = 0.6
# These need a matching post. Focus would otherwise put first a specialist in one word of a brief.
_NEEDING_PARTS = (*BLIND_PARTS, "focus")
# Without one, a person keeps this part of them, and all from this summed closeness on.
UNMATCHED, ENOUGH_CLOSENESS = 0.2, 0.6
_VOTED = slice(PARTS.index("audience"), -len(POPULAR_PARTS))


class Broad(NamedTuple):
    """The `weights` for a broad text. At the `middle` narrowness they count half."""

    weights: tuple[float, ...]
    middle: float
    slope: float

    def share(self, narrowness: Float[np.ndarray, " query"]) -> Float[np.ndarray, " query"]:
        return (1 + np.tanh(self.slope * (self.middle - narrowness) / 2, dtype=np.float32)) / 2


class Blend(NamedTuple):
    """`weights` go with `PARTS`, and sum to one. Without `recency_days`, an absence costs nothing.

    Someone who has no matching post keeps the part `unmatched` of their popularity and focus.
    """

    weights: tuple[float, ...]
    recency_days: float | None = None
    unmatched: float = 1.0
    broad: Broad | None = None

    @staticmethod
    def read(values: Mapping[str, float]) -> "Blend":
        """From its `values`."""
        plain, broad = (tuple(values.get(kind + part, 0.0) for part in PARTS) for kind in ("", "broad "))
        found = Broad(broad, values["middle"], values["slope"]) if "middle" in values else None
        return Blend(plain, values.get("recency_days"), values.get("unmatched", 1.0), found)

    @property
    def values(self) -> dict[str, float]:
        found = self.named | {"unmatched": self.unmatched}
        if self.broad:
            found |= {f"broad {part}": weight for part, weight in Blend(self.broad.weights).named.items()}
            found |= {"middle": self.broad.middle, "slope": self.broad.slope}
        return found | ({"recency_days": self.recency_days} if self.recency_days else {})

    @staticmethod
    def of(weights: dict[str, float], recency_days: float | None = None) -> "Blend":
        return Blend(tuple(weights.get(part, 0.0) for part in PARTS), recency_days)

    @property
    def named(self) -> dict[str, float]:
        return {part: weight for part, weight in zip(PARTS, self.weights, strict=True) if weight}

    def score(self, parts: Float[np.ndarray, " part ..."]) -> Float[np.ndarray, "..."]:
        """`parts` may end before those that have no weight."""
        return np.tensordot(np.array(self.weights[: len(parts)], np.float32), parts, 1)

    def for_texts(
        self,
        parts: Float[np.ndarray, "part query user"],
        wording: Float[np.ndarray, "query 2"],
        matched: Scores,
    ) -> Scores:
        """`matched` sums the closeness of each person's matching posts. See `search.wording`."""
        (narrowness, lengths), weights = wording.astype(np.float32).T, np.array(self.weights, np.float32)
        broad, share = (
            (self.broad.weights, self.broad.share(narrowness)) if self.broad else (weights, 0 * lengths)
        )
        mixed = (weights + share[:, None] * (np.array(broad, np.float32) - weights))[:, None, : len(parts)]
        is_needing = np.isin(PARTS[: len(parts)], _NEEDING_PARTS)
        whole, needing = ((each @ parts.swapaxes(0, 1))[:, 0] for each in (mixed, mixed * is_needing))
        # A long text is a post, which few others match.
        at_stake = (1 - self.unmatched) / (1 + (lengths[:, None] / LONG_TEXT) ** 4)
        return whole - needing * at_stake * np.maximum(1 - matched / ENOUGH_CLOSENESS, 0)

    def usual(
        self, own: Float[np.ndarray, "part user"], words: Float[np.ndarray, " user"]
    ) -> Float[np.ndarray, " user"]:
        """The mean score on the known topics without popularity, from those of `MODEL_PARTS` and words.

        Word evidence stands in for the search, of which a night has only its own posts at hand.
        """
        return self.score(np.stack([*own, words, *(words for _ in SEARCH_PARTS)]))

    def blind_share(self, wording: tuple[float, float]) -> float:
        """The weight of the parts that ignore a text of this `search.wording`."""
        is_blind = np.isin(PARTS, BLIND_PARTS).astype(np.float32)[:, None, None]
        return self.for_texts(is_blind, np.array([wording]), np.full((1, 1), ENOUGH_CLOSENESS)).item()


def fixed_blend(nearest_weight: float, word_weight: float) -> Blend:
    """With both weights at 0, the order is the paper's."""
    rest = 1 - word_weight
    return Blend.of(
        {"Eq. 14": rest * (1 - nearest_weight), "nearest topics": rest * nearest_weight, "words": word_weight}
    )


# Where tuning starts, and all that a store with too little to validate on has.
FIRST_GUESS = Blend.of(
    {"words": 0.3, "focus": 0.18, "audience": 0.27, "matching responses": 0.1, "matching mentions": 0.15}
)


def half_lives(longest: float, chosen: float | None) -> tuple[float, ...]:
    """The candidates for `recency_days`, longest first."""
    return (chosen,) if chosen else (longest, *(days for days in HALF_LIVES if days < longest))


def faded(ages: Float[np.ndarray, "*shape"], half_life_days: float | None) -> Float[np.ndarray, "*shape"]:
    return np.exp2(np.maximum(ages, 0) / -(half_life_days or np.inf), dtype=np.float32)


def presence(absences: Float[np.ndarray, "*shape"], days: float | None) -> Float[np.ndarray, "*shape"]:
    """What a record counts after an absence: half after `days`, a quarter after five times as long."""
    return 1 / np.sqrt(1 + np.maximum(absences, 0) * (3 / (days or np.inf)), dtype=np.float32)


def record_of(
    own: Float[np.ndarray, "own query user"],
    words: Scores,
    passed: Scores,
    votes: Float[np.ndarray, "deed query user"],
    earned: Float[np.ndarray, " user"],
) -> Float[np.ndarray, "recorded query user"]:
    """`PARTS` but for popularity. Votes count by their root: the tenth post says less than the first.

    `passed` are the votes that the nearest posts' writers hand on, and `earned` is credit on any subject.
    """
    focus = words / (earned + np.float32(FOCUS_FLOOR)) ** FOCUS_POWER
    return np.stack([*own, words, focus, np.sqrt(passed), *np.sqrt(votes)], dtype=np.float32)


def scaled_parts(
    record: Float[np.ndarray, "recorded query user"],
    popularity: Float[np.ndarray, "deed query user"],
    present: Float[np.ndarray, "#query user"],
) -> Float[np.ndarray, "part query user"]:
    """`PARTS`, each in units of its leaders' mean.

    A `record` on a subject lasts, and counts as far as its owner is still there. `popularity` has faded.
    """
    parts = np.concatenate([record * present, np.sqrt(popularity)])
    units = leaders_mean(parts)
    units[_VOTED] = np.maximum(units[_VOTED], LEAST_UNIT * units[PARTS.index("matching responses")])
    return parts / units
