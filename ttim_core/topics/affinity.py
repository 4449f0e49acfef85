"""X_t of TTIM §III-A: how often each user wrote each topic's leading words."""

import numpy as np
import polars as pl
from jaxtyping import Int

from ttim_core.topics.corpus import Corpus


def term_frequencies(corpus: Corpus, leading: Int[np.ndarray, "topic rank"]) -> pl.DataFrame:
    """The entries of X_t that are not zero: document, topic, rank, count."""
    topic, rank = np.indices(leading.shape)
    places = pl.DataFrame(
        {"word": leading.ravel().astype(np.int32), "topic": topic.ravel(), "rank": rank.ravel()}
    )
    is_leading = np.isin(corpus.texts.words, leading, kind="table" if leading.size else None)
    documents = np.repeat(corpus.documents, corpus.texts.lengths)[is_leading]
    return (
        pl.DataFrame({"document": documents, "word": corpus.texts.words[is_leading]})
        .group_by("document", "word")
        .len("count")
        .join(places, on="word")
        .sort("document", "topic", "rank")
        .drop("word")
    )
