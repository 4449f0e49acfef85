"""Reads stored posts as the core's arrays."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Int

from data_contracts.ids import Groups, look_up, to_texts
from data_contracts.intervals import batches
from data_contracts.tables.topics import TOKENS, WORDS
from data_contracts.texts import Texts, offsets_of
from flows.engine.step import Work
from flows.stages.topics.vocabulary import Vocabulary
from flows.store.results import Results
from ttim_core.topics.corpus import Corpus
from ttim_core.topics.threads import roots_and_depths

# A fit reads a sample of the threads beyond this many words.
FIT_TOKENS = 4_000_000
_BATCH_TOKENS = 500_000
_COLUMNS = ("interval", "post_id", "author", "is_repost", "target_id", "target_interval")


class ReadPosts(NamedTuple):
    """`rows` are those of TOKENS. A post's parent is the row that it answers, or -1."""

    rows: pl.DataFrame
    texts: Texts
    parents: Int[np.ndarray, " post"]

    @staticmethod
    def concatenate(parts: Sequence["ReadPosts"]) -> "ReadPosts":
        firsts = offsets_of(np.array([part.rows.height for part in parts]))
        parents = [
            np.where(p.parents < 0, -1, p.parents + first) for p, first in zip(parts, firsts, strict=False)
        ]
        texts = Texts.concatenate([part.texts for part in parts])
        return ReadPosts(pl.concat(part.rows for part in parts), texts, np.concatenate(parents))

    def take(self, rows: Int[np.ndarray, " kept"]) -> "ReadPosts":
        """`rows` are in order. A parent that is not among them is lost."""
        if len(rows) == self.rows.height:
            return self
        renumbered = np.full(self.rows.height + 1, -1)
        renumbered[rows] = np.arange(len(rows))
        return ReadPosts(self.rows[rows], self.texts.take(rows), renumbered[self.parents[rows]])

    def joined(self) -> "ReadPosts":
        """With parents in earlier intervals too, where those are among these posts."""
        earlier = look_up(self.rows["target_id"], self.rows["post_id"])
        return self._replace(parents=np.maximum(self.parents, earlier))

    def corpus(self, *apart: str) -> Corpus:
        """An author's posts make a document for each value of `apart`; one with no author is alone."""
        alone = pl.when(pl.col("author").is_null()).then(pl.int_range(pl.len()))
        return Corpus(self.texts, Groups.of(self.rows.select("author", *apart, alone=alone)).of_row)


class FitSample(NamedTuple):
    """`rate` of some intervals' threads. `has_wordless` is true of all their posts, sampled or not."""

    posts: ReadPosts
    rate: float
    has_wordless: bool


def read_posts(source: Work | Results, starts: Sequence[date], vocabulary: Vocabulary) -> ReadPosts:
    """Parents lie within a post's own interval."""
    rows = source.scan(TOKENS, starts).select(*_COLUMNS, "target", "words").collect()
    words = source.scan(WORDS, starts).select("interval", "word").collect()
    each = pl.Series(starts, dtype=pl.Date)
    sizes = np.diff(rows["interval"].search_sorted(each, "left"), append=rows.height)
    first_row, first_word = (
        np.repeat(table["interval"].search_sorted(each, "left").to_numpy().astype(np.int64), sizes)
        for table in (rows, words)
    )
    texts = to_texts(rows["words"], vocabulary.rows(words["word"]), vocabulary.size, pl.Series(first_word))
    targets = rows["target"].fill_null(-1).cast(pl.Int64).to_numpy()
    return ReadPosts(rows.select(_COLUMNS), texts, np.where(targets < 0, -1, first_row + targets))


def read_sample(work: Work, starts: Sequence[date], vocabulary: Vocabulary) -> FitSample:
    """Threads are joined across the intervals."""
    counted = work.scan(WORDS, starts).group_by("interval").agg(pl.col("count").cast(pl.Int64).sum())
    tokens = dict.fromkeys(starts, 0) | dict(counted.collect().iter_rows())
    rate = min(1.0, FIT_TOKENS / max(sum(tokens.values()), 1))
    sampled = work.map(
        partial(_sample, vocabulary, rate),
        batches(starts, tokens, _BATCH_TOKENS),
        posts_each=work.largest_batch,
    )
    parts, are_wordless = zip(*sampled, strict=True)
    return FitSample(ReadPosts.concatenate(parts).joined(), rate, any(are_wordless))


def _sample(vocabulary: Vocabulary, rate: float, work: Work, starts: list[date]) -> tuple[ReadPosts, bool]:
    posts, rng = (
        read_posts(work, starts, vocabulary),
        np.random.default_rng([work.settings.seed, starts[0].toordinal()]),
    )
    is_kept = (rng.random(posts.rows.height) < rate)[roots_and_depths(posts.parents)[0]]
    return posts.take(np.flatnonzero(is_kept)), not posts.texts.lengths.all()
