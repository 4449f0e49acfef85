"""What TTIM learns and scores."""

from dataclasses import replace

import polars as pl

from data_contracts.table import Table, Vector
from data_contracts.tables.adjacency import InteractionType
from data_contracts.tables.evaluation import EVALUATION

# `score` is the user's share of the topic's influence in the interval; `forecast` is their expected share
# of its engagement in the next one. Both are at least 0, and an absent row means 0. A topic's shares sum
# to one where it is busy, and to less where too little happened to say who holds the rest.
# Those of the blank topic are scaled to its part of the acts, and a retired topic has none.
# Likes count in `score` alone, so whatever is evaluated reads `score_without_likes`.
# `from_readers` is the part of `score` that rests on the estimate of silent readers.
SCORES = Table(
    "scores",
    {
        "user": pl.String,
        "topic": pl.Int16,
        "score": pl.Float32,
        "forecast": pl.Float32,
        "score_without_likes": pl.Float32,
        "from_readers": pl.Float32,
    },
)

# λ for the types that the posts have. The average reply, repost, quote or mention weighs one.
INTERACTION_WEIGHTS = Table(
    "interaction_weights", {"type": InteractionType, "weight": pl.Float32}, key=("type",), per_interval=False
)

TRAINING_CURVE = Table("training_curve", {"step": pl.Int32, "loss": pl.Float32}, per_interval=False)

# The network's weights, the optimiser's moments and the evidence behind λ: all that the next night resumes.
TTIM_WEIGHTS = Table("ttim_weights", {"name": pl.String, "values": Vector}, key=("name",), per_interval=False)

# Moving averages and the LSTM's H and C, as they stand where the next night's window begins.
TTIM_STATE = Table(
    "ttim_state",
    {"user": pl.String, "topic": pl.Int16, "traces": Vector, "recurrent": Vector},
    per_interval=False,
)

TTIM_EVALUATION = replace(EVALUATION, name="ttim_evaluation")

# What the nightly evaluation carries on: each method's leaders as forecast for the next interval,
# and the NDCG that each has earned so far by interval and topic.
TTIM_CONTENDERS = Table(
    "ttim_contenders",
    {"method": pl.String, "user": pl.String, "topic": pl.Int16, "forecast": pl.Float32},
    per_interval=False,
)
TTIM_CASES = Table(
    "ttim_cases",
    {"interval": pl.Date, "topic": pl.Int16, "method": pl.String, "ndcg": pl.Float64},
    key=("interval", "topic", "method"),
    per_interval=False,
)
