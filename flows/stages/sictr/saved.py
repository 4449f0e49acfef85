"""A fit as tables: reading what the one before learned, and writing this one."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from data_contracts.ids import look_up
from data_contracts.tables import sictr as tables
from data_contracts.tables.search import BLEND, MOST_TIES, POPULARITY, TIES
from data_contracts.tables.topics import WORDS
from data_contracts.vectors import to_rows, to_vectors
from flows.engine.step import Work
from flows.stages.ragged import as_lists
from flows.stages.sictr import SictrStepSettings
from flows.stages.sictr.chosen import Chosen
from flows.stages.sictr.dataset import FLOOR, fading
from flows.stages.sictr.tally import PeopleTally, strongest_of
from sictr_core.blend import POPULAR_DEEDS, Blend
from sictr_core.ctr import Factors
from sictr_core.library import Thesaurus, word_evidence
from sictr_core.measures import Measures
from sictr_core.model import FineTopics, top_words, topic_queries
from sictr_core.prediction import Model, relative
from sictr_core.search import LEAST_TRUST
from sictr_core.topic_models import Counts

LABEL_WORDS = 8


class PreviousFit:
    """Faded, and renumbered for this fit's words.

    Before the first fit every table is empty, so one code path serves both ways of fitting.
    """

    def __init__(self, work: Work[SictrStepSettings]) -> None:
        self._read = read = work.previous
        then = max(work.earlier(WORDS), default=work.intervals[-1])
        self.fade = np.float32(fading(then, work.intervals[-1], work.settings.sictr.half_life_days))
        self.vocabulary = read(tables.VOCABULARY).with_columns(pl.col("count") * float(self.fade))
        self.topics, self.factors = read(tables.FINE_TOPICS), read(tables.FACTORS)
        self._topic_words, self._credit = read(tables.FINE_TOPIC_WORDS), read(tables.WORD_EVIDENCE)

    def fine_topics(self, vocabulary: pl.Series, words: int, topics: int, factors: int) -> FineTopics:
        """At least this many topics and factors: earlier ones are never dropped."""
        topics, factors = max(topics, self.topics.height), max(factors, self.factors.height)
        sizes = np.pad(self.factors["count"].to_numpy(), (0, factors - self.factors.height))
        posts = np.pad(self.topics["posts"].to_numpy() * self.fade, (0, topics - self.topics.height))
        rows = look_up(self._topic_words["word"], vocabulary)
        theta = to_rows(self.topics["theta"], self.topics["fine_topic"].to_numpy(), (topics, factors))
        return FineTopics(
            fine=to_rows(self._topic_words["counts"], rows, (words, topics)) * self.fade,
            coarse=to_rows(self._topic_words["beta"], rows, (words, factors)) * (sizes * self.fade),
            posts=posts,
            theta=posts[:, None] * theta,
        )

    def tally(self, topics: int, now: float, half_lives: Sequence[float]) -> PeopleTally:
        people, ties, listed = map(self._read, (tables.MEASURES, TIES, POPULARITY))
        users = pl.concat([people["user"], ties["actor"]]).unique(maintain_order=True)
        size, columns = len(users), people["fine_topics"].explode().drop_nulls().to_numpy().astype(np.int32)
        rows = np.repeat(np.arange(people.height, dtype=np.int32), people["fine_topics"].list.len())

        def faded(name: str) -> csr_array:
            values = people[name].explode().drop_nulls().to_numpy() * self.fade
            kept = np.flatnonzero(values >= FLOOR)  # none, for a measure that the data lacks
            return csr_array((values[kept], (rows[kept], columns[kept])), (size, topics))

        pairs = look_up(ties["actor"], users), ties["listed"].to_numpy().astype(np.int32)
        age = now - Chosen.read(self._read(BLEND)).now if listed.height else 0
        shape, fades = (listed.height, len(half_lives)), 0.5 ** (age / np.array(half_lives, np.float32))
        totals = csr_array(
            np.hstack([to_rows(listed[deed], np.arange(shape[0]), shape) * fades for deed in POPULAR_DEEDS])
        )
        totals.resize(size, totals.shape[1])
        return PeopleTally(
            users,
            Measures(*map(faded, Measures._fields)),
            csr_array((ties["acts"].to_numpy() * self.fade, pairs), (size, size)),
            totals,
            *(
                np.pad(known.cast(pl.Float64).to_numpy(), (0, size - len(known)), constant_values=np.nan)
                for known in (listed["last_active"], people["followers"])
            ),
        )

    def word_credit(self, vocabulary: pl.Series, thesaurus: Thesaurus, listed: pl.Series) -> csr_array:
        """Terms by the `listed` users."""
        words = look_up(self.vocabulary["word"], vocabulary)[self._credit["word"].to_numpy()]
        users, credit = look_up(self._credit["user"], listed), self._credit["credit"].to_numpy() * self.fade
        stays = (words >= 0) & (users >= 0) & (credit > FLOOR**2)
        places = thesaurus.terms[words[stays]], users[stays]
        return csr_array((credit[stays], places), (len(thesaurus.uses), len(listed)))


def rounded(values: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """To three digits or so, at which a table takes half the room."""
    bits = np.ascontiguousarray(values, np.float32).view(np.uint32)
    return ((bits + 0x1000) & 0xFFFFE000).view(np.float32)


def write_topics(work: Work, vocabulary: pl.DataFrame, found: FineTopics, fitted: Factors) -> None:
    counts, posts, (_, theta, beta) = found.fine, found.posts, fitted.content
    words = vocabulary["word"].head(len(counts))
    shares = posts @ theta
    sizes = shares / (shares.sum() + 1e-30) * found.coarse.sum(dtype=np.float64)
    beta = (beta * (beta * sizes[:, None] >= FLOOR)).T
    work.write(tables.VOCABULARY, vocabulary)
    work.write(
        tables.FINE_TOPIC_WORDS,
        {"word": words, "counts": to_vectors(rounded(counts)), "beta": to_vectors(rounded(beta))},
    )
    topics = {"fine_topic": np.arange(len(posts)), "words": _labels(words, counts), "posts": posts}
    vectors = {"theta": to_vectors(theta), "factors": to_vectors(fitted.topics)}
    work.write(tables.FINE_TOPICS, topics | vectors)
    factors = {"factor": np.arange(len(sizes)), "words": _labels(words, beta), "count": sizes}
    work.write(tables.FACTORS, factors)


def _labels(words: pl.Series, counts: Counts) -> pl.Series:
    names = words.to_numpy()
    tops = enumerate(top_words(counts, LABEL_WORDS))
    return pl.Series([names[top[counts[top, at] > 0]].tolist() for at, top in tops], dtype=pl.List(pl.String))


def write_measures(
    work: Work,
    names: pl.Series,
    followers: Float[np.ndarray, " ranked"],
    measures: Measures,
    order: Int[np.ndarray, " ranked"],
    influence: csr_array,
) -> None:
    def lists(values: np.ndarray) -> pl.Series:
        return as_lists(pl.Series(values), influence.indptr)

    users = np.repeat(order.astype(np.int32), np.diff(influence.indptr))
    frame = pl.DataFrame({"user": names, "followers": pl.Series(followers, nan_to_null=True)}).with_columns(
        fine_topics=lists(influence.indices.astype(np.int16)),
        influence=lists(influence.data),
        **{
            name: lists(values[users, influence.indices]) if values.nnz else None
            for name, values in measures._asdict().items()
        },
    )
    work.write(tables.MEASURES, frame)


def write_listed(work: Work, tally: PeopleTally, listed: Int[np.ndarray, " listed"]) -> None:
    """The shortlist's popularity, and the ties to it."""
    deeds = np.hsplit(rounded(tally.popularity[listed].toarray()), len(POPULAR_DEEDS))
    totals = dict(zip(POPULAR_DEEDS, map(to_vectors, deeds), strict=True))
    last = np.fmax(tally.last_active[listed], 0)
    work.write(POPULARITY, {"user": tally.users.gather(listed), "last_active": last, **totals})
    ties = tally.ties[:, listed].tocoo()
    kept = np.flatnonzero(strongest_of(ties.data, MOST_TIES) & (ties.data >= LEAST_TRUST))
    rows = {"actor": tally.users.gather(ties.row[kept]), "listed": ties.col[kept], "acts": ties.data[kept]}
    work.write(TIES, pl.DataFrame(rows).sort("actor", "listed"))


def write_users(
    work: Work, names: pl.Series, model: Model, credit: csr_array, thesaurus: Thesaurus, blend: Blend
) -> None:
    """`credit` is terms by the shortlist."""
    words, queries = topic_queries(model.lexicon.counts)
    evidence = relative(word_evidence(credit, thesaurus.read(words, queries).queries))
    usual = blend.usual(model.parts(words, queries).mean(axis=1), evidence.mean(axis=0))
    work.write(
        tables.USER_FACTORS, {"user": names, "factors": to_vectors(rounded(model.users)), "usual": usual}
    )
    commonest = thesaurus.commonest()
    by_word = credit[order := np.argsort(commonest)].sorted_indices()
    rows = np.repeat(commonest[order], np.diff(by_word.indptr))
    work.write(
        tables.WORD_EVIDENCE,
        {"word": rows, "user": names.gather(by_word.indices), "credit": rounded(by_word.data)},
    )
