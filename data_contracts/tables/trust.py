"""How far each post and act counts, who is doubted and why, and what is known of each person."""

import polars as pl

from data_contracts.table import Table
from data_contracts.tables.adjacency import EDGES

# Why something counts for less, and how `explain` words it.
PATTERNS = {
    "template": "They repeat earlier text or a template, and nobody trusted responded.",
    "flood": "They are unanswered, among far more posts than anyone responds to.",
    "crowd": "They are among unusually many responses to one person from accounts without standing.",
    "one_source": "They come from one account, again and again.",
    "no_standing": "Unusually many come from accounts that nobody else in the community answers.",
    "devoted": "Unusually many come from accounts that mostly respond to this one person.",
    "lockstep": "Unusually many come from accounts that all respond to the same posts.",
    "no_followers": "They come from accounts with next to no followers.",
    "circle": "They come from inside a closed circle.",
    "suspect": "They involve an account that `influence suspects` lists.",
}
Pattern = pl.Enum(list(PATTERNS))

# Trust runs from 0 to 1. These two hold only the rows below 1: whatever is absent counts in full.
POST_TRUST = Table(
    "post_trust", {"post_id": pl.String, "author": pl.String, "trust": pl.Float32, "pattern": Pattern}
)
# All the acts of an edge are trusted alike, so an act finds its trust by the edge's key.
EDGE_TRUST = Table("edge_trust", {**EDGES.columns, "trust": pl.Float32, "pattern": Pattern}, key=EDGES.key)

# Those whom lists leave out. `pattern` names what was seen, and `reason` gives the evidence in words.
SUSPECTS = Table(
    "suspects",
    {"user": pl.String, "group": pl.Int32, "pattern": Pattern, "reason": pl.String},
    key=("user",),
    per_interval=False,
)

# Everyone so far. `last_seen` is the day of their latest known post, and the rest is as last stated.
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
