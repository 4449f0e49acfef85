"""Lays a fit out as tables."""

import numpy as np
import polars as pl
import pyarrow as pa
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from data_contracts.tables import sictr as tables
from data_contracts.vectors import to_vectors
from flows.engine.step import Work
from flows.stages.sictr.dataset import FLOOR
from sictr_core.ctr import Factors
from sictr_core.measures import Measures
from sictr_core.model import FineTopics, top_words, topic_queries
from sictr_core.prediction import Model
from sictr_core.topic_models import Counts

LABEL_WORDS = 8


def write_topics(work: Work, vocabulary: pl.DataFrame, found: FineTopics, fitted: Factors) -> None:
    counts, posts, (_, theta, beta) = found.fine, found.posts, fitted.content
    words = vocabulary["word"].head(len(counts))
    shares = posts @ theta
    sizes = shares / (shares.sum() + 1e-30) * found.coarse.sum(dtype=np.float64)
    beta = (beta * (beta * sizes[:, None] >= FLOOR)).T
    work.write(tables.VOCABULARY, vocabulary)
    work.write(
        tables.FINE_TOPIC_WORDS,
        pl.DataFrame({"word": words, "counts": to_vectors(counts), "beta": to_vectors(beta)}),
    )
    topics = {"fine_topic": np.arange(len(posts)), "words": _labels(words, counts), "posts": posts}
    vectors = {"theta": to_vectors(theta), "factors": to_vectors(fitted.topics)}
    work.write(tables.FINE_TOPICS, pl.DataFrame(topics | vectors))
    factors = {"factor": np.arange(len(sizes)), "words": _labels(words, beta), "count": sizes}
    work.write(tables.FACTORS, pl.DataFrame(factors))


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
        # From buffers, because Arrow's other constructors import pandas where it is installed.
        items, offsets = pl.Series(values).to_arrow(), pa.py_buffer(influence.indptr.astype(np.int64))
        return pl.Series(
            pa.Array.from_buffers(pa.large_list(items.type), len(names), [None, offsets], children=[items])
        )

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


def write_users(
    work: Work, names: pl.Series, factors: Float[np.ndarray, "ranked factor"], model: Model
) -> None:
    usual = model.score(*topic_queries(model.lexicon.counts)).mean(axis=1)
    padded = pl.Series(usual).extend_constant(None, len(names) - len(usual))
    work.write(
        tables.USER_FACTORS, pl.DataFrame({"user": names, "factors": to_vectors(factors), "usual": padded})
    )
    words, users, credit = model.credit
    work.write(
        tables.WORD_EVIDENCE, pl.DataFrame({"word": words, "user": names.gather(users), "credit": credit})
    )
