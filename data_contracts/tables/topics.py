"""Tokens, the seeded LDA model, and everything that is split by topic. A vector has an entry per topic."""

import polars as pl

from data_contracts.table import Table, Vector
from data_contracts.tables.adjacency import EDGES

# The interval's own vocabulary: `TOKENS.words` are row numbers in it. `language` is that of most of the
# posts that have the word.
WORDS = Table(
    "words",
    {"word": pl.String, "count": pl.UInt32, "language": pl.String},
    key=("word",),
    nullable=("language",),
)

# Every post in time order, but for those of bots and excluded users. `target` is the row of the post
# that one answers, reposts or quotes, or EARLIER if that lies in an earlier interval.
# `tick` is its time, on a clock that divides the interval into TICKS parts.
EARLIER, TICKS = -1, 10_000
TOKENS = Table(
    "tokens",
    {
        "post_id": pl.String,
        "author": pl.String,
        "is_repost": pl.Boolean,
        "is_reply": pl.Boolean,
        "target": pl.Int32,
        "tick": pl.Int16,
        "words": pl.List(pl.UInt32),
    },
    nullable=("author", "target"),
)

TOPICS = Table(
    "topics",
    {"topic": pl.Int16, "name": pl.String, "words": pl.List(pl.String), "is_seeded": pl.Boolean},
    key=("topic",),
    per_interval=False,
)

# Word-topic counts, with earlier intervals' fading away.
TOPIC_WORDS = Table("topic_words", {"word": pl.String, "counts": Vector}, key=("word",), per_interval=False)

# Row for row with TOKENS. Shares sum to one.
POST_TOPICS = Table("post_topics", {"post_id": pl.String, "shares": Vector})

# Summed shares of each author's own posts and of their reposts.
ACTIVITY = Table("activity", {"user": pl.String, "posts": Vector, "reposts": Vector}, key=("user",))

# X_t, sparse: how often the user wrote the topic's word of that rank (0 to D - 1).
AFFINITY = Table("affinity", {"user": pl.String, "topic": pl.Int16, "rank": pl.Int16, "count": pl.UInt32})

# A_t by topic. Each act carries the shares of the post answered, or else of the acting post; a follow
# carries the followed user's mean shares. Summed over ENGAGEMENT_TYPES, `weights` give engagement Y_t.
TOPIC_EDGES = Table("topic_edges", {**EDGES.columns, "weights": Vector})

VOLUMES = Table("volumes", {"topic": pl.Int16, "posts": pl.Float32}, key=("topic",))

# Words that burst together in this interval and were rare or absent before it.
EMERGING = Table("emerging", {"words": pl.List(pl.String), "posts": pl.UInt32, "topic": pl.Int16})
