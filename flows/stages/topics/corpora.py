"""Reads an interval's tokens as a `Corpus`."""

from datetime import date

import numpy as np
import polars as pl

from data_contracts.tables.topics import TOKENS, WORDS
from flows.engine.step import Work
from ttim_core.topics.corpus import Corpus


def positions(words: pl.Series, vocabulary: pl.Series) -> np.ndarray:
    """Each word's row in `vocabulary`, or -1."""
    rows = vocabulary.alias("word").to_frame().with_row_index("row")
    found = words.alias("word").to_frame().join(rows, on="word", how="left", maintain_order="left")
    return found["row"].cast(pl.Int32).fill_null(-1).to_numpy()


def read_corpus(work: Work, start: date, vocabulary: pl.Series) -> tuple[pl.DataFrame, Corpus]:
    """The interval's posts, with their document numbers, and their words as rows of `vocabulary`.

    An author's posts make one document, and a post with no author one of its own.
    """
    posts = work.read(TOKENS, start).with_row_index("row")
    first_row = (
        pl.when(pl.col("author").is_null()).then("row").otherwise(pl.col("row").first().over("author"))
    )
    posts = posts.with_columns(document=first_row.rank("dense") - 1)
    lengths = posts["words"].list.len().to_numpy()
    words = posts["words"].explode().drop_nulls().to_numpy()
    corpus = Corpus.from_lengths(words, lengths, posts["document"].to_numpy())
    return posts.drop("words", "row"), corpus.renumber(positions(work.read(WORDS, start)["word"], vocabulary))
