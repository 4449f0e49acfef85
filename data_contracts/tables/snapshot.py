"""Posts as readers hand them over, and as the snapshot keeps them."""

from typing import Any

import polars as pl

from data_contracts.table import Table, Timestamp

REFERENCES = {"reply": "reply_to", "repost": "repost_of", "quote": "quote_of"}

_POST: dict[str, Any] = {
    "post_id": pl.String,
    "author": pl.String,  # null: deleted
    "author_name": pl.String,
    "created_at": Timestamp,
    "text": pl.String,
    **dict.fromkeys(REFERENCES.values(), pl.String),
    **{f"{column}_author": pl.String for column in REFERENCES.values()},
    "mentions": pl.List(pl.String),
    "hashtags": pl.List(pl.String),  # lower case, without '#'
    "likes": pl.Int64,  # null: unknown, as on every repost
    "followers": pl.Int64,
    "community": pl.String,
    "url": pl.String,
    "is_bot": pl.Boolean,
}
_REQUIRED = ("post_id", "created_at", "text", "mentions", "hashtags", "is_bot")
_OPTIONAL = tuple(name for name in _POST if name not in _REQUIRED)

# In `mentions` and the `*_author` columns, "@name" is a handle that the snapshot has yet to resolve;
# anything else is a user's id. An embedded row is an original carried inside another post, and has
# that post's time.
RECORDS = Table("records", {**_POST, "is_embedded": pl.Boolean}, nullable=_OPTIONAL, per_interval=False)

# Each `*_interval` names the partition that holds the post referred to, if the store has it.
_REFERRED_INTERVALS = {f"{column}_interval": pl.Date for column in REFERENCES.values()}
POSTS = Table(
    "posts", {**_POST, **_REFERRED_INTERVALS}, key=("post_id",), nullable=(*_OPTIONAL, *_REFERRED_INTERVALS)
)

# Everyone who wrote or was referred to in the interval. `is_author`: has written, by now, a post or an
# embedded original; anyone else is known only from other people's posts.
PEOPLE = Table(
    "people",
    {
        "user": pl.String,
        "name": pl.String,
        "followers": pl.Int64,
        "is_bot": pl.Boolean,
        "is_author": pl.Boolean,
    },
    key=("user",),
    nullable=("name", "followers"),
)

FOLLOWS = Table(
    "follows",
    {"follower": pl.String, "followed": pl.String},
    key=("follower", "followed"),
    per_interval=False,
)
