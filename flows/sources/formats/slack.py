"""A Slack workspace's export: a folder for each channel, and a file for each day.

A message is known by its channel and its `ts`. People and channels are listed beside the folders.
"""

import re
from pathlib import Path

import polars as pl

from flows.sources import files, json_lines, prose
from flows.sources.formats.flat_posts import flat_format, total
from flows.sources.formats.json_format import Finisher
from flows.sources.json_trees import Record, dig
from flows.sources.records import LEFT_OUT, NOTICE, PRIVATE
from flows.sources.tally import LINE, Tally

_POSTS = {None, "thread_broadcast", "reply_broadcast", "bot_message", "me_message", "file_share"}
_POSTS |= {"file_comment", "slack_image", "tombstone"}
_QUOTED = re.compile(r"(?ms)```.*?```|`[^`\n]*`|^&gt;[^\n]*")
_MENTION = re.compile(r"<@(\w+)")
_PRIVATE_NAME = re.compile(r"D(?=.*[0-9])[A-Z0-9]{8,}|mpdm-.*")


def _recognises(record: Record) -> bool:
    return record.get("type") == "message" and type(record.get("ts")) is str and "." in record["ts"]


def _adapt(message: Record, _: Record) -> Record:
    subtype = message.get("subtype")
    if subtype not in _POSTS:
        return {LEFT_OUT: NOTICE}
    ts, thread, text = message["ts"], message.get("thread_ts"), message.get("text") or ""
    author = message.get("user") or message.get("bot_id") or message.get("username")
    if subtype == "file_comment":
        author, text = dig(message, "comment", "user"), dig(message, "comment", "comment") or ""
    elif subtype == "file_share" and "file" in message:  # the text only says who uploaded what
        text = dig(message, "file", "initial_comment", "comment") or ""
    elif subtype == "tombstone":
        author, text = None, ""
    is_reply = thread not in (None, ts)
    return {
        "post_id": ts,
        "author": author,
        "author_name": dig(message, "user_profile", "name") or message.get("username"),
        # A person's message that an app sent for them has a `bot_id` too, and their `user_profile`.
        "is_bot": author == "USLACKBOT"
        or subtype == "bot_message"
        or bool(message.get("bot_id") and "user_profile" not in message),
        "created_at": ts,
        "text": text,
        "thread_id": thread,
        "reply_to": thread if is_reply else None,
        "reply_to_author": message.get("parent_user_id") if is_reply else None,
        "mentions": _MENTION.findall(_QUOTED.sub("", text)) if "<@" in text else None,
        "likes": total(message.get("reactions")),
    }


def _channel(path: Path, public: dict[str, str], private: set[str]) -> tuple[str | None, str, bool]:
    """Its name, its id, and whether it is private. The id outlasts a change of name."""
    name = path.parent.name if files.SLACK_DAY.match(path.name) else ""
    # Every public channel is listed, though a name may have been garbled in unpacking.
    is_unlisted = bool(public and name and name.isascii())
    is_private = name not in public and (
        is_unlisted or name in private or _PRIVATE_NAME.fullmatch(name or path.stem) is not None
    )
    return name or None, public.get(name, name), is_private


def _workspace(tally: Tally) -> Finisher:
    beside = files.companions(tally.paths[1]) if tally.paths else []
    listed = {path.stem: json_lines.whole_records(path) for path in beside}
    users = [*listed.pop("users", []), *listed.pop("org_users", [])]
    names = {user["id"]: user["name"] for user in users if user.get("id") and user.get("name")}
    bots = [user.get("id") for user in users if user.get("is_bot")]
    people = [
        user.get("id") for user in users if user.get("is_bot") is False and user.get("id") != "USLACKBOT"
    ]
    public = {channel.get("name", ""): channel.get("id", "") for channel in listed.pop("channels", [])}
    private = {chat.get(key, "") for chats in listed.values() for chat in chats for key in ("name", "id")} - {
        ""
    }
    channels = pl.DataFrame(
        [_channel(path, public, private) for path in tally.paths.values() or [Path()]],
        schema={"community": pl.String, "channel": pl.String, "is_private": pl.Boolean},
        orient="row",
    )

    def finish(chunk: pl.DataFrame) -> pl.DataFrame:
        chunk = chunk.with_columns(channels[tally.places_of(chunk[LINE])])
        author, channel, ts = pl.col("author"), pl.col("channel"), pl.col("post_id")
        called = chunk["mentions"].explode().drop_nulls().unique()
        handles = {f"<@{user}>": f"@{names.get(user, user)}" for user in called}
        text = pl.col("text").str.replace_all(r"<@(\w+)\|[^>]*>", "<@${1}>")
        has_id = channel.is_in(list(public.values()))
        return chunk.with_columns(
            *((channel + "/" + pl.col(name)).alias(name) for name in ("post_id", "reply_to", "thread_id")),
            pl.when("is_private").then(pl.lit(PRIVATE)).otherwise(LEFT_OUT).alias(LEFT_OUT),
            author_name=author.replace_strict(names, default=pl.col("author_name"), return_dtype=pl.String),
            is_bot=author.is_in(bots) | (pl.col("is_bot") & ~author.is_in(people)),
            text=_own_words(text.str.replace_many(handles) if handles else text),
            url=pl.when(has_id).then(
                pl.format("https://slack.com/archives/{}/p{}", channel, ts.str.replace(".", "", literal=True))
            ),
            profile_url=pl.when(author.str.contains("^[UW]")).then("https://slack.com/team/" + author),
        )

    return finish


def _own_words(text: pl.Expr) -> pl.Expr:
    labelled = text.str.replace_all(r"<[!#@][^>]*>|<[^|>]*\|([^>]*)>|<([^>]*)>", "${1}${2}")
    return prose.from_chat(labelled.str.replace_all("&gt;", ">", literal=True))


FORMAT = flat_format("slack", _recognises, _adapt, finisher=_workspace)
