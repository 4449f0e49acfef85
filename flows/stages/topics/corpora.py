"""Reads an interval's tokens as a `Corpus`."""

from datetime import date

import polars as pl

from data_contracts.tables.topics import TOKENS, WORDS
from data_contracts.vectors import positions, to_texts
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
    numbers = positions(work.read(WORDS, start)["word"], vocabulary)
    texts = to_texts(posts["words"], numbers, len(vocabulary))
    return posts.drop("words", "row"), Corpus(texts, posts["document"].cast(pl.Int64).to_numpy())
