"""NodeXL's Edges sheet. A row is an edge, so a post has a row for each person that it names."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from data_contracts.settings.sources import InputSettings
from flows.sources import cells, columns, prose
from flows.sources.formats import table
from flows.sources.formats.file_formats import TableFormat
from flows.sources.overview import with_overview
from flows.sources.sheets import Sheet
from flows.sources.tally import NoPostsError, Tally

_COLUMNS = {
    "post_id": "Imported ID",
    "author": "Vertex 1",
    "author_name": "",
    "target": "Vertex 2",
    "kind": "Relationship",
    "created_at": "Tweet Date (UTC)|Relationship Date (UTC)",
    "text": "Tweet",
    "reply_to": "",
    "repost_of": "",
    "quote_of": "",
    "reply_to_id": "In-Reply-To Tweet ID",
    "repost_of_id": "Retweet ID",
    "quote_of_id": "Quoted Status ID",
    "url": "Twitter Page for Tweet",
}
_TARGETS = {"reply_to": "repliesto", "repost_of": "retweet", "quote_of": "quote"}
_KIND = pl.col("kind").str.to_lowercase().str.replace_all(r"\W", "")


def _recognises(names: Sequence[str]) -> bool:
    # The sheets of vertices and groups have names, dates and texts too.
    return columns.has(names, "Vertex 1", "Vertex 2") or columns.has(names, "Add Your Own Columns Here")


def _read(sheet: Sheet, settings: InputSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    known = table.known(sheet.names, **_COLUMNS)
    # Importers for other services have their own names for these.
    known = {key: name for key, name in known.items() if name or key not in ("created_at", "text")}
    matched = table.match([name for name in sheet.names if name != "Label"], settings, sheet.sample)
    if not (known["target"] and known["kind"] and {**matched, **known}.keys() >= {"created_at", "text"}):
        raise NoPostsError(
            f"{tally.name} holds no posts: it is a NodeXL graph without their texts and times."
        )
    # Excel rounds a long id, but the link ends in it too.
    ids = sheet.sample.get(known["post_id"], ())
    if known["url"] and not any(cell and not re.search(cells.ROUNDED + "|0000$", cell) for cell in ids):
        known["post_id"] = known["url"]
    chunks = _edges(table.read(sheet, settings, tally, known, prose.unescape), tally)
    for edges, posts in with_overview(chunks, _targets, _by_post):
        rows = edges.drop("mentions").join(posts, on="edge", maintain_order="left")
        yield rows.with_columns(
            *(pl.col(f"{column}_id").alias(column) for column in _TARGETS if f"{column}_id" in rows),
            *(
                pl.coalesce(kind, pl.selectors.by_name(f"{column}_author", require_all=False)).alias(
                    f"{column}_author"
                )
                for column, kind in _TARGETS.items()
            ),
            profile_url=pl.when(pl.lit(bool(known["url"]))).then("https://x.com/" + pl.col("author")),
        )


def _edges(chunks: Iterator[pl.DataFrame], tally: Tally) -> Iterator[pl.DataFrame]:
    count = 0
    for chunk in chunks:
        edges = tally.keep(chunk, ~_KIND.str.starts_with("follow").fill_null(False), "not a post")
        yield edges.with_row_index("edge", count).with_columns(
            pl.col("post_id").str.replace("^https?://.*/status/", ""), kind=_KIND
        )
        count += edges.height


def _targets(edges: pl.DataFrame) -> pl.DataFrame:
    return edges.select("edge", "post_id", "kind", target="@" + pl.col("target"))


def _by_post(edges: pl.DataFrame) -> pl.DataFrame:
    """Each post's first edge, with all that its edges say."""
    kind, target = pl.col("kind"), pl.col("target")
    is_named = kind.str.starts_with("mentions") | (kind == "repliesto")
    return (
        edges.with_columns(
            *(pl.when(kind == name).then(target).alias(name) for name in _TARGETS.values()),
            mentions=pl.when(is_named).then(target),
        )
        # Rows without an id stay apart, to be counted as bad.
        .group_by("post_id", pl.when(pl.col("post_id").is_null()).then("edge").alias("alone"))
        .agg(pl.min("edge"), pl.col(*_TARGETS.values()).first(ignore_nulls=True), "mentions")
        .select(
            pl.exclude("post_id", "alone", "mentions"), pl.col("mentions").list.unique(maintain_order=True)
        )
    )


FORMAT = TableFormat("nodexl", _recognises, _read)
