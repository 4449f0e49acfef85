"""Discourse's posts from Data Explorer, with whatever columns the query chose. An id is "TOPIC/NUMBER"."""

from collections.abc import Iterator, Sequence

import polars as pl

from data_contracts.settings.sources import InputSettings
from flows.sources import cells, columns, markup, prose
from flows.sources.formats import table
from flows.sources.formats.file_formats import TableFormat
from flows.sources.records import NOTICE, PRIVATE
from flows.sources.sheets import Sheet
from flows.sources.tally import Tally

_COLUMNS = {
    "post_id": "post_number",
    "topic": "topic_id",
    "parent": "reply_to_post_number",
    "title": "",
    "topic_title": "topic_title|title",
    "reply_to": "",
    "thread_id": "",
    "likes": "like_count|likes",  # "score" is a rank
    "post_type": "post_type",
    "action": "action_code",
    "archetype": "archetype|topic_archetype",
    "hidden": "hidden",
    "deleted_at": "deleted_at",
}
_LEFT_OUT = {
    PRIVATE: pl.col("archetype") == "private_message",
    "staff whisper": pl.col("post_type") == "4",
    NOTICE: (pl.col("post_type") == "3") | pl.col("action").is_not_null(),
    "hidden or deleted": pl.col("hidden").str.to_lowercase().is_in(cells.TRUE)
    | pl.col("deleted_at").is_not_null(),
}
_QUOTE = r'<aside class="quote[^<>]*>|\[quote="[^"\n]*"\]'


def _recognises(names: Sequence[str]) -> bool:
    signs = ("raw", "cooked", "reply_to_post_number")
    return any(columns.has(names, "topic_id", "post_number", sign) for sign in signs)


def _from_raw(text: pl.Expr) -> pl.Expr:
    return prose.from_markdown(prose.without_forum_code(text))


def _read(sheet: Sheet, settings: InputSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    known = table.known(sheet.names, **_COLUMNS)
    known |= {field: name for field, name in table.known(sheet.names, text="cooked|raw").items() if name}
    words = prose.from_html if columns.has(sheet.names, "cooked") else _from_raw
    for posts in table.read(sheet, settings, tally, known, words):
        posts = posts.with_columns(pl.lit(None, pl.String).alias(key) for key in known if key not in posts)
        # pandas writes a column of numbers with gaps as 2.0.
        posts = posts.with_columns(pl.col("topic", "parent", "post_type").str.strip_suffix(".0"))
        for reason, is_left_out in _LEFT_OUT.items():
            posts = tally.keep(posts, ~is_left_out.fill_null(False), reason)
        yield _linked(
            posts.drop("hashtags"), settings.site_url and settings.site_url.rstrip("/")
        )  # "#name" is a category


def _linked(posts: pl.DataFrame, site: str | None) -> pl.DataFrame:
    def post(number: pl.Expr, topic: pl.Expr | str = "topic") -> pl.Expr:
        return pl.format("{}/{}", topic, number)

    def quoted(key: str) -> pl.Expr:
        return pl.col("quote").str.extract(rf'\b{key}(?:="|:)([0-9]+)')

    is_first = pl.col("post_id") == "1"
    parent = pl.when(~is_first).then(post(pl.col("parent").fill_null("1")))
    source = post(quoted("post"), quoted("topic").fill_null(pl.col("topic")))
    # Quoting the post that one answers is no second act.
    quote_of = pl.when(source.ne_missing(parent)).then(source)
    quoted_name = pl.col("quote").str.extract(r'(?:data-username|^\[quote)="([^",]+)')
    handle = pl.col("author_name") if "author_name" in posts else pl.col("author").str.extract(r"^(.*\D.*)$")
    return posts.with_columns(quote=pl.col("raw").str.extract(_QUOTE, 0)).with_columns(
        pl.col("mentions").list.unique(maintain_order=True),
        post_id=post(pl.col("post_id")),
        thread_id=post(pl.lit("1")),
        reply_to=parent,
        quote_of=quote_of,
        quote_of_author=pl.when(quote_of.is_not_null()).then("@" + quoted_name),
        text=markup.titled(pl.when(is_first).then("topic_title"), pl.col("text")),
        is_bot=pl.col("author").str.contains("^-[0-9]+$"),
        url=pl.col("url") if "url" in posts else pl.lit(site, pl.String) + "/t/" + post(pl.col("post_id")),
        profile_url=pl.lit(site, pl.String) + "/u/" + handle,
    )


FORMAT = TableFormat("discourse csv", _recognises, _read, has_global_ids=False)
