"""Reads stored posts as the core's arrays."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Int

from data_contracts.intervals import batches
from data_contracts.tables.topics import TOKENS, WORDS
from data_contracts.texts import Texts, offsets_of
from data_contracts.vectors import positions, to_texts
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

    def filter(self, is_kept: Bool[np.ndarray, " post"]) -> "ReadPosts":
        renumbered = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1)
        texts = self.texts.take(np.flatnonzero(is_kept))
        return ReadPosts(self.rows.filter(is_kept), texts, renumbered[self.parents[is_kept]])

    def joined(self) -> "ReadPosts":
        """With parents in earlier intervals too, where those are among these posts."""
        earlier = positions(self.rows["target_id"], self.rows["post_id"])
        return self._replace(parents=np.maximum(self.parents, earlier))

    def corpus(self, *apart: str) -> Corpus:
        """An author's posts make a document for each value of `apart`; one with no author is alone."""
        first = (
            pl.when(pl.col("author").is_null()).then("row").otherwise(pl.first("row").over("author", *apart))
        )
        documents = self.rows.with_row_index("row").select(first.rank("dense").cast(pl.Int64) - 1)
        return Corpus(self.texts, documents.to_series().to_numpy())


class FitSample(NamedTuple):
    """`rate` of some intervals' threads. `has_wordless` is true of all their posts, sampled or not."""

    posts: ReadPosts
    rate: float
    has_wordless: bool


def read_posts(source: Work | Results, starts: Sequence[date], vocabulary: Vocabulary) -> ReadPosts:
    """Parents lie within a post's own interval."""
    rows = source.scan(TOKENS, starts).select(*_COLUMNS, "target", "words").collect()
    words = source.scan(WORDS, starts).select("interval", "word").collect()
    first_row, first_word = (
        table["interval"].search_sorted(rows["interval"], "left") for table in (rows, words)
    )
    texts = to_texts(rows["words"], vocabulary.rows(words["word"]), vocabulary.size, first_word)
    targets = rows["target"].fill_null(-1).cast(pl.Int64).to_numpy()
    return ReadPosts(rows.select(_COLUMNS), texts, np.where(targets < 0, -1, first_row.to_numpy() + targets))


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
    return posts.filter(is_kept), not posts.texts.lengths.all()
