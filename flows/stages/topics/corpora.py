"""Reads an interval's tokens as a `Corpus`."""

from datetime import date

import polars as pl

from data_contracts.tables.topics import TOKENS, WORDS
from data_contracts.vectors import positions
from flows.engine.step import Work
from ttim_core.topics.corpus import Corpus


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
