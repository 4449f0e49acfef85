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
from ttim_core.graph import Graph, Kind, positions_in
from ttim_core.learning import Belief, Design, learn
from ttim_core.places import ByPost, Places

PARTS = WRITING, ANSWERS, ONWARD, READERS = range(4)
PART_NAMES = ("writing", "answers", "the answerers' own audience", "silent readers")
# An author's record: their posts, and those that ask; the threads that they opened, and with a question; the
# thanks that they drew; the worth of their requests for help and comments, and of the rest;
# and likes, drawn and expected.
RECORD = POSTS, ASKS, OPENINGS, QUESTIONS, THANKS, TAKEN, GIVEN, LIKES, EXPECTED_LIKES = range(9)
# The features that rest on earlier intervals. They come last.
FROM_EXPERIENCE = ("asks for help", "thanks to expect", "author's thanks", "author's questions")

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
    """`terms` sum to each post's worth, on no set scale. `kept` is the part that counts for its author.

    `requests` says how far each is a request for help, and `giving` the part of a user's worth so far
    that came from neither requests nor comments.
    """

    terms: Float[np.ndarray, "part post"]
    kept: ByPost
    giving: Float[np.ndarray, " user"]
    requests: ByPost
    experience: Experience
    design: Design


def _scaled_to(means: ByPost, outcomes: ByPost) -> ByPost:
    return means * (outcomes.sum() / max(means.sum(), 1e-30))


def describe(places: Places, parts: Float[np.ndarray, "part post"], credit: ByPost) -> Design:
    """The features in the prior's order, with zeros for those that are `FROM_EXPERIENCE`.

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
    posts, rows = graph.timeline, positions_in(earlier.users, graph.users)
    is_own, author = posts.kind != Kind.REPOST, posts.author.astype(np.intp)
    is_sound = is_own & (posts.trust > 0.5)
    # The last column is for unknown authors, and stays blank.
    record = np.zeros((len(RECORD), graph.size + 1), np.float32)
    record[:, np.flatnonzero(rows >= 0)] = earlier.records[rows[rows >= 0]].T
    slots = author + 1

    def note(news: dict[int, np.ndarray]) -> None:
        for entry, values in news.items():
            record[entry, :-1] += np.bincount(slots, values * is_own, graph.size + 1)[1:]

    # Thanks are in the threads themselves, so every community teaches which of its posts earn them.
    written = when_written(design)
    thanks = learn(earlier.thanks, written, places.thanks, is_sound)
    (likely,) = written.terms(thanks.weights)
    note({POSTS: is_own, ASKS: posts.cues.asks, THANKS: places.thanks})
    note({OPENINGS: places.opens, QUESTIONS: places.is_question})
    # A question asks for help as surely as its author's threads open with questions.
    usual = (places.is_question.sum() + 1) / (places.opens.sum() + 2)
    requests = places.seeks_help * ((record[QUESTIONS] + np.float32(usual)) / (record[OPENINGS] + 1))[author]
    asks = (record[ASKS] + posts.cues.asks.sum() / max(places.count, 1)) / (record[POSTS] + 1)
    design = design._replace(features=np.require(design.features, requirements="W"))
    learned = requests, np.log(likely + 1e-30), np.log1p(record[THANKS])[author] / 2, asks[author]
    for row, values in enumerate(learned, -len(FROM_EXPERIENCE)):
        design.features[row] = values

    terms = design.terms(earlier.likes.weights)
    expected = terms.sum(axis=0)
    # The gamma-Poisson mean of how much more an author draws than their posts foretell.
    appeal = (constants.AUTHOR_PRIOR + record[LIKES]) / (constants.AUTHOR_PRIOR + record[EXPECTED_LIKES])
    terms *= appeal[author]
    worth = _scaled_to(terms.sum(axis=0) * is_own, posts.trust * is_own)
    # A good question or comment is worth something, but they do not add up to expertise.
    aside = np.maximum(requests, places.is_comment)
    note({TAKEN: worth * aside, GIVEN: worth * (1 - aside)})
    covered = record[GIVEN] + constants.FREE_ASKING
    kept = 1 - aside * (1 - (covered / np.maximum(record[TAKEN], covered)) ** 2)[author]
    giving = (record[GIVEN] + 1) / (record[TAKEN] + record[GIVEN] + 1)

    likes, is_liked = earlier.likes, is_sound & ~np.isnan(posts.likes)
    if is_liked.any():
        liked = np.where(is_liked, posts.likes, 0)
        likes = learn(likes, design, liked**constants.LIKES_POWER, is_liked)
        # On a log scale, so that one viral post does not make a reputation.
        foretold, liked = np.log1p(_scaled_to(expected * is_liked, liked)), np.log1p(liked)
        note({LIKES: liked, EXPECTED_LIKES: _scaled_to(foretold, liked)})
    # Only a reply can be accepted, so acceptances say nothing of the other posts.
    is_eligible = is_sound & (posts.kind == Kind.REPLY) & ~np.isnan(posts.accepted)
    likes = learn(likes, design, posts.accepted, is_eligible)
    experience = Experience(thanks, likes, *_with_records(earlier, graph.users, rows, record[:, :-1].T))
    return Appraisal(terms, kept, giving[:-1], requests, experience, design)


def _with_records(
    earlier: Experience,
    users: Int[np.ndarray, " present"],
    rows: Int[np.ndarray, " present"],
    records: Float[np.ndarray, "present record"],
) -> tuple[Int[np.ndarray, " user"], Float[np.ndarray, "user record"]]:
    """`rows` are the places of the `users` among the earlier ones, or -1."""
    known, new = np.flatnonzero(rows >= 0), np.flatnonzero((rows < 0) & (records[:, POSTS] > 0))
    at = np.searchsorted(earlier.users, users[new])
    merged = np.insert(earlier.records, at, records[new], axis=0)
    merged[rows[known] + np.searchsorted(at, rows[known], "right")] = records[known]
    return np.insert(earlier.users, at, users[new]), merged
