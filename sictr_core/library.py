"""The search in memory, for many texts at once. `predict` does the same for one, on the stored index."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from data_contracts.texts import Texts, offsets_of
from sictr_core.blend import faded
from sictr_core.briefs import Brief, Postings, near_terms
from sictr_core.earnings import act_worth, earnings_of, events_of, ties_of
from sictr_core.lda import unit_tf_idf, uses_of_words
from sictr_core.prediction import Queries, Scores, Words, saturated
from sictr_core.products import add_product, product, rows_of
from sictr_core.search import (
    MATCH_FLOOR,
    Space,
    closeness,
    emphasis,
    handed_on,
    related,
    unit,
    voters,
    votes,
    vouched,
    widened,
    wording,
)
from sictr_core.timeline import Timeline


def _stacked(rows: Sequence[tuple[np.ndarray, np.ndarray]], width: int) -> csr_array:
    """From each row's columns and values."""
    columns, values = zip(*rows, strict=True)
    offsets = offsets_of(np.array(list(map(len, columns))))
    return csr_array(
        (np.concatenate(values), np.concatenate(columns, dtype=np.int32), offsets.astype(np.int32)),
        (len(rows), width),
    )


class Widened(NamedTuple):
    """Unit queries by terms, and for each short text its brief."""

    queries: csr_array
    briefs: Sequence[Brief | None]


class Thesaurus(NamedTuple):
    """Each word's term, each term's uses and rarity, and the spaces in which the commonest have vectors."""

    terms: Int[np.ndarray, " word"]
    uses: Float[np.ndarray, " term"]
    rarities: Float[np.ndarray, " term"]
    spaces: Sequence[Space] = ()

    def commonest(self) -> Int[np.ndarray, " term"]:
        """The word that stands for each term."""
        words = np.zeros(len(self.rarities), np.int32)
        words[self.terms[::-1]] = np.arange(len(self.terms))[::-1]
        return words

    def in_terms(self, texts: Texts) -> Texts:
        return Texts(texts.offsets, self.terms[texts.words], len(self.rarities))

    def unit_posts(self, texts: Texts) -> csr_array:
        """Terms by posts."""
        return unit_tf_idf(uses_of_words(self.in_terms(texts)), self.rarities)

    def wording(self, words: Words, queries: Queries) -> Float[np.ndarray, "query 2"]:
        """Of each text's own terms."""
        plain = self._replace(spaces=()).read(words, queries).queries
        rows = (slice(*bounds) for bounds in pairwise(plain.indptr))
        return np.array([wording(plain.data[row], self.rarities[plain.indices[row]]) for row in rows])

    def read(self, words: Words, queries: Queries) -> Widened:
        """The texts, widened by each of the `spaces`."""
        terms, places = np.unique(self.terms[words], return_inverse=True)
        repeats = np.zeros((len(queries), len(terms)), np.float32)
        np.add.at(repeats.T, places, queries.T)
        weights = unit(emphasis(repeats, self.uses[terms], self.rarities[terms]))
        cosines = [space.along(space.meaning(terms, weights * self.rarities[terms])) for space in self.spaces]
        found, briefs = [], []
        for at, row in enumerate(weights):
            own = terms[row > 0], row[row > 0]
            near = [
                near_terms(space, *own, rows[at]) for space, rows in zip(self.spaces, cosines, strict=True)
            ]
            text = *own, related(near), self.rarities
            found.append(widened(*text))
            briefs.append(Brief.of(found[-1][0], *text, self.spaces))
        return Widened(_stacked(found, len(self.rarities)), briefs)


def word_evidence(credit: csr_array, queries: csr_array) -> Scores:
    """`credit` is terms by users."""
    terms = np.repeat(np.arange(credit.shape[0]), np.diff(credit.indptr))
    worth = csr_array((saturated(credit.data, terms), credit.indices, credit.indptr), credit.shape)
    return product(queries, worth)


class Found(NamedTuple):
    """What `blend.record_of` needs of a search, and the summed closeness of each user's matching posts."""

    words: Scores
    passed: Scores
    votes: Float[np.ndarray, "deed query user"]
    matched: Scores


class Library:
    def __init__(self, texts: Texts, thesaurus: Thesaurus) -> None:
        self.thesaurus, self.postings = thesaurus, thesaurus.unit_posts(texts)
        self.marks = self.postings.sign()

    def search(
        self, timeline: Timeline, users: Int[np.ndarray, " user"], reading: Widened, half_life_days: float
    ) -> Found:
        """These users' evidence for each query, from what is left of the posts in `timeline`."""
        entries, _ = earnings_of(events_of(timeline, act_worth(timeline), 0, timeline.size))
        ages = faded((entries.days.max(initial=0) - entries.days).astype(np.float32), half_life_days)
        credit, wrote = entries.credit * ages, entries.wrote * ages
        deeds = credit, credit * ~entries.is_own(timeline), wrote * timeline.is_answer[entries.posts], wrote
        places = np.full(timeline.users, -1, np.int32)
        places[users] = np.arange(len(users))

        def by_post(
            values: Float[np.ndarray, " entry"], who: Int[np.ndarray, " entry"], size: int
        ) -> csr_array:
            kept = np.flatnonzero((who >= 0) & (values > 0))
            return csr_array((values[kept], (entries.posts[kept], who[kept])), (timeline.size, size))

        done = [by_post(values, places[entries.users], len(users)) for values in deeds]
        queries, cast, matches = self._votes(timeline, entries.posts, reading)
        ties = ties_of(timeline, users).tocoo()
        ties.data = handed_on(ties.data, ties.row)
        used = np.unique(queries.indices)
        shares = by_post(credit * entries.word_shares(timeline), places[entries.users], len(users))
        return Found(
            word_evidence(self.marks[used] @ shares, queries[:, used]),
            product(cast @ by_post(wrote, entries.users, timeline.users), ties.tocsr()),
            np.stack([product(cast, posts) for posts in done]),
            product(matches, done[0].sign()),
        )

    def _votes(
        self, timeline: Timeline, posts: Int[np.ndarray, " entry"], reading: Widened
    ) -> tuple[csr_array, csr_array, csr_array]:
        """The queries after feedback and, by posts, their votes and closeness. Only these `posts` count."""
        open_to = np.zeros(timeline.size, np.float32)
        open_to[posts] = vouched(np.ones(len(posts), np.float32), timeline.trust[posts])
        postings, marks = rows_of(self.postings), rows_of(self.marks)
        queries, cast, matches = [], [], []
        for row, brief in zip(pairwise(reading.queries.indptr), reading.briefs, strict=True):
            terms, weights = reading.queries.indices[slice(*row)], reading.queries.data[slice(*row)]
            counted = open_to
            if brief:
                uses = self.postings[terms].tocoo()
                weights, fits = brief.focused(Postings(uses.row, uses.col, uses.data), open_to)
                counted = open_to * fits
            text = np.array([0, len(terms)]), terms.astype(np.int32), weights
            found, covered = np.zeros((2, 1, timeline.size), np.float32)
            add_product(text, postings, found)
            add_product(text, marks, covered)
            queries.append((terms, weights))
            cast.append(votes(np.multiply(found[0], counted, out=found[0]), voters(len(posts))))
            rows = np.flatnonzero(found[0] >= MATCH_FLOOR)
            near = closeness(found[0, rows], covered[0, rows], weights)
            matches.append((rows[near > 0], near[near > 0]))
        size = timeline.size
        return _stacked(queries, self.postings.shape[0]), _stacked(cast, size), _stacked(matches, size)
