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
# An interval's own likes count in `score` alone, so whatever is evaluated reads `score_without_likes`.
# Where the interval has none, the two are equal.
# `from_readers` is the part of `score` that rests on the estimate of silent readers, and `discounted` is
# what it would gain if everything were trusted.
SHARES = ("score", "forecast", "score_without_likes", "from_readers", "discounted")
# How many equal threads would be as noisy as those behind the score, the user's score on all topics, and the
# forecast: a variance is the square of the share, over this.
THREADS = ("threads", "all_threads", "forecast_threads")
SCORES = Table(
    "scores", {"user": pl.String, "topic": pl.Int16, **dict.fromkeys(SHARES + THREADS, pl.Float32)}
)

# How much happened: the acts behind the shares of each topic, and of ALL_TOPICS, in every interval so far.
LIST_WEIGHTS = Table(
    "list_weights",
    {"interval": pl.Date, "topic": pl.Int16, "weight": pl.Float32},
    key=("interval", "topic"),
    per_interval=False,
)

# The same for the fit's own intervals and the last few before. All earlier ones are summed under the latest
# of them, so that what an old link keeps does not grow with the chain.
RECENT_WEIGHTS = replace(LIST_WEIGHTS, name="recent_weights")

# What the community has taught of a post's worth. A part's `factor` is its exchange rate, with writing at 1.
# A feature's multiplies the worth: once if it holds, or each time that its amount grows e-fold.
WORTH = Table(
    "worth",
    {"term": pl.String, "is_part": pl.Boolean, "factor": pl.Float32},
    key=("term",),
    per_interval=False,
)

# λ for the types that the posts have. The average reply, repost, quote or mention weighs one.
INTERACTION_WEIGHTS = Table(
    "interaction_weights", {"type": InteractionType, "weight": pl.Float32}, key=("type",), per_interval=False
)

TRAINING_CURVE = Table("training_curve", {"step": pl.Int32, "loss": pl.Float32}, per_interval=False)

# The network's weights, the optimiser's moments, and the evidence behind λ and behind a post's worth.
TTIM_WEIGHTS = Table("ttim_weights", {"name": pl.String, "values": Vector}, key=("name",), per_interval=False)

# Moving averages and the LSTM's H and C, as they stand where the next night's window begins.
TTIM_STATE = Table(
    "ttim_state",
    {"user": pl.String, "topic": pl.Int16, "traces": Vector, "recurrent": Vector},
    per_interval=False,
)

# Each author's record, as it stands there too. `ttim_core.worth.RECORD` names its entries.
TTIM_RECORDS = Table("ttim_records", {"user": pl.String, "record": Vector}, per_interval=False)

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
