"""Turns a range of stored intervals into the numbers that the core works on."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int
from scipy.sparse import csr_array, vstack

from data_contracts.intervals import Interval
from data_contracts.tables.search import MOST_POSTS
from data_contracts.tables.sictr import VOCABULARY
from data_contracts.tables.topics import WORDS
from data_contracts.texts import Texts, offsets_of
from data_contracts.vectors import positions
from flows.stages.sictr.slices import (
    Numbered,
    Slice,
    Source,
    each,
    fetch_rows,
    find_members,
    read_slice,
    scanner,
    slices_of,
)
from sictr_core.timeline import Acts, Timeline
from sictr_core.topic_models import SAMPLE_BITERMS, TopicModel, sample_posts

MOST_WORDS = 200_000
# Counts that have faded below this are forgotten.
FLOOR = 0.01
EPOCH = date(1970, 1, 1)


class Sample(NamedTuple):
    """Some of the new posts, which have this `share` of their words."""

    rows: Int[np.ndarray, " post"]
    texts: Texts
    share: float


class Dataset(NamedTuple):
    """Words and users are places in `words` and `users`. Posts before `first_new` are context.

    The posts' words stay in the store, since they would take more memory than all the rest. `languages` has
    that of each word, and `bounds` the first post of each of the `slices`.
    """

    vocabulary: pl.DataFrame
    users: pl.Series
    timeline: Timeline
    first_new: int
    languages: pl.DataFrame
    source: Source
    slices: list[Slice]
    bounds: Int[np.ndarray, " slice+1"]

    @property
    def words(self) -> pl.Series:
        return self.vocabulary["word"]

    def fetch(self, rows: Int[np.ndarray, " row"]) -> tuple[Texts, pl.Series]:
        """These posts' words and ids."""
        order = np.argsort(rows, kind="stable")
        groups = np.split(rows[order], np.searchsorted(rows[order], self.bounds[1:-1]))
        wanted = [
            (part, group - first)
            for part, group, first in zip(self.slices, groups, self.bounds, strict=False)
        ]
        wanted = [pair for pair in wanted if len(pair[1])] or wanted[-1:]
        parts, ids = zip(*each(self.source, partial(fetch_rows, self.words), wanted), strict=True)
        texts, back = Texts.concatenate(parts), np.argsort(order)
        return (
            (texts, pl.concat(ids))
            if (np.diff(rows) >= 0).all()
            else (texts.take(back), pl.concat(ids).gather(back))
        )

    def latest(self) -> tuple[Timeline, Texts]:
        """The posts that validation and the word vectors read."""
        timeline = self.timeline.latest(MOST_POSTS)
        return timeline, self.fetch(np.arange(self.timeline.size - timeline.size, self.timeline.size))[0]

    def sample(self, rng: np.random.Generator) -> Sample:
        """As many as a topic model reads."""
        lengths = self.timeline.lengths[self.first_new :]
        rows = np.sort(sample_posts(lengths, SAMPLE_BITERMS, rng))
        share = float(lengths[rows].sum() / max(lengths.sum(), 1))
        return Sample(rows + self.first_new, self.fetch(rows + self.first_new)[0], share)

    def members(self, model: TopicModel, threshold: float) -> csr_array:
        """Posts by fine topics."""
        found = each(self.source, partial(find_members, self.words, model, threshold), self.slices)
        return vstack(list(found), format="csr")


def fading(start: date, now: date, half_life_days: float) -> float:
    return 0.5 ** ((now - start).days / half_life_days)


def read_dataset(
    source: Source,
    intervals: Sequence[date],
    sizes: Mapping[date, int],
    half_life_days: float,
    length: Interval,
    *,
    context: Sequence[date] = (),
    known_words: pl.DataFrame | None = None,
    known_users: Sequence[pl.Series] = (),
) -> Dataset:
    """`context` holds earlier intervals, whose words are already among the known ones."""
    starts = [*context, *intervals]
    weights = np.array([fading(start, starts[-1], half_life_days) for start in starts])
    words = scanner(source)(WORDS, intervals).collect()
    counted = words.select(
        "word", pl.col("count") * weights[np.searchsorted(_days(starts), words["interval"].to_physical())]
    )
    vocabulary = _vocabulary(
        counted if known_words is None else pl.concat([known_words, counted], how="vertical_relaxed")
    )
    languages = (
        words.sort("count", maintain_order=True).select("word", "language").unique("word", keep="last")
    )
    del words, counted

    slices = slices_of(starts, sizes)
    readings = list(each(source, partial(read_slice, vocabulary["word"], length), slices))
    slices = [part._replace(held=reading.held) for part, reading in zip(slices, readings, strict=True)]
    bounds = offsets_of(np.array([reading.posts.height for reading in readings]))
    names = (
        column.alias("user").to_frame().lazy() for column in (*known_users, *(r.names for r in readings))
    )
    users = pl.concat(names).unique().sort("user").collect(engine="streaming")["user"]
    timeline, firsts = _timeline(readings, users, starts, weights.astype(np.float32))
    return Dataset(vocabulary, users, timeline, int(firsts[len(context)]), languages, source, slices, bounds)


def _days(starts: Sequence[date]) -> Int[np.ndarray, " interval"]:
    return np.array([(start - EPOCH).days for start in starts])


def _vocabulary(rows: pl.DataFrame) -> pl.DataFrame:
    words = rows["word"].unique().sort()
    # NumPy adds in row order, which a parallel group_by does not promise.
    counts = np.bincount(positions(rows["word"], words), rows["count"].to_numpy(), len(words))
    order = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts >= FLOOR), MOST_WORDS)]
    return pl.DataFrame({"word": words.gather(order), "count": counts[order]}, VOCABULARY.schema)


class _Rows:
    """Finds posts by their hashed ids, in a third of the memory of a join."""

    def __init__(self, ids: pl.Series) -> None:
        self._rows = np.argsort(hashes := ids.to_numpy()).astype(np.int32)
        self._hashes = hashes[self._rows]

    def of(self, ids: pl.Series) -> Int[np.ndarray, " id"]:
        """-1 for a post that is not there."""
        wanted, rows = ids.fill_null(0).to_numpy(), np.full(len(ids), -1, np.int32)
        if len(self._rows):
            order = np.argsort(wanted)
            places = np.searchsorted(self._hashes[:-1], wanted[order])
            rows[order] = np.where(self._hashes[places] == wanted[order], self._rows[places], -1)
        return rows


def _timeline(
    readings: list[Numbered],
    users: pl.Series,
    starts: Sequence[date],
    weights: Float[np.ndarray, " interval"],
) -> tuple[Timeline, Int[np.ndarray, " interval+1"]]:
    """With each interval's first post. Empties `readings`, so that they are in memory only once."""
    by_id, by_post, by_act = _Rows(pl.concat([reading.posts["id"] for reading in readings])), [], []
    while readings:
        names, posts, acts, _ = readings.pop(0)
        numbers = np.append(users.search_sorted(names, "left").to_numpy().astype(np.int32), np.int32(-1))
        by_post.append(
            posts.drop("id").with_columns(
                author=numbers[posts["author"].to_numpy()], earlier=by_id.of(posts["earlier"])
            )
        )
        numbered = acts.select(
            "trust",
            **{name: numbers[acts[name].to_numpy()] for name in ("influencer", "actor")},
            source=by_id.of(acts["post_id"]),
            subject=by_id.of(acts["target_post_id"]),
        )
        by_act.append(numbered.filter(pl.col("source") >= 0))
    posts, acts = pl.concat(by_post), pl.concat(by_act)
    del by_id, by_post, by_act

    def taken(frame: pl.DataFrame, name: str) -> np.ndarray:
        return frame.drop_in_place(name).to_numpy().copy()

    firsts = np.append(np.searchsorted(taken(posts, "interval").view(np.int64), _days(starts)), posts.height)
    sizes, is_reply = np.diff(firsts), taken(posts, "is_reply")
    parents = posts.drop_in_place("target").fill_null(-1).to_numpy()
    parents = np.where(
        parents >= 0, parents + np.repeat(firsts[:-1].astype(np.int32), sizes), taken(posts, "earlier")
    )
    authors, roots = taken(posts, "author"), _roots(parents, is_reply)
    lengths, trust = taken(posts, "length"), taken(posts, "trust")
    # An act is about the post that it answers, or its own post if that one is wordless or unseen.
    sources, subjects = taken(acts, "source"), taken(acts, "subject")
    subjects = np.where(subjects >= 0, subjects, sources)
    act_trust = taken(acts, "trust") * trust[subjects]
    subjects = np.where(lengths[subjects] > 0, subjects, sources)
    timeline = Timeline(
        users=len(users),
        lengths=lengths,
        authors=np.where(taken(posts, "is_repost"), -1, authors),
        weights=np.repeat(weights, sizes),
        acts=Acts(taken(acts, "influencer"), taken(acts, "actor"), sources, subjects, act_trust),
        trust=trust,
        days=taken(posts, "day"),
        roots=roots,
        is_answer=is_reply & (authors >= 0) & ((roots < 0) | (authors[roots] != authors)),
        is_question=taken(posts, "asks"),
    )
    return timeline, firsts


def _roots(parents: Int[np.ndarray, " post"], is_reply: np.ndarray) -> Int[np.ndarray, " post"]:
    """The post that opens each one's thread, or -1 if the thread leads back to a reply to an unseen post."""
    rows = np.arange(len(parents), dtype=np.int32)
    # A post that claims to answer a later one could close a loop.
    roots = np.where(parents >= 0, np.minimum(parents, rows), rows)
    while not np.array_equal(further := roots[roots], roots):
        roots = further
    return np.where(is_reply[roots], -1, roots)
