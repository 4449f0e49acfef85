"""What each post is worth in its community: the likes that it can expect, told from its thread alone.

An interval is valued with what earlier ones taught, and only then are its own likes learned from.
"""

import json
from functools import partial
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ttim_core import constants
from ttim_core.graph import Graph, Kind, padded, positions_in
from ttim_core.learning import Belief, Design, learn
from ttim_core.places import ByPost, Places

PARTS = WRITING, ANSWERS, ONWARD, READERS = range(4)
PART_NAMES = ("writing", "answers", "the answerers' own audience", "silent readers")
# An author's record: threads opened, and questions; thanks and likes, each drawn and expected.
RECORD = OPENINGS, QUESTIONS, THANKS, EXPECTED_THANKS, LIKES, EXPECTED_LIKES = range(6)

# The weights by name, under "thanks", "slopes" and "rates".
Prior = dict[str, dict[str, float]]


class Experience(NamedTuple):
    """What earlier intervals taught: which posts get thanks and likes, and the record of each of `users`."""

    thanks: Belief
    likes: Belief
    users: Int[np.ndarray, " user"] = np.zeros(0, np.int64)
    records: Float[np.ndarray, "user record"] = np.zeros((0, len(RECORD)), np.float32)


def experience_from(prior: Prior) -> Experience:
    thanks, slopes, rates = (
        np.array([*prior[name].values()], float) for name in ("thanks", "slopes", "rates")
    )
    return Experience(Belief.around(np.append(thanks, 0)), Belief.around(np.append(slopes, rates)))


# What other communities taught. `tests.benchmarks.worth_prior` fits it.
PRIOR: Prior = json.loads(files("ttim_core").joinpath("worth_prior.json").read_text())
FEATURES = list(PRIOR["slopes"])
FROM_THANKS = [FEATURES.index(name) for name in ("thanks to expect", "author's thanks")]


def factors(experience: Experience) -> list[tuple[str, bool, float]]:
    """The rows of WORTH."""
    slopes, rates = np.split(experience.likes.weights, [-len(PARTS)])
    parts = zip(PART_NAMES, np.exp(rates - rates[WRITING]), strict=True)
    features = zip(FEATURES, np.exp(slopes), strict=True)
    return [
        *((name, True, rate) for name, rate in parts),
        *((name, False, slope) for name, slope in features),
    ]


class Appraisal(NamedTuple):
    """`terms` sum to each post's worth, on no set scale. `earned` is the part that is no request for help."""

    terms: Float[np.ndarray, "part post"]
    earned: ByPost
    experience: Experience
    design: Design


def _appeal(observed: ByPost, expected: ByPost) -> ByPost:
    """The gamma-Poisson mean of how much more an author draws than their posts foretell."""
    return (constants.AUTHOR_PRIOR + observed) / (constants.AUTHOR_PRIOR + expected)


def _scaled_to(means: ByPost, outcomes: ByPost) -> ByPost:
    return means * (outcomes.sum() / max(means.sum(), 1e-30))


def _earned(places: Places, opened: ByPost, asked: ByPost) -> ByPost:
    """Asking for help is no influence, but starting a discussion is.

    A question asks for help as surely as its author's threads open with questions, and as few people join it.
    """
    usual = (places.is_question.sum() + 1) / (places.opens.sum() + 2)
    habit = (asked + usual) / (opened + 1)
    return 1 - places.is_asking * habit / (1 + (places.people / constants.DISCUSSION) ** 4)


def describe(places: Places, parts: Float[np.ndarray, "part post"], credit: ByPost) -> Design:
    """The features in the prior's order, with zeros for the two that are learned from thanks.

    `credit` is what each post counts as an answer to its target.
    """
    features = np.zeros((len(FEATURES), places.count), np.float32)
    for group in (places.written, partial(places.received, credit, parts[READERS])):
        for name, values in group().items():
            features[FEATURES.index(name)] = values
    return Design(features, parts)


def when_written(design: Design) -> Design:
    """What the layer for thanks reads."""
    return Design(design.features[: len(PRIOR["thanks"])], np.ones((1, design.parts.shape[1]), np.float32))


def appraise(graph: Graph, places: Places, design: Design, earlier: Experience) -> Appraisal:
    """It fills in the `design` that `describe` gave."""
    posts, ones = graph.timeline, np.ones(places.count)
    rows = padded(positions_in(earlier.users, graph.users), -1)[posts.author]
    record = padded(earlier.records)[rows].T
    is_own = posts.kind != Kind.REPOST
    is_sound = is_own & (posts.trust > 0.5)

    # Thanks are in the threads themselves, so every community teaches which of its posts earn them.
    written = when_written(design)
    thanks = earlier.thanks if not is_sound.any() else learn(earlier.thanks, written, places.thanks, is_sound)
    (likely,) = written.terms(thanks.weights)
    thanked = places.thanks * is_own, _scaled_to(likely * is_own, places.thanks * is_own)
    drawn = (record[row] + places.by_author(new) for row, new in enumerate(thanked, THANKS))
    design = design._replace(features=np.require(design.features, requirements="W"))
    design.features[FROM_THANKS] = np.log(likely + 1e-30), np.log(_appeal(*drawn))

    terms = design.terms(earlier.likes.weights)
    appeal = _appeal(record[LIKES], record[EXPECTED_LIKES])
    likes = learn(
        earlier.likes, design, posts.likes**constants.LIKES_POWER, is_sound & ~np.isnan(posts.likes)
    )
    # Only a reply can be accepted, so acceptances say nothing of the other posts.
    is_eligible = is_sound & (posts.kind == Kind.REPLY) & ~np.isnan(posts.accepted)
    likes = learn(likes, design, posts.accepted, is_eligible)

    # On a log scale, so that one viral post does not make a reputation.
    is_liked = is_sound & ~np.isnan(posts.likes)
    liked = np.where(is_liked, posts.likes, 0)
    foretold = np.log1p(_scaled_to(terms.sum(axis=0) * is_liked, liked))
    liked = np.log1p(liked)
    new = [places.opens, places.is_question, *thanked, liked, _scaled_to(foretold, liked)]
    earned = _earned(
        places, *(record[row] + places.by_author(new[row] * ones) for row in (OPENINGS, QUESTIONS))
    )
    experience = Experience(thanks, likes, *_with_records(earlier, graph, np.array(new, np.float32).T))
    return Appraisal(terms * appeal.astype(np.float32), earned, experience, design)


def _with_records(
    earlier: Experience, graph: Graph, new: Float[np.ndarray, "post record"]
) -> tuple[Int[np.ndarray, " user"], Float[np.ndarray, "user record"]]:
    added = graph.by_author(new)
    has_news = added.any(axis=1)
    newcomers = graph.users[has_news & (positions_in(earlier.users, graph.users) < 0)]
    at = np.searchsorted(earlier.users, newcomers)
    users, records = np.insert(earlier.users, at, newcomers), np.insert(earlier.records, at, 0, axis=0)
    records[np.searchsorted(users, graph.users[has_news])] += added[has_news]
    return users, records
