"""What TTIM learns and scores."""

import polars as pl

from data_contracts.table import Table
from data_contracts.tables.adjacency import InteractionType

# `score` is the user's share of the topic's influence in the interval; `forecast` is for the next
# interval. Both are at least 0, and an absent row means 0.
SCORES = Table("scores", {"user": pl.String, "topic": pl.Int16, "score": pl.Float32, "forecast": pl.Float32})

INTERACTION_WEIGHTS = Table(
    "interaction_weights", {"type": InteractionType, "weight": pl.Float32}, key=("type",), per_interval=False
)

TRAINING_CURVE = Table("training_curve", {"step": pl.Int32, "loss": pl.Float32}, per_interval=False)
