"""The search behind `predict` and `top --about`. A term is a stem, and stands for all its words."""

import polars as pl

from data_contracts.table import Table, Timestamp, Vector

# Validation and the word vectors read this many of the latest posts.
MOST_POSTS = 300_000

# Commonest first, as are each term's words.
TERMS = Table(
    "terms",
    {"stem": pl.String, "words": pl.List(pl.String), "uses": pl.Float32, "rarity": pl.Float32},
    per_interval=False,
)

# Row for row with the start of TERMS. `pretrained` is empty unless the settings name an encoder.
WORD_VECTORS = Table("word_vectors", {"learned": pl.List(pl.Int8), "pretrained": Vector}, per_interval=False)

# What one person earned with one post on one `day`. A fit holds the entries of its own intervals only.
# `written` is the post's time to some minutes, and `copy` is the same for posts with the same words. The post
# `is_own` unless it is someone else's that points at `user`. `face_credit` is `credit` if all were trusted.
# `wrote` is the post's trust in the entry of its writing, and `answers` the same if the post is an answer.
ENTRIES = Table(
    "entries",
    {
        "user": pl.String,
        "day": pl.Date,
        "post_id": pl.String,
        "written": Timestamp,
        "copy": pl.UInt32,
        "is_own": pl.Boolean,
        "trust": pl.Float32,
        "credit": pl.Float32,
        "face_credit": pl.Float32,
        "wrote": pl.Float32,
        "answers": pl.Float32,
        "responses": pl.UInt32,
        "audience": pl.List(pl.String),
    },
    per_interval=False,
)

# Sorted by `stem`: the rows of ENTRIES whose posts have the term, and its weight in each, out of FULL_WEIGHT.
FULL_WEIGHT = 255
POSTINGS = Table("postings", {"stem": pl.String, "entry": pl.UInt32, "weight": pl.UInt8}, per_interval=False)

# Sorted by `actor`: their faded acts on the person in row `listed` of USER_FACTORS. The strongest stay.
MOST_TIES = 500_000
TIES = Table("ties", {"actor": pl.String, "listed": pl.UInt16, "acts": pl.Float32}, per_interval=False)

# Row for row with USER_FACTORS. The vectors have a total that fades by `half_life_days`, then one for
# each candidate for `recency_days`. `last_active` counts days from 1970.
POPULARITY = Table(
    "popularity",
    {"user": pl.String, "last_active": pl.Float32, "responses": Vector, "answers": Vector},
    per_interval=False,
)

# The weights of the parts of a prediction, with what else was chosen at the latest validation.
BLEND = Table("blend", {"name": pl.String, "value": pl.Float64}, key=("name",), per_interval=False)

# Each method on each thread that began after all that it knew.
LATER_TRIALS = Table("later_trials", {"method": pl.String, "ndcg": pl.Float64}, per_interval=False)
