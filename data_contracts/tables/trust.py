"""How far each post and act counts, who is doubted and why, and what is known of each person."""

import polars as pl

from data_contracts.table import Table
from data_contracts.tables.adjacency import EDGES

# Trust runs from 0 to 1. These two hold only the rows below 1: whatever is absent counts in full.
POST_TRUST = Table("post_trust", {"post_id": pl.String, "trust": pl.Float32}, key=("post_id",))
# All the acts of an edge are trusted alike, so an act finds its trust by the same three columns.
EDGE_TRUST = Table(
    "edge_trust", {**{name: EDGES.columns[name] for name in EDGES.key}, "trust": pl.Float32}, key=EDGES.key
)

# Those whom lists leave out. `pattern` names what was seen, and `reason` gives the evidence in words.
SUSPECTS = Table(
    "suspects",
    {"user": pl.String, "group": pl.Int32, "pattern": pl.String, "reason": pl.String},
    key=("user",),
    per_interval=False,
)

# Everyone so far. `last_seen` is the day of their latest post, and the rest is as last stated.
PROFILES = Table(
    "profiles",
    {
        "user": pl.String,
        "name": pl.String,
        "last_seen": pl.Date,
        "followers": pl.Int64,
        "profile_url": pl.String,
        "is_author": pl.Boolean,
    },
    key=("user",),
    nullable=("name", "last_seen", "followers", "profile_url"),
    per_interval=False,
)
