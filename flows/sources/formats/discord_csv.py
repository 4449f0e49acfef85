"""DiscordChatExporter's CSV. It has no ids of messages, no replies and no flag for bots."""

from collections.abc import Iterator, Sequence

import polars as pl

from data_contracts.settings.sources import InputSettings
from flows.sources import columns, markup, prose
from flows.sources.formats import table
from flows.sources.formats.file_formats import TableFormat
from flows.sources.overview import with_overview
from flows.sources.records import NOTICE, PRIVATE
from flows.sources.sheets import Sheet
from flows.sources.tally import LINE, Tally

_OLDEST = {"author", "date", "content", "attachments"}
# The exporter writes these in place of a notice's content.
_NOTICES = (
    r"^(?:(?:Joined the server|Pinned a message|Started a thread|(?:Added|Removed) a recipient|Left the group"
    r"|Started a call(?: that lasted .*)?|Changed the channel (?:icon|name))\.|Changed the channel name: .*)$"
)
_FILE_NAME = r"([^/]*?) \[[0-9]+\][^/]*$"
_CROWDS = ["@everyone", "@here", "@Unknown", "@Deleted", "@deleted-role"]


def _recognises(names: Sequence[str]) -> bool:
    plain = set(map(columns.plain, names)) - {""}
    return plain == _OLDEST or plain >= {*_OLDEST, "reactions"} or plain == {*_OLDEST, "authorid"}


def _read(sheet: Sheet, settings: InputSettings, tally: Tally) -> Iterator[pl.DataFrame]:
    known = table.known(
        sheet.names, author="AuthorID|Author", author_name="Author", reactions="Reactions", likes=""
    )
    chunks = (_messages(chunk, tally) for chunk in table.read(sheet, settings, tally, known, prose.from_chat))
    for posts, people in with_overview(chunks, _people):
        yield posts.with_columns(mentions=_mentions(people))


def _messages(chunk: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    chunk = chunk.with_columns(community=tally.paths_of(chunk[LINE]).str.extract(_FILE_NAME))
    is_private = pl.col("community").str.starts_with("Direct Messages - ").fill_null(False)
    chunk = tally.keep(chunk, ~is_private, PRIVATE)
    chunk = tally.keep(chunk, ~pl.col("raw").str.contains(_NOTICES).fill_null(False), NOTICE)
    if "reactions" in chunk:
        counts = pl.col("reactions").fill_null("").str.extract_all(r"\([0-9]{1,9}\)")
        chunk = chunk.with_columns(
            likes=counts.list.eval(pl.element().str.strip_chars("()").cast(pl.Int64)).list.sum()
        )
    name = pl.col("author_name").str.replace("#[0-9]{4}$", "")
    author = pl.when(~name.str.starts_with("Deleted User").fill_null(False)).then("author")
    return chunk.drop("hashtags").with_columns(  # "#name" is a channel
        pl.col("community").str.replace("^.* - ", ""),
        author=author,
        author_name=name,
        profile_url="https://discord.com/users/" + author.str.extract("^([0-9]+)$"),
    )


def _people(posts: pl.DataFrame) -> pl.DataFrame:
    return posts.select("author_name", "author").drop_nulls().unique("author_name", maintain_order=True)


def _mentions(people: pl.DataFrame) -> pl.Expr:
    """The text shows a name with its spaces, so only the file's authors tell where one ends."""
    spaced = people.filter(pl.col("author_name").str.contains(r"[^A-Za-z0-9_]"))
    longest_first = spaced.sort(pl.col("author_name").str.len_bytes(), descending=True)
    names = "@" + longest_first["author_name"]
    # Each becomes a handle of digits, which the usual pattern finds whole.
    stand_ins = [f"@_{place}_" for place in range(len(names))]
    text = (
        pl.col("text").str.replace_many(names.to_list(), stand_ins, leftmost=True)
        if stand_ins
        else pl.col("text")
    )
    found = pl.element().replace(stand_ins, longest_first["author"])
    named = markup.mentions(text).list.filter(
        ~pl.element().is_in(_CROWDS) & ~pl.element().str.contains(r"^@_[0-9]+_.")
    )
    return named.list.eval(found).list.unique(maintain_order=True)


FORMAT = TableFormat("discord csv", _recognises, _read)
