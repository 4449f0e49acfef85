"""Tokens, the seeded LDA model, and everything that is split by topic.

A vector has an entry for each topic that there was by then. A topic born later has no share in it.
"""

from typing import Any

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
# that one answers, reposts or quotes, or EARLIER if that lies in an earlier interval, which
# `target_id` and `target_interval` then name.
# `tick` is its time, on a clock that divides the interval into TICKS parts.
# The cues are what its text shows of its worth: `asks` is the source's mark, or else a question mark.
# `is_marked`: the source says whether it is a question, as Stack Exchange does of all but comments.
EARLIER, TICKS = -1, 10_000
CUES = {"length": pl.UInt32, **dict.fromkeys(("asks", "thanks", "has_link", "is_marked"), pl.Boolean)}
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
        "target_id": pl.String,
        "target_interval": pl.Date,
        **CUES,
    },
    nullable=("author", "target", "target_id", "target_interval"),
)

_LIFE: dict[str, Any] = {
    "is_blank": pl.Boolean,  # it holds the posts that say nothing, and is listed nowhere
    "stability": pl.Float32,  # from 0 to 1; null: it comes from no consensus
    "former_names": pl.List(pl.String),
    "born": pl.Date,  # its first interval; null: it is from the first fit
    "retired": pl.Date,  # the first interval without it
    "first_words": pl.List(pl.String),  # `words` as it was born, or last fitted from nothing
    "recent_share": pl.Float64,  # a moving average of their share of all words
    "peak_share": pl.Float64,
    "evidence": pl.Float64,  # the words that the chain had met when it was last fitted from nothing
}
# Every topic so far. Ids run from 0 without a gap.
TOPICS = Table(
    "topics",
    {"topic": pl.Int16, "name": pl.String, "words": pl.List(pl.String), "is_seeded": pl.Boolean, **_LIFE},
    key=("topic",),
    nullable=tuple(_LIFE),
    per_interval=False,
)

# Word-topic counts and the word's `uses`, with earlier intervals' fading away. A row stands for every word
# with its `stem`, of which `word` is the commonest.
TOPIC_WORDS = Table(
    "topic_words",
    {"word": pl.String, "counts": Vector, "stem": pl.String, "language": pl.String, "uses": pl.Float32},
    key=("word",),
    nullable=("stem", "language", "uses"),
    per_interval=False,
)

# The posts that show each topic best, best first.
TYPICAL_POSTS = Table(
    "typical_posts",
    {
        "topic": pl.Int16,
        "post_id": pl.String,
        "author": pl.String,
        "interval": pl.Date,
        "typicality": pl.Float32,
    },
    nullable=("author",),
    per_interval=False,
)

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
