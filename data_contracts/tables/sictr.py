"""What SICTR learns. Counts fade with age, so they are not whole numbers."""

from dataclasses import replace

import polars as pl

from data_contracts.table import Table, Vector
from data_contracts.tables.evaluation import EVALUATION

# The strongest people lead MEASURES, and a prediction reads only this many rows.
SHORTLIST = 20_000

# Commonest first.
VOCABULARY = Table("vocabulary", {"word": pl.String, "count": pl.Float32}, key=("word",), per_interval=False)

# Row for row with the start of VOCABULARY: the word's count in each fine topic, and its column of β.
FINE_TOPIC_WORDS = Table(
    "fine_topic_words", {"word": pl.String, "counts": Vector, "beta": Vector}, per_interval=False
)

# `factors` is the topic's row of V.
FINE_TOPICS = Table(
    "fine_topics",
    {
        "fine_topic": pl.Int16,
        "words": pl.List(pl.String),
        "posts": pl.Float32,
        "theta": Vector,
        "factors": Vector,
    },
    key=("fine_topic",),
    per_interval=False,
)

# `count` is the factor's size in the second round of topic modelling.
FACTORS = Table(
    "factors", {"factor": pl.Int16, "words": pl.List(pl.String), "count": pl.Float32}, per_interval=False
)

# The four measures and F (`influence`). The lists run in step with `fine_topics`; a null measure is one
# that the data lacks.
MEASURES = Table(
    "measures",
    {
        "user": pl.String,
        "followers": pl.Int64,
        "fine_topics": pl.List(pl.Int16),
        "activity": Vector,
        "engagement": Vector,
        "centrality": Vector,
        "influence": Vector,
    },
    key=("user",),
    nullable=("followers", "activity", "engagement", "centrality"),
    per_interval=False,
)

# U, row for row with the shortlist of MEASURES. `usual` is a person's mean score over the fine topics.
USER_FACTORS = Table(
    "user_factors",
    {"user": pl.String, "factors": Vector, "usual": pl.Float32},
    per_interval=False,
)

# The people who earned most with each term. `word` is the row of its commonest in VOCABULARY, and sorted.
WORD_EVIDENCE = Table(
    "word_evidence", {"word": pl.UInt32, "user": pl.String, "credit": pl.Float32}, per_interval=False
)

# Each method and setting on each fine topic while it was held out. Nights are averaged by `weight`.
TRIALS = Table(
    "trials",
    {
        "method": pl.String,
        "setting": pl.String,
        "fine_topic": pl.Int16,
        "fold": pl.Int8,
        "weight": pl.Float64,
        "ndcg": pl.Float64,
        "recall": pl.Float64,
    },
    key=("method", "setting", "fine_topic"),
    per_interval=False,
)

SICTR_EVALUATION = replace(EVALUATION, name="sictr_evaluation")
