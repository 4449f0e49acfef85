"""The rules that hold for every format, applied to whatever columns a reader could fill."""

from datetime import UTC, datetime

import polars as pl

from data_contracts.tables.snapshot import RECORDS, REFERRED_AUTHORS
from flows.sources import markup
from flows.sources.tally import LINE, Tally

# A column in which a reader may give the reason why a sound record is no post.
LEFT_OUT = "left_out"
NOTICE, PRIVATE = "notice", "private chat"
_NOBODY = ["", "[deleted]", "[removed]", "[unknown]", "<deleted>", "REDACTED", "DELETED", "-1"]
_KNOWN_BOTS = (
    "(?i-u)^(?:AutoModerator|RemindMeBot|sneakpeekbot|WikiTextBot|WikiSummarizerBot|TotesMessenger|SaveVideo"
    r"|[\w-]+\[bot\]|AmputatorBot|RepostSleuthBot|autotldr|\w+-ModTeam)$"
)


def names_only(posts: pl.LazyFrame, user: pl.Expr, name: pl.Expr) -> pl.LazyFrame:
    """Embedded rows that only tell the names of people whom `posts` point at by id, once a day each."""
    day = pl.col("created_at").dt.date()
    return (
        posts.select(LINE, "created_at", author=user, author_name=name, day=day)
        .drop_nulls()
        .unique(["author", "day"], keep="first", maintain_order=True)
        .with_columns(post_id="name:" + pl.col("author"), is_embedded=True)
    )


def deletions(
    notices: pl.LazyFrame, post_id: pl.Expr, author: pl.Expr, time: pl.Expr | None = None
) -> pl.LazyFrame:
    """Rows for a service's notices. Only that of a closed account needs a time: its later posts stay."""
    time = pl.coalesce(time, datetime(1970, 1, 1, tzinfo=UTC))
    rows = notices.select(LINE, post_id=post_id, author=author, created_at=time, is_deletion=True)
    return rows.drop_nulls("post_id")


def versions(own_id: pl.Expr, history: pl.Expr) -> dict[str, pl.Expr]:
    """X gives each edit a new id. The post keeps its first, and the others so far go beside it."""
    # Ids rise with time, and a history that was fetched later lists later edits too.
    place = (history.cast(pl.List(pl.UInt64), strict=False) // own_id.cast(pl.UInt64, strict=False)).list
    earlier = place.count_matches(0)
    is_edit = earlier > 0
    return {
        "post_id": pl.when(is_edit).then(history.list.first()).otherwise(own_id),
        "other_ids": pl.when(is_edit).then(history.list.slice(1, earlier)),
    }


def finish(frame: pl.DataFrame, tally: Tally, site: str | None = None) -> pl.DataFrame:
    """Complete `frame` as RECORDS, setting aside the rows that have no id or time. It keeps `LINE`.

    `site` completes the links of an export that does not say where it is from.
    """
    if LEFT_OUT in frame:
        tally.skipped.update(dict(frame[LEFT_OUT].drop_nulls().value_counts(sort=True).iter_rows()))
        frame = frame.filter(pl.col(LEFT_OUT).is_null())
    frame = frame.with_columns(
        pl.col(name).cast(dtype) if name in frame else pl.lit(None, dtype).alias(name)
        for name, dtype in RECORDS.columns.items()
    ).with_columns(pl.col("is_embedded", "is_deletion", "is_bot").fill_null(False))
    for column, reason in (("post_id", "no id"), ("created_at", "no readable time")):
        if frame[column].has_nulls():
            tally.set_aside(frame.filter(pl.col(column).is_null(), ~pl.col("is_embedded"))[LINE], reason)
            frame = frame.drop_nulls(column)

    people = pl.col("author", *REFERRED_AUTHORS)
    has_author = pl.col("author").is_not_null()
    is_own = pl.col("repost_of").is_null() & pl.col("repost_of_author").is_null()
    no_items = pl.lit([], pl.List(pl.String))
    item = pl.element()
    links = pl.col("url", "profile_url")
    is_relative = links.str.starts_with("/") & pl.lit(bool(site) or not tally.columns)
    return (
        frame.lazy()
        .with_columns(pl.when(is_relative).then(pl.lit(site, pl.String) + links).otherwise(links).name.keep())
        .with_columns(is_own=is_own)
        .with_columns(pl.when(~people.is_in(_NOBODY)).then(people).name.keep())
        .with_columns(
            pl.when(has_author).then(pl.col("author_name", "followers", "profile_url")).name.keep(),
            # A repost's likes, mentions, tags and references are the original's.
            pl.when("is_own")
            .then(pl.col("likes", "reply_to", "reply_to_author", "quote_of", "quote_of_author"))
            .name.keep(),
            pl.when("is_own").then(pl.col("mentions")).fill_null(no_items).list.drop_nulls(),
            pl.when("is_own")
            .then(pl.col("hashtags"))
            .fill_null(no_items)
            .list.eval(item.str.to_lowercase())
            .list.filter(item != ""),
            markup.unless_deleted(pl.col("text")).fill_null(""),
            pl.col("is_bot") | pl.col("author").str.contains(_KNOWN_BOTS).fill_null(False),
        )
        .select(*RECORDS.columns, LINE)
        .collect()
    )
