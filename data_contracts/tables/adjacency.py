"""Who acted on whom. Bots, excluded users and self-interactions are already left out."""

import polars as pl

from data_contracts.table import Table

INTERACTION_TYPES = ("reply", "repost", "quote", "mention", "hashtag", "follow")
ENGAGEMENT_TYPES = INTERACTION_TYPES[:4]
InteractionType = pl.Enum(INTERACTION_TYPES)

# One row for each act. A follow has no post; `target_post_id` is the post answered, where known.
INTERACTIONS = Table(
    "interactions",
    {
        "influencer": pl.String,
        "actor": pl.String,
        "type": InteractionType,
        "post_id": pl.String,
        "target_post_id": pl.String,
        "target_interval": pl.Date,
    },
    nullable=("post_id", "target_post_id", "target_interval"),
)

# A_t of the TTIM paper's Definition 1.
EDGES = Table(
    "edges",
    {"influencer": pl.String, "actor": pl.String, "type": InteractionType, "count": pl.UInt32},
    key=("influencer", "actor", "type"),
)

# Apart from the rest, because these date from collection: only later intervals' fits may learn from them.
LIKES = Table(
    "likes",
    {"post_id": pl.String, "author": pl.String, "likes": pl.Int64, "is_accepted": pl.Boolean},
    key=("post_id",),
    nullable=("likes", "is_accepted"),
)
