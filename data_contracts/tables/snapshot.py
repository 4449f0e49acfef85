"""Posts as readers hand them over, and as the archive and the snapshot keep them."""

from typing import Any

import polars as pl

from data_contracts.table import Table, Timestamp

REFERENCES = {"reply": "reply_to", "repost": "repost_of", "quote": "quote_of"}
REFERRED_AUTHORS = tuple(f"{column}_author" for column in REFERENCES.values())

_POST: dict[str, Any] = {
    "post_id": pl.String,
    "author": pl.String,  # null: deleted
    "author_name": pl.String,
    "created_at": Timestamp,
    "text": pl.String,
    **dict.fromkeys(REFERENCES.values(), pl.String),
    **dict.fromkeys(REFERRED_AUTHORS, pl.String),
    "mentions": pl.List(pl.String),
    "hashtags": pl.List(pl.String),  # lower case, without '#'
    "likes": pl.Int64,  # null: unknown, as on every repost
    "followers": pl.Int64,
    "community": pl.String,
    "url": pl.String,
    "is_bot": pl.Boolean,
    "thread_id": pl.String,  # the source's name for the thread: mostly the id of the post that opens it
    "is_question": pl.Boolean,  # null: the source marks no questions
    "is_accepted": pl.Boolean,  # null: the source marks no accepted answers
}
_REQUIRED = ("post_id", "created_at", "text", "mentions", "hashtags", "is_bot")
_OPTIONAL = tuple(name for name in _POST if name not in _REQUIRED)

# In `mentions` and the `*_author` columns, "@name" is a handle that the snapshot has yet to resolve;
# anything else is a user's id.
_RECORD = {
    **_POST,
    "is_embedded": pl.Boolean,  # an original carried inside another post, with that post's time
    "is_deletion": pl.Boolean,  # a service's notice that the post or account `post_id` is deleted
    "other_ids": pl.List(pl.String),  # its further ids, such as those of its edits so far, oldest first
    "profile_url": pl.String,  # the author's page
}
_OPTIONAL_IN_RECORDS = (*_OPTIONAL, "other_ids", "profile_url")
RECORDS = Table("records", _RECORD, nullable=_OPTIONAL_IN_RECORDS, per_interval=False)
IS_POST = ~pl.col("is_embedded") & ~pl.col("is_deletion")

# Here `post_id` and `author` are unique across sources, and references are in those terms.
ARCHIVE = Table(
    "archive",
    {
        **_RECORD,
        "serial": pl.Int64,  # a row's number for life
        "source_id": pl.String,  # the id that the source gave; null: `post_id`
        "numbering": pl.Int32,  # sources that number their posts alike share one; null: the source has no ids
        "site": pl.Int32,  # the same for people
    },
    key=("serial",),
    nullable=(*_OPTIONAL_IN_RECORDS, "source_id", "numbering"),
    per_interval=False,
)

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
        "profile_url": pl.String,
        "is_bot": pl.Boolean,
        "is_author": pl.Boolean,
    },
    key=("user",),
    nullable=("name", "followers", "profile_url"),
)

FOLLOWS = Table(
    "follows",
    {"follower": pl.String, "followed": pl.String},
    key=("follower", "followed"),
    per_interval=False,
)
