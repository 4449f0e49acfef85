"""The usual names of columns. Case, spaces and punctuation in a name do not count."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

Aliases = Mapping[str, Sequence[str]]

# For each field the likeliest name comes first. An `author` may be an id, a handle or a display name.
_POSTS = {
    "post_id": "comment_id post_id tweet_id status_id message_id id_str id uri",
    "author_id": "author_id user_id user_id_str from_user_id owner_user_id sender_id account_id "
    "author_channel_id",
    "author": "author screen_name user_screen_name username author_username author_handle handle from_user "
    "user speaker by sender account poster from owner account_username",
    "handle": "screen_name user_screen_name username author_username author_handle handle account_username",
    "author_name": "author_name display_name author_display_name user_display_name full_name name",
    "created_at": "created_at created_utc unix_timestamp timestamp datetime created created_time "
    "creation_date created_date published_at published posted_at posted post_date publish_date "
    "date_posted tweet_created_at tweet_time sent_at date_utc date time ts",
    "title": "title subject",
    "text": "text full_text body content raw_content message tweet tweet_text post_text comment_text "
    "comment_body text_original text_display selftext comment post caption",
    "reply_to": "reply_to in_reply_to_status_id_str in_reply_to_status_id in_reply_to_id "
    "in_reply_to_tweet_id reply_to_id reply_to_status_id replied_to_post in_reply_to parent_id "
    "parent_post_id parent",
    "repost_of": "repost_of retweet_of retweet_id retweeted_status_id retweet_status_id retweeted_tweet_id "
    "repost_id reblog_id crosspost_parent",
    "quote_of": "quote_of quoted_status_id_str quoted_status_id quote_tweet_id quoted_tweet_id quoted_post "
    "quote_id",
    "reply_to_author": "reply_to_author in_reply_to_screen_name in_reply_to_username reply_to_screen_name "
    "replied_author replied_user replied_to_user",
    "repost_of_author": "repost_of_author retweeted_user retweeted_username retweet_screen_name",
    "quote_of_author": "quote_of_author quote_author quoted_user quoted_username quoted_screen_name",
    "mentions": "mentions user_mentions mentioned_users mentions_screen_name",
    "hashtags": "hashtags tags",
    "likes": "likes like_count likes_count favorite_count favourites_count favorites num_likes upvotes score "
    "ups",
    "followers": "followers followers_count follower_count user_followers_count user_followers "
    "author_followers",
    "community": "community subreddit forum channel group",
    "url": "url permalink post_url tweet_url link",
    "is_bot": "is_bot bot",
    "thread_id": "thread_id conversation_id link_id",
    "is_question": "is_question",
    "is_accepted": "is_accepted",
}
POSTS: Aliases = {field: names.split() for field, names in _POSTS.items()}


@lru_cache(1024)
def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(r"\(utc\)", "", name.casefold()))


def has(names: Iterable[str], *wanted: str) -> bool:
    return set(map(plain, wanted)) <= set(map(plain, names))


def match(names: Iterable[str], aliases: Aliases, chosen: Mapping[str, str] | None = None) -> dict[str, str]:
    """Field to column. `chosen` columns come first, where the table has them; an empty one means none."""
    names = list(names)
    by_plain = {plain(name): name for name in reversed(names)}
    found = {
        field: name if name in names else by_plain[plain(name)]
        for field, name in (chosen or {}).items()
        if name and plain(name) in by_plain
    }
    for field, spellings in aliases.items():
        present = (by_plain.get(spelling.replace("_", "")) for spelling in spellings)
        name = next((name for name in present if name and name not in found.values()), None)
        if name and field not in found and (chosen or {}).get(field) != "":
            found[field] = name
    return found


def listing(names: Sequence[str]) -> str:
    """Column names for a message. They may be a file's first line of anything, so they are kept short."""
    shown = ", ".join(repr(name[:30]) for name in names[:25])
    return shown + (f" and {len(names) - 25} more" if len(names) > 25 else "")
