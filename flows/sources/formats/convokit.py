"""A ConvoKit corpus: its utterances, with titles from conversations.json."""

from typing import Any

import msgspec
import polars as pl

from data_contracts.errors import InputError
from flows.sources import files, markup, prose, streams
from flows.sources.formats.json_format import Finisher, JsonFormat, at
from flows.sources.tally import LINE, Tally
from flows.sources.times import TimeReader

_S = pl.String
_UTTERANCE = {
    **dict.fromkeys(["id", "speaker", "user", "reply-to", "reply_to", "timestamp", "text"], _S),
    **dict.fromkeys(["conversation_id", "root"], _S),
    "meta": {"score": pl.Int64, "subreddit": _S},
}


class _Meta(msgspec.Struct, gc=False):
    title: Any = None


class _Conversation(_Meta, gc=False):
    meta: _Meta | None = None


def _recognises(record: dict[str, Any]) -> bool:
    either = (("speaker", "user"), ("conversation_id", "root"), ("reply-to", "reply_to"))
    return record.keys() >= {"id", "text", "timestamp"} and all(a in record or b in record for a, b in either)


def _convert(chunk: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    is_reddit = pl.col("community").is_not_null()
    return chunk.select(
        LINE,
        text=prose.from_unknown(pl.col("text")),
        post_id="id",
        author=pl.coalesce("speaker", "user"),
        created_at=TimeReader(tally).read(chunk["timestamp"]),
        reply_to=pl.coalesce("reply-to", "reply_to"),
        thread_id=pl.coalesce("conversation_id", "root"),
        likes=at("meta.score"),
        community=at("meta.subreddit"),
    ).with_columns(mentions=markup.reddit_mentions(pl.when(is_reddit).then("text")))


def _titling(tally: Tally) -> Finisher:
    titles: dict[str, Any] = {}
    for companion in files.companions(tally.paths[1]):
        with streams.open_bytes(companion) as stream:
            try:
                conversations = msgspec.json.decode(stream.read(), type=dict[str, _Conversation])
            except (msgspec.DecodeError, ValueError, RecursionError):
                raise InputError(f"{companion} is cut off, or is not ConvoKit's file of that name.") from None
        titles |= {key: (value.meta or value).title for key, value in conversations.items()}
    pairs = [(key, title) for key, title in titles.items() if isinstance(title, str)]
    known = pl.DataFrame(pairs, schema={"post_id": _S, "title": _S}, orient="row")

    def add_titles(chunk: pl.DataFrame) -> pl.DataFrame:
        chunk = chunk.join(known, on="post_id", how="left", maintain_order="left")
        return chunk.with_columns(text=markup.titled(pl.col("title"), pl.col("text")))

    return add_titles


FORMAT = JsonFormat("convokit", _recognises, _UTTERANCE, _convert, has_global_ids=False, finisher=_titling)
