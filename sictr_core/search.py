"""From a text to the posts that mean the same, and from those to votes. NumPy alone, so it loads fast.

A *term* is a stem. A post is a unit vector over its terms. A text is widened with the terms that lie near it
in a space of word vectors, so a search needs no vector for any post, and new vectors no new index.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_contracts.shapes import Float, Int
from sictr_core.prediction import TINY, largest

Terms = Int[np.ndarray, " term"]
Weights = Float[np.ndarray, " term"]
Vectors = Float[np.ndarray, "modelled width"]
Similarities = Float[np.ndarray, " entry"]

RELATED_TERMS, MOST_TERMS = 60, 120
# What the related terms weigh together, where the text's own have 1.
RELATED_WEIGHT = 3.0
# A term that has been used this often says half of what its rarity suggests.
FEW_USES = 5
# A term below this part of the heaviest changes no order, and common ones cost most to look up.
LEAST_WEIGHT = 0.02
# A tenth of the entries vote, within these bounds.
FEWEST_VOTERS, MOST_VOTERS = 1000, 10_000
SHARPNESS = 1.5
# Someone whose ties are this strong in all hands on half of their votes.
FEW_TIES = 5
# A post that is trusted less is hard to find and teaches no meanings, and such an act makes no audience.
LEAST_TRUST = 0.05
# A post matches from this part of the best posts' similarity, and never below the floor.
MATCH_SHARE, MATCH_FLOOR, BEST_POSTS = 0.3, 0.1, 10
LEAST_COVER = 0.9
# A text of this many terms is half a brief and half a post.
LONG_TEXT = 6


def unit(rows: Float[np.ndarray, "*row width"]) -> Float[np.ndarray, "*row width"]:
    return rows / (np.sqrt(np.einsum("...w,...w->...", rows, rows))[..., None] + np.float32(TINY))


def centred(vectors: Vectors) -> Vectors:
    return vectors - vectors.mean(axis=0) if vectors.size else vectors


class Space(NamedTuple):
    """Centred vectors of the commonest terms. A term without one has zeros."""

    vectors: Vectors
    lengths: Float[np.ndarray, " modelled"]

    @staticmethod
    def of(vectors: Vectors) -> "Space":
        return Space(vectors, np.sqrt(np.einsum("mw,mw->m", vectors, vectors)) + np.float32(TINY))

    def meaning(
        self, terms: Terms, weights: Float[np.ndarray, "*text term"]
    ) -> Float[np.ndarray, "*text width"]:
        is_modelled = terms < len(self.vectors)
        return weights[..., is_modelled] @ self.vectors[terms[is_modelled]]

    def directions(self, terms: Terms) -> Float[np.ndarray, "term width"]:
        return unit(self.vectors.take(terms, axis=0, mode="clip")) * (terms < len(self.vectors))[:, None]

    def along(self, meaning: Float[np.ndarray, "*text width"]) -> Float[np.ndarray, "*text modelled"]:
        """In proportion to each term's cosine."""
        return meaning @ self.vectors.T / self.lengths


def nearest_terms(cosines: Float[np.ndarray, " modelled"]) -> Float[np.ndarray, " modelled"]:
    """Unit weights for the `RELATED_TERMS` nearest terms, by their cosine above the next one's."""
    floor = largest(cosines, min(RELATED_TERMS, len(cosines) // 10) + 1)[-1]
    return unit(np.maximum(cosines - max(floor, 0), 0))


def emphasis(
    repeats: Float[np.ndarray, "*text term"], uses: Weights, rarities: Weights
) -> Float[np.ndarray, "*text term"]:
    """What each of a text's terms says about its subject. One that has hardly been used says little."""
    return (np.sqrt(repeats) * rarities * uses / (uses + FEW_USES)).astype(np.float32)


def wording(weights: Weights, rarities: Weights) -> tuple[float, float]:
    """A unit query's narrowness, which rare terms raise and many lower, and its length in equal terms."""
    return float(weights**2 @ rarities - np.log(max(weights.sum(), 1))), float(weights.sum() ** 2)


def related(spaces: Sequence[Float[np.ndarray, " _modelled"]]) -> Float[np.ndarray, " _longest"]:
    """The mean of what each space finds near."""
    nearness = np.zeros(max(map(len, spaces), default=0), np.float32)
    for found in spaces:
        nearness[: len(found)] += found / len(spaces)
    return nearness


def spread(
    used: Int[np.ndarray, " used"], terms: Terms, weights: Weights, nearness: Float[np.ndarray, " modelled"]
) -> tuple[Float[np.ndarray, " used"], Float[np.ndarray, " used"]]:
    """The text's own weight and the nearness of each of the `used` terms."""
    own, near = np.zeros((2, max(used.max(initial=0), terms.max(initial=0), len(nearness)) + 1), np.float32)
    own[terms], near[: len(nearness)] = weights, nearness
    return own[used], near[used]


def joined(own: Weights, nearness: Weights, rarities: Weights) -> Weights:
    return unit(((own + RELATED_WEIGHT * nearness) * rarities).astype(np.float32))


def widened(
    terms: Terms,
    weights: Weights,
    nearness: Float[np.ndarray, " modelled"],
    rarities: Float[np.ndarray, " every"],
) -> tuple[Int[np.ndarray, " used"], Float[np.ndarray, " used"]]:
    """A unit query of the text's own terms and the related ones."""
    used = np.union1d(terms, np.flatnonzero(nearness > 0))
    query = joined(*spread(used, terms, weights, nearness), rarities[used])
    kept = np.argsort(-query, kind="stable")[:MOST_TERMS]
    kept = np.sort(kept[query[kept] > LEAST_WEIGHT * query.max(initial=0)])
    return used[kept], unit(query[kept])


def vouched(similarities: Similarities, trust: Float[np.ndarray, " entry"]) -> Similarities:
    """Posts that are all but disregarded must not crowd others out. For any other, trust is in its credit."""
    return similarities * np.minimum(trust / np.float32(LEAST_TRUST), 1)


def voters(size: int) -> int:
    return min(max(size // 10, FEWEST_VOTERS), MOST_VOTERS)


def votes(
    similarities: Similarities, count: int
) -> tuple[Int[np.ndarray, " voter"], Float[np.ndarray, " voter"]]:
    """The `count` nearest entries, each weighted by how far it is above the first that is left out."""
    rows = np.flatnonzero(similarities > 0)
    found = similarities[rows]
    floor = largest(found, count + 1)[-1] if len(found) > count else 0
    if floor == found.max(initial=0):  # all alike, as copies are
        floor = 0
    above = np.flatnonzero(found > floor)
    return rows[above], (found[above] - floor) ** SHARPNESS


def handed_on(acts: Float[np.ndarray, " tie"], actors: Int[np.ndarray, " tie"]) -> Float[np.ndarray, " tie"]:
    """The part of a writer's votes that goes to each of those whom they respond to."""
    strengths = np.sqrt(acts)
    return (strengths / (np.bincount(actors, strengths)[actors] + FEW_TIES)).astype(np.float32)


def nearness_to_best(similarities: Similarities) -> Similarities:
    """1 for a post as near as the best few."""
    best = largest(similarities, BEST_POSTS).mean() if len(similarities) else 1
    return np.minimum(similarities / (best + TINY), 1)


def closeness(
    similarities: Similarities, covered: Float[np.ndarray, " entry"], weights: Float[np.ndarray, " used"]
) -> Similarities:
    """That nearness for a post that matches, and 0 for any other.

    `covered` sums the query's `weights` of the terms that a post has. Without it, a very short post would
    match by one incidental word, and "General Electric" would be as near as any to "electric cars".
    """
    heaviest = np.sort(weights)[-2:]
    near = nearness_to_best(similarities) * np.sqrt(
        np.minimum(covered / (heaviest.sum() + TINY), 1), dtype=np.float32
    )
    is_covered = covered >= LEAST_COVER * heaviest.max(initial=0)
    return near * ((near >= MATCH_SHARE) & (similarities >= MATCH_FLOOR) & is_covered)
