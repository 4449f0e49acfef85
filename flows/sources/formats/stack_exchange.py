"""The Stack Exchange dump: Posts.xml and Comments.xml, with names from Users.xml."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.parsers import expat

import polars as pl

from flows.sources import files, json_lines, markup, prose, streams
from flows.sources.formats.file_formats import TextFormat
from flows.sources.streams import Source
from flows.sources.tally import LINE, NoPostsError, Tally
from flows.sources.times import TimeReader

_POST: tuple[str, ...] = (
    "Id",
    "PostTypeId",
    "ParentId",
    "CreationDate",
    "Score",
    "Title",
    "Body",
    "Tags",
    "OwnerUserId",
)
_POST += ("AcceptedAnswerId",)
_COMMENT = ("Id", "PostId", "CreationDate", "Score", "Text", "UserId")
_PLANTED = ["1000000001", "1000000010"]
# Some dumps refer to control characters, which XML forbids.
_ILLEGAL = re.compile(
    rb"&#(?:x0*(?:1?[0-8BCEF]|1[9AD]|FFF[EF])|0*(?:[0-8]|1[124-9]|2\d|3[01]));", re.IGNORECASE
)


def _read(path: Source, tally: Tally) -> Iterator[pl.DataFrame]:
    head = json_lines.as_text(streams.head(path)[: 1 << 16])
    root = re.search(r"<([A-Za-z]\w*)", re.sub(r"(?s)<!--.*?(?:-->|$)", "", head))
    kind = root[1].lower() if root else ""
    if kind not in ("posts", "comments"):
        raise NoPostsError(f"{path} holds no posts: of XML, only a dump's Posts and Comments are read.")
    names = _names(tally.paths[1])
    times, accepted = TimeReader(tally), pl.Series(dtype=pl.String)
    for chunk in _rows(path, _POST if kind == "posts" else _COMMENT, tally):
        chunk = chunk.with_columns(likes=pl.col("Score").cast(pl.Int64, strict=False))
        chunk = chunk.with_columns(created_at=times.read(chunk["CreationDate"]))
        if kind == "posts":  # a question comes before its answers
            accepted = pl.concat([accepted, chunk["AcceptedAnswerId"].drop_nulls()])
            chunk = _posts(chunk, tally).with_columns(is_accepted=pl.col("Id").is_in(accepted.implode()))
            accepted = accepted.filter(~accepted.is_in(chunk["Id"].implode()))
        else:
            chunk = chunk.with_columns(author="UserId")
        chunk = chunk.join(names, on="author", how="left", maintain_order="left")
        chunk = chunk.with_columns(profile_url="/users/" + pl.col("author"))
        yield chunk if kind == "posts" else _comments(chunk)


def _posts(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    rows = tally.keep(rows, pl.col("PostTypeId").is_in(["1", "2"]), "neither question nor answer")
    return tally.keep(rows, ~pl.col("Id").is_in(_PLANTED).fill_null(False), "planted post").with_columns(
        post_id="Id",
        author="OwnerUserId",
        reply_to="ParentId",
        thread_id=pl.coalesce("ParentId", "Id"),
        url="/q/" + pl.col("Id"),
        is_question=pl.col("PostTypeId") == "1",
        text=markup.titled(pl.col("Title"), prose.from_html(pl.col("Body"))),
        hashtags=pl.col("Tags").str.extract_all(r"[^<>|]+"),
    )


def _comments(rows: pl.DataFrame) -> pl.DataFrame:
    """As on the site, "@ann" reaches the latest earlier commenter whose name, without spaces, starts so."""
    called = rows.select(
        "Id", "PostId", "created_at", call=pl.col("Text").str.to_lowercase().str.extract(r"\B@(\w[\w.-]+\w)")
    ).drop_nulls("call")
    speakers = rows.select(
        "PostId",
        "author",
        since="created_at",
        name=pl.col("author_name").str.to_lowercase().str.replace_all(" ", ""),
    )
    reached = (
        called.join(speakers, on="PostId")
        .filter(pl.col("name").str.starts_with(pl.col("call")), pl.col("since") < pl.col("created_at"))
        .group_by("Id")
        .agg(mentions=pl.col("author").sort_by("since", "author").tail(1))
    )
    return rows.join(reached, on="Id", how="left", maintain_order="left").with_columns(
        post_id="c" + pl.col("Id"),  # comments are numbered apart from posts
        reply_to="PostId",
        text=prose.from_markdown(pl.col("Text")),
        url="/posts/comments/" + pl.col("Id"),
    )


def _names(path: Path) -> pl.DataFrame:
    chunks = [
        chunk.select(author="Id", author_name="DisplayName")
        for users in files.companions(path)
        for chunk in _rows(users, ("Id", "DisplayName"), Tally(str(users)))
    ]
    none = pl.DataFrame(schema={"author": pl.String, "author_name": pl.String})
    return pl.concat([none, *chunks]).unique("author", keep="first")


def _rows(path: Source, attributes: Sequence[str], tally: Tally) -> Iterator[pl.DataFrame]:
    rows: list[dict[str, str]] = []
    lines: list[int] = []
    parser = expat.ParserCreate()

    def start(tag: str, values: dict[str, str]) -> None:
        if tag == "row":
            rows.append(values)
            lines.append(parser.CurrentLineNumber)

    def refuse(*_: object) -> None:
        raise tally.error("it declares XML entities, which are never expanded. A dump has none.")

    def take() -> pl.DataFrame:
        cells = {name: pl.Series([row.get(name) for row in rows], dtype=pl.String) for name in attributes}
        chunk = pl.DataFrame({**cells, LINE: pl.Series(lines, dtype=pl.Int64)})
        tally.seen += len(rows)
        rows.clear()
        lines.clear()
        return chunk

    parser.StartElementHandler = start
    parser.EntityDeclHandler = refuse
    size = 0
    try:
        for block in streams.whole_lines(streams.blocks(path), str(path)):
            parser.Parse(_ILLEGAL.sub(b" ", block), False)
            size += len(block)
            if size >= streams.CHUNK_BYTES:
                size = 0
                yield take()
        parser.Parse(b"", True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise tally.error(f"the XML is cut off or broken ({error}).") from None
    yield take()


FORMAT = TextFormat("stack exchange", lambda start: start.startswith("<"), _read, has_global_ids=False)
