"""A brief asks for all of its terms at once. NumPy alone, so it loads fast.

The terms nearest to "veterans health care" are those of Veterans Day, which is written of far more. So a
post counts as far as it has each *aspect* of a brief, and a related term as far as the best posts use it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_contracts.shapes import Float, Int
from sictr_core.prediction import TINY
from sictr_core.search import (
    LONG_TEXT,
    Similarities,
    Space,
    Terms,
    Weights,
    joined,
    nearest_terms,
    spread,
    unit,
)

MOST_ASPECTS = 8
# A related term stands for an aspect by this power of their cosine.
AFFINITY_POWER, LEAST_AFFINITY = 3, 0.02
# This is added to a related term's cosines, so that one aspect cannot rule it out.
LEAST_COSINE = 0.1
# The fit of a post that has none of the aspects.
MISSED = 0.1
# Related terms are weighed by this many posts, which are chosen by similarity times this power of their fit.
FEEDBACK_POSTS, FEEDBACK_POWER = 50, 6


def strictness(weights: Weights) -> float:
    """1 for a brief, and 0 from twice `LONG_TEXT` terms on: no post repeats all of another."""
    return float(np.clip(2 - unit(weights).sum() ** 2 / LONG_TEXT, 0, 1)) if weights.any() else 0.0


def near_terms(
    space: Space, terms: Terms, weights: Weights, to_mean: Float[np.ndarray, " modelled"]
) -> Float[np.ndarray, " modelled"]:
    """The terms near all of a brief's, by a geometric mean of cosines. A long text has those `to_mean`."""
    if not strictness(weights):
        return nearest_terms(to_mean)
    aspects = np.argsort(-weights, kind="stable")[:MOST_ASPECTS]
    directions = space.directions(terms[aspects])
    cosines, stakes = (
        np.maximum(space.along(directions), 0),
        _stakes(weights[aspects], directions @ directions.T),
    )
    return nearest_terms(np.expm1(stakes @ np.log1p(cosines / LEAST_COSINE)))


def _stakes(
    weights: Float[np.ndarray, " aspect"], cosines: Float[np.ndarray, "aspect aspect"]
) -> Float[np.ndarray, " aspect"]:
    """Shares of one. Terms that go together, as "health" and "care" do, share what one would have."""
    stakes = weights / np.maximum(np.maximum(cosines, 0).sum(axis=1), 1)
    return stakes / stakes.sum()


class Postings(NamedTuple):
    """Each use of a query's term: its `places` in the query, and its weight in one of the `entries`."""

    places: Int[np.ndarray, " use"]
    entries: Int[np.ndarray, " use"]
    weights: Float[np.ndarray, " use"]

    def cosines(self, query: Float[np.ndarray, " used"], size: int) -> Similarities:
        return np.bincount(self.entries, self.weights * query[self.places], size).astype(np.float32)


class Brief(NamedTuple):
    """Over a query's terms: the text's `own` weights, and the `nearness` of the related ones.

    The aspects are the weightiest of its own terms, and their `stakes` sum to its `strictness`.
    """

    own: Float[np.ndarray, " used"]
    nearness: Float[np.ndarray, " used"]
    rarities: Float[np.ndarray, " used"]
    stakes: Float[np.ndarray, " aspect"]
    affinities: Float[np.ndarray, "aspect used"]

    @staticmethod
    def of(
        used: Int[np.ndarray, " used"],
        terms: Terms,
        weights: Weights,
        nearness: Float[np.ndarray, " modelled"],
        rarities: Float[np.ndarray, " every"],
        spaces: Sequence[Space],
    ) -> "Brief | None":
        """From what `search.widened` took and gave. None for a long text."""
        own, near = spread(used, terms, weights, nearness)
        aspects = np.argsort(-own, kind="stable")[: min(np.count_nonzero(own), MOST_ASPECTS)]
        # Where an encoder reads most of a text, its few known words weigh little, and are not demanded.
        if not len(aspects) or not (demand := strictness(weights) * float(weights @ weights)):
            return None
        affinities = np.zeros((len(aspects), len(used)), np.float32)
        for space in spaces:
            directions = space.directions(used)
            affinities = np.maximum(affinities, directions[aspects] @ directions.T)
        affinities[np.arange(len(aspects)), aspects] = 1
        stakes = demand * _stakes(own[aspects], affinities[:, aspects])
        return Brief(own, near, rarities[used], stakes, affinities**AFFINITY_POWER)

    def focused(
        self, postings: Postings, open_to: Float[np.ndarray, " entry"]
    ) -> tuple[Float[np.ndarray, " used"], Float[np.ndarray, " entry"]]:
        """The query by relevance feedback, and each entry's fit. `open_to` is how far each may be found."""
        fits, first = self.fits(postings, len(open_to)), joined(self.own, self.nearness, self.rarities)
        worth = postings.cosines(first, len(fits)) * open_to * fits**FEEDBACK_POWER
        found = np.flatnonzero(worth)
        if len(found) == 0:
            return first, fits
        # Copies are exactly alike, so only one of them is taken.
        best = found[np.unique(worth[found], return_index=True)[1][-FEEDBACK_POSTS:]]
        voices = np.zeros(len(fits), np.float32)
        voices[best] = worth[best] / worth[best].sum()
        uses = np.bincount(postings.places, postings.weights * voices[postings.entries], len(first))
        # Together, they weigh less where many of the best posts do without any of them.
        is_related = np.zeros(len(fits), bool)
        is_related[postings.entries[(self.own == 0)[postings.places]]] = True
        total = np.linalg.norm(self.nearness) * (voices[best] @ is_related[best]) ** 2
        nearness = unit(self.nearness * np.sqrt(uses, dtype=np.float32)) * total
        # If no post has every aspect, as with a list of alternatives, the best there are still match.
        return joined(self.own, nearness, self.rarities), np.minimum(fits / fits[best].max(), 1)

    def fits(self, postings: Postings, size: int) -> Float[np.ndarray, " entry"]:
        """The geometric mean, by their stakes, of the chances that an entry has each aspect."""
        is_hit = np.zeros(size, bool)
        is_hit[postings.entries] = True
        rows, logs = (np.cumsum(is_hit) - 1)[postings.entries], np.zeros(is_hit.sum(), np.float32)
        for stake, affinities in zip(self.stakes, self.affinities, strict=True):
            uses = np.flatnonzero((affinities >= LEAST_AFFINITY)[postings.places])
            misses = np.log(np.maximum(1 - affinities, TINY))[postings.places[uses]]
            lacking = np.exp(np.bincount(rows[uses], misses, len(logs)), dtype=np.float32)
            logs += stake * np.log1p(lacking * np.float32(MISSED - 1))
        fits = np.zeros(size, np.float32)
        fits[is_hit] = np.exp(logs)
        return fits
