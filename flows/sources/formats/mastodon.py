"""Mastodon statuses. Posts are keyed by `uri` and people by name@server, which hold on every server."""

from typing import Any

import polars as pl

from flows.sources import markup, prose, times
from flows.sources.formats.json_format import JsonFormat, at, each, stack
from flows.sources.formats.reposts import repost_id
from flows.sources.tally import LINE, Tally

_S = pl.String
_ACCOUNT = {"id": _S, "acct": _S, "url": _S}
_ORIGINAL = {
    **dict.fromkeys(["id", "uri", "url", "content", "spoiler_text", "visibility"], _S),
    "account": {**_ACCOUNT, "followers_count": pl.Int64, "bot": pl.Boolean},
    "favourites_count": pl.Int64,
}
_STATUS = {
    **_ORIGINAL,
    **dict.fromkeys(["created_at", "in_reply_to_id", "in_reply_to_account_id"], _S),
    "mentions": [_ACCOUNT],
    "tags": [{"name": _S}],
    "reblog": _ORIGINAL,
    "quote": {"state": _S, "quoted_status_id": _S, "quoted_status": _ORIGINAL},
}
_HIDDEN = ["private", "direct", "limited"]


def _recognises(record: dict[str, Any]) -> bool:
    return "uri" in record and isinstance(record.get("account"), dict)


def _address(account: pl.Expr) -> pl.Expr:
    """A server leaves its own name off its users' names."""
    acct = at("acct", account)
    server = at("url", account).str.split("/").list.get(2, null_on_oob=True)
    return (
        pl.when(acct.str.contains("@", literal=True))
        .then(acct)
        .otherwise(pl.coalesce(acct + "@" + server, acct))
    )


def _text(status: pl.Expr | None) -> pl.Expr:
    body = prose.from_html(at("content", status))
    return markup.titled(at("spoiler_text", status), body)


def _basics(status: pl.Expr | None) -> dict[str, pl.Expr]:
    return {
        "post_id": at("uri", status),
        "author": _address(at("account", status)),
        "profile_url": at("account.url", status),
        "followers": at("account.followers_count", status),
        "is_bot": at("account.bot", status),
        "likes": at("favourites_count", status),
        "url": at("url", status),
    }


def _convert(chunk: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    chunk = tally.keep(chunk, pl.col("uri").is_not_null() | pl.col("account").is_not_null(), "not a post")
    chunk = tally.keep(chunk, ~pl.col("visibility").is_in(_HIDDEN).fill_null(False), "not public")
    is_quote = at("quote.state") == "accepted"
    statuses = chunk.with_columns(
        created_at=times.iso(pl.col("created_at")),
        quoted=pl.when(is_quote).then(at("quote.quoted_status")),
        quoted_id=pl.when(is_quote).then(
            pl.coalesce(at("quote.quoted_status.id"), at("quote.quoted_status_id"))
        ),
        mentioned=pl.col("mentions").list.eval(_address(pl.element())),
    )
    originals = [
        statuses.lazy()
        .drop_nulls(name)
        .filter(~at(f"{name}.visibility").is_in(_HIDDEN).fill_null(False))
        .select(LINE, "created_at", **_basics(pl.col(name)), text=_text(pl.col(name)), is_embedded=True)
        for name in ("reblog", "quoted")
    ]
    statuses = statuses.with_columns(
        **_basics(None),
        text=pl.when(pl.col("reblog").is_not_null()).then(_text(pl.col("reblog"))).otherwise(_text(None)),
    )

    # References are by ids of the server that was asked, so they resolve only among what it sent.
    known = statuses.select("id", post=pl.struct("post_id", "author")).unique("id", keep="last")
    accounts = pl.concat(
        [
            statuses.select(id=at("account.id"), address="author"),
            statuses.select(id=each(at("mentions"), "id").explode(), address=pl.col("mentioned").explode()),
        ]
    ).unique("id", keep="last")
    # A list of boosters gives no ids. A boost's own id goes first, and the other finds its double.
    made_up = repost_id(pl.col("author"), at("reblog.uri"))
    posts = (
        statuses.lazy()
        .join(
            known.lazy().rename({"id": "in_reply_to_id", "post": "parent"}),
            on="in_reply_to_id",
            how="left",
            maintain_order="left",
        )
        .join(
            known.lazy().rename({"id": "quoted_id", "post": "source"}),
            on="quoted_id",
            how="left",
            maintain_order="left",
        )
        .join(
            accounts.lazy(),
            left_on="in_reply_to_account_id",
            right_on="id",
            how="left",
            maintain_order="left",
        )
        .select(
            LINE,
            "created_at",
            "text",
            *_basics(None).keys() - {"post_id"},
            post_id=pl.coalesce("post_id", made_up),
            other_ids=pl.when(pl.col("post_id") != made_up).then(pl.concat_list(made_up)),
            reply_to=pl.coalesce(at("parent.post_id"), _own_parent(), "local:" + pl.col("in_reply_to_id")),
            reply_to_author=pl.when(pl.col("in_reply_to_id").is_not_null()).then(
                pl.coalesce(at("parent.author"), "address")
            ),
            repost_of=at("reblog.uri"),
            repost_of_author=_address(at("reblog.account")),
            quote_of=pl.coalesce(at("quoted.uri"), at("source.post_id"), "local:" + pl.col("quoted_id")),
            quote_of_author=pl.coalesce(_address(at("quoted.account")), at("source.author")),
            mentions="mentioned",
            hashtags=each(at("tags"), "name"),
        )
    )
    return stack(posts, *originals)


def _own_parent() -> pl.Expr:
    """A local user's uris end in the local id, so a reply to oneself shows its parent's uri."""
    is_own = (pl.col("in_reply_to_account_id") == at("account.id")) & pl.col("uri").str.ends_with(
        pl.col("id")
    )
    return pl.when(is_own).then(pl.col("uri").str.strip_suffix(pl.col("id")) + pl.col("in_reply_to_id"))


FORMAT = JsonFormat("mastodon", _recognises, _STATUS, _convert)
