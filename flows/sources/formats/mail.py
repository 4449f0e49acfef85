"""Mail: mbox files, Mailman's archives and single messages."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
import xxhash
from fast_mail_parser import ParseError

from flows.sources import markup
from flows.sources.formats.file_formats import TextFormat
from flows.sources.mail import mbox, message, senders, unmangling
from flows.sources.mail.message import Headers
from flows.sources.mail.own_words import own_words
from flows.sources.streams import Source
from flows.sources.tally import LINE, Tally

# Smaller than other formats' chunks, since each line of a body becomes a row.
_CHUNK_BYTES = 16 << 20
_ROW_BYTES = 500
_COLUMNS: dict[str, Any] = {
    LINE: pl.Int64,
    **dict.fromkeys(("post_id", "reply_to", "thread_id", "author", "author_name"), pl.String),
    "is_lossy": pl.Boolean,
    **dict.fromkeys(("arrival", "date", "subject", "list_id", "url", "body"), pl.String),
    **dict.fromkeys(("is_html", "is_bot"), pl.Boolean),
}
_ID = re.compile(r"<([^<>]+)>")
_PRIVATE = re.compile(r"(?i)(?:^|,) ?(?:drafts?|spam|chats?|entwürfe|brouillons|borradores) ?(?:,|$)")
_LIST_SOFTWARE = ("mailer-daemon", "mailman-owner", "majordomo", "listserv", "-request", "-bounces")
_DIGEST = r"(?i) Digest, Vol [0-9]+|^(?:digest for|abridged summary of) \S+@| Digest - .* \(#[0-9-]+\)"
_ANSWER = r"(?:re|aw|sv|antw|odp|res|rif|回复|答复)(?:\[[0-9]+\])? ?[:：]"
_TAG = r"\[[^\[\]]{1,60}\]"
_PREFIXES = rf"(?i)^(?:\s*(?:{_TAG}|{_ANSWER}|(?:fwd?|wg|tr):|\(no subject\)))*\s*"
_NO_LIST = r"(?i)^(?:patch|rfc|ann|announce|ot|bug|ext|external|fwd?|spam)(?:v?[0-9]+)?$"


def _read(path: Source, tally: Tally) -> Iterator[pl.DataFrame]:
    rows: list[tuple[Any, ...]] = []
    threads: dict[str, str | None] = {}
    size = 0
    for raw in mbox.messages(path):
        tally.seen += 1
        try:
            headers, body, is_html = message.parse(raw.content)
        except ParseError:
            headers = {}
        if "from" not in headers:
            tally.set_aside([raw.line], "damaged message")
            continue
        sender = senders.sender(headers)
        if (is_private := _is_private(headers)) or _is_notice(headers, sender.id or ""):
            tally.skip("private mail" if is_private else "list notice or digest")
            continue
        about = map(headers.get, ("date", "subject", "list-id", "archived-at"))
        is_bot = not headers.get("auto-submitted", "no").lower().startswith("no")
        rows.append(
            (raw.line, *_ids(headers, body, threads), *sender, raw.date, *about, body, is_html, is_bot)
        )
        size += len(body) + _ROW_BYTES
        if size >= _CHUNK_BYTES:
            yield _posts(rows, tally)
            rows, threads, size = [], {}, 0
    if rows:
        yield _posts(rows, tally)


def _is_private(headers: Headers) -> bool:
    return "x-unsent" in headers or (
        "x-gmail-labels" in headers and bool(_PRIVATE.search(headers["x-gmail-labels"]))
    )


def _is_notice(headers: Headers, author: str) -> bool:
    return bool(
        "x-list-administrivia" in headers
        or headers.get("content-type", "").lower().startswith(("multipart/digest", "multipart/report"))
        or author.partition("@")[0].endswith(_LIST_SOFTWARE)
        # A member's reply to a digest has its subject too.
        or (author in senders.list_addresses(headers) and re.search(_DIGEST, headers.get("subject", "")))
    )


def _ids(headers: Headers, body: str, threads: dict[str, str | None]) -> tuple[str, str | None, str | None]:
    """The message's own, its parent's and its thread's. `threads` serves replies without References."""
    stated = headers.get("message-id", "")
    own = found[1] if (found := _ID.search(stated)) else stated.strip("<> ")
    if not own:
        traits = [*(headers.get(name, "") for name in ("from", "date", "subject")), *body.split()]
        own = "mail:" + xxhash.xxh3_128_hexdigest(" ".join(traits).encode())
    # Folding may put a space into a long id.
    own = own.replace(" ", "")
    answered = _ID.findall(headers.get("in-reply-to", "").replace(" ", ""))
    earlier = _ID.findall(headers.get("references", "").replace(" ", ""))
    # Old mail programs put the address of the person answered before the id.
    if len(answered) > 1 and answered[0] not in earlier and answered[-1] in earlier:
        del answered[:-1]
    parent = answered[0] if answered else earlier[-1] if earlier else None
    parent = None if parent == own else parent
    thread = threads[own] = earlier[0] if earlier else threads.get(parent) if parent else own
    return own, parent, thread


def _posts(rows: list[tuple[Any, ...]], tally: Tally) -> pl.DataFrame:
    mails = pl.DataFrame(dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True)), schema=_COLUMNS)
    mangled = tally.paths_of(mails.filter("is_lossy")[LINE]).unique()
    for folder in sorted({Path(path).parent for path in mangled}):
        mails = mails.with_columns(pl.col("author").replace(unmangling.addresses_in(folder)))
    sent = message.sent_at(mails["date"])
    # A date that is missing or absurd gives way to the time of arrival.
    mails = mails.with_columns(
        created_at=sent.fill_null(message.sent_at(mails["arrival"].set(sent.is_not_null(), None)))
    )
    subject = pl.col("subject")
    tag = subject.str.extract(rf"(?i)^(?:\s*{_ANSWER})*\s*\[([^\[\]\s:]{{1,60}})(?::[0-9]+)?\]")
    mails = mails.with_columns(
        subject.str.replace(_PREFIXES, "").str.strip_chars(),
        is_first=pl.col("reply_to").is_null()
        & ~subject.str.contains(rf"(?i)^(?:\s*{_TAG})*\s*{_ANSWER}|{_DIGEST}"),
        tag=pl.when(~tag.str.contains(_NO_LIST)).then(tag),
        file=tally.places_of(mails[LINE]),
    )
    # A list puts its tag on every subject; a member puts one on a few.
    is_lists = 2 * pl.len().over("file", "tag") > pl.len().over("file")
    mails = mails.with_columns(tag=pl.when(is_lists).then("tag"))
    list_id = pl.col("list_id").str.extract(r"([^<>\s]+)>?\s*$").str.to_lowercase()
    return mails.with_columns(body=own_words(mails)).select(
        LINE,
        *("post_id", "reply_to", "thread_id", "author", "author_name", "created_at"),
        text=markup.titled(pl.when("is_first").then(subject), pl.col("body")),
        community=pl.coalesce(list_id, pl.col("tag").max().over("file")),
        url=pl.col("url").str.replace_all(r"\s", "").str.extract(r"https?://[^<>]+", 0),
        # A note that someone is on holiday does not make them a bot.
        is_bot=pl.col("is_bot").all().over("author"),
    )


FORMAT = TextFormat("mail", mbox.is_mail, _read, joined=mbox.joined)
