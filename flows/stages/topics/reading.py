"""Reads stored posts as the core's arrays."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Int

from data_contracts.tables.topics import TOKENS, WORDS
from data_contracts.texts import Texts
from data_contracts.vectors import positions, to_texts
from flows.engine.step import Work
from flows.stages.topics.vocabulary import Vocabulary
from flows.store.results import Results
from ttim_core.topics.corpus import Corpus
from ttim_core.topics.threads import roots_and_depths

# A fit reads a sample of the threads beyond this many words.
FIT_TOKENS = 4_000_000


class ReadPosts(NamedTuple):
    """`rows` are those of TOKENS. A post's parent is the row that it answers, or -1."""

    rows: pl.DataFrame
    corpus: Corpus
    parents: Int[np.ndarray, " post"]


class FitSample(NamedTuple):
    """`rate` of some intervals' threads. `has_wordless` is true of all their posts, sampled or not."""

    posts: ReadPosts
    rate: float
    has_wordless: bool


def _with_authors(rows: pl.DataFrame) -> Int[np.ndarray, " post"]:
    """An author's posts make one document, and a post with no author one of its own."""
    row = pl.int_range(pl.len())
    first = pl.when(pl.col("author").is_null()).then("row").otherwise(pl.col("row").first().over("author"))
    return (
        rows.select("author", row=row).select(first.rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()
    )


def read_interval(source: Work | Results, start: date, vocabulary: Vocabulary) -> ReadPosts:
    rows = source.read(TOKENS, start)
    texts = to_texts(rows["words"], vocabulary.rows(source.read(WORDS, start)["word"]), vocabulary.size)
    parents = rows["target"].fill_null(-1).clip(-1).cast(pl.Int64).to_numpy()
    return ReadPosts(rows.drop("words"), Corpus(texts, _with_authors(rows)), parents)


def read_sample(
    work: Work, starts: Sequence[date], vocabulary: Vocabulary, rng: np.random.Generator
) -> FitSample:
    """Threads are joined across the intervals. The rows gain `interval`, which is a place in `starts`."""
    tokens = work.scan(WORDS, starts).select(pl.col("count").cast(pl.Int64).sum()).collect().item()
    rate, has_wordless = min(1.0, FIT_TOKENS / max(tokens, 1)), False
    frames, parts, parents, first = [], [], [], 0
    for place, start in enumerate(starts):
        posts = read_interval(work, start, vocabulary)
        has_wordless |= not posts.corpus.texts.lengths.all()
        is_kept = (rng.random(posts.rows.height) < rate)[roots_and_depths(posts.parents)[0]]
        renumbered = np.append(np.where(is_kept, first + np.cumsum(is_kept) - 1, -1), -1)
        frames.append(posts.rows.select("post_id", "author", "target_id", interval=place).filter(is_kept))
        parts.append(posts.corpus.texts.take(np.flatnonzero(is_kept)))
        parents.append(renumbered[posts.parents[is_kept]])
        first += int(is_kept.sum())
    rows = pl.concat(frames)
    joined = np.maximum(np.concatenate(parents), positions(rows["target_id"], rows["post_id"]))
    return FitSample(
        ReadPosts(rows, Corpus(Texts.concatenate(parts), _with_authors(rows)), joined), rate, has_wordless
    )
