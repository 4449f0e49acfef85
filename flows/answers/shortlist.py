"""A prediction as one page or workbook for a client. Neither loads anything, and posts stay text in both."""

import io
import re
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from xlsxwriter import Workbook

from data_contracts.errors import InputError
from flows.answers.quotations import excerpt
from flows.printable import printable
from flows.store.results import Results

_LINK = re.compile(r"https?://[^\s\x00-\x1f\x7f]{1,2000}", re.IGNORECASE)
_PASSAGE_LENGTH = 420
_NOTES = {
    "Score": "Predicted influence on this subject. 1 is typical of the top twenty.",
    "Matching posts": "Posts on the subject that they wrote, or that point at them. Copies count once.",
    "Responses": "Replies, reposts, quotes and mentions that those posts drew.",
    "Thin evidence": "Fewer than three matching posts: the place rests on related subjects or on popularity. "
    "With none, the quotation is on only part of the brief.",
    "Audience added": "How many people are expected to respond to them on the subject, and to nobody above.",
}
_WRITERS = "Others who write on it"
_WRITERS_NOTE = (
    "They have three or more matching posts of their own, and draw less response. They have no rank."
)
_COLUMNS = {
    "rank": ("Rank", 6),
    "name": ("Name", 26),
    "user": ("Id", 20),
    "score": ("Score", 8),
    "matches": ("Matching posts", 15),
    "responses": ("Responses", 11),
    "added_audience": ("Audience added", 15),
    "followers": ("Followers", 11),
    "last_seen": ("Last posted", 12),
    "is_thin": ("Thin evidence", 13),
    "words": ("Words", 30),
    "profile_url": ("Profile", 40),
}
_POST_COLUMNS = {"Rank": 6, "Name": 26, "Date": 12, "Written by": 14, "Post": 100, "Link": 40}
_STYLE = """
:root { color-scheme: light dark;
  --muted: light-dark(#566377, #9fadc0); --line: light-dark(#dde3ec, #344052); }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 50rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; line-height: 1.25; margin: 0 0 .5rem; }
section { margin-top: 2.5rem; }
h2 { font-size: 1.1rem; margin: 0; }
p { margin: .2rem 0; }
a { color: light-dark(#2459c4, #8fb4ff); }
article { border-top: 1px solid var(--line); margin-top: 1rem; padding-top: 1rem; break-inside: avoid; }
blockquote { margin: .7rem 0 0; padding-left: .9rem; border-left: 3px solid var(--line); }
small, footer, .facts { color: var(--muted); font-size: .875rem; font-weight: 400; }
.remark, mark { background: light-dark(#fff3d1, #4a3b10); color: inherit;
  padding: .1rem .4rem; border-radius: .25rem; }
footer { border-top: 1px solid var(--line); margin-top: 1.5rem; padding-top: 1rem; }
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


class Shortlist(NamedTuple):
    """`rows` are those of `predict`, as are the unranked `writers`. `span` says which posts they rest on."""

    brief: str
    rows: pl.DataFrame
    writers: pl.DataFrame
    remarks: list[str]
    span: str

    @property
    def notes(self) -> dict[str, str]:
        is_distinct = "added_audience" in self.rows
        notes = {name: note for name, note in _NOTES.items() if is_distinct or name != "Audience added"}
        return notes | ({_WRITERS: _WRITERS_NOTE} if self.writers.height else {})


def _people(rows: pl.DataFrame) -> Iterator[dict[str, Any]]:
    for row in rows.iter_rows(named=True):
        posts = [
            post | {"text": excerpt(post["text"], row["words"], _PASSAGE_LENGTH)} for post in row["posts"]
        ]
        yield row | {"posts": posts}


def span_of(results: Results) -> str:
    return f"From posts of {results.state.first_day or results.intervals[0]} to {results.state.last_day}."


def _clean(text: str) -> str:
    return printable(text.encode(errors="replace").decode().replace("\t", " ").replace("\r", ""))


def _html(text: str) -> str:
    return escape(_clean(text))


def _linked(label: str, url: str | None) -> str:
    return f'<a href="{_html(url)}" rel="noreferrer">{label}</a>' if url and _LINK.fullmatch(url) else label


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _article(row: dict[str, Any]) -> str:
    facts = [
        f"Score {row['score']:.2f}",
        _counted(row["matches"], "matching post"),
        _counted(row["responses"], "response"),
    ]
    if "added_audience" in row:
        facts.append(f"audience added {row['added_audience']:,.1f} of {row['audience']:,.1f}")
    if row["followers"]:
        facts.append(_counted(row["followers"], "follower"))
    facts.append(f"last posted {row['last_seen']}" if row["last_seen"] else "has not posted here")
    if row["is_thin"]:
        facts.append("<mark>thin evidence</mark>")
    whose = "Someone else’s post about them, " if row["is_quoted_by_others"] else ""
    part = "" if row["matches"] else ". It is on only part of the brief."
    quotes = "".join(
        f'<blockquote><p dir="auto">{_html(post["text"])}</p>'
        f"<small>{whose}{_linked(str(post['created_at'].date()), post['url'])}{part}</small></blockquote>"
        for post in row["posts"]
    )
    name = _linked(f"<bdi>{_html(row['name'])}</bdi>", row["profile_url"])
    handle = f" <small><bdi>{_html(row['user'])}</bdi></small>" if row["user"] != row["name"] else ""
    rank = f"{row['rank']}. " if row["rank"] else ""
    head = f'<h2>{rank}{name}{handle}</h2><p class="facts">{" · ".join(facts)}</p>'
    return f"<article>{head}{quotes}</article>\n"


def as_page(shortlist: Shortlist) -> bytes:
    brief = _html(excerpt(shortlist.brief, (), _PASSAGE_LENGTH))
    remarks = "".join(f'<p class="remark">{_html(remark)}</p>' for remark in shortlist.remarks)
    people = "".join(map(_article, _people(shortlist.rows))) or "<p>Nobody is on this list.</p>"
    if writers := "".join(map(_article, _people(shortlist.writers))):
        people += f"<section><h1>{_WRITERS}</h1>{writers}</section>"
    notes = "".join(f"<p><b>{name}.</b> {note}</p>" for name, note in shortlist.notes.items())
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>Shortlist: {brief}</title><style>{_STYLE}</style></head>\n"
        f'<body><header><small>Shortlist</small><h1 dir="auto">{brief}</h1>'
        f'<p class="facts">{_html(shortlist.span)}</p>{remarks}</header>\n'
        f"<main>{people}</main><footer>{notes}</footer></body></html>\n"
    ).encode()


def as_workbook(shortlist: Shortlist) -> bytes:
    people, buffer = [*_people(shortlist.rows), *_people(shortlist.writers)], io.BytesIO()
    columns = {name: column for name, column in _COLUMNS.items() if name in shortlist.rows}
    quotes = [
        (
            row["rank"],
            row["name"],
            post["created_at"].date(),
            "someone else" if row["is_quoted_by_others"] else "them",
            post["text"],
            post["url"],
        )
        for row in people
        for post in row["posts"]
    ]
    about = [("Brief", shortlist.brief), ("Posts", shortlist.span), *(("Note", r) for r in shortlist.remarks)]
    with Workbook(buffer, {"in_memory": True}) as book:
        _sheet(
            book,
            "Shortlist",
            dict(columns.values()),
            [tuple(row.get(name) for name in columns) for row in people],
        )
        _sheet(book, "Quotations", _POST_COLUMNS, quotes)
        _sheet(book, "About", {"Item": 16, "Meaning": 110}, [*about, *shortlist.notes.items()])
    return buffer.getvalue()


def _sheet(book: Workbook, name: str, widths: dict[str, int], rows: list[tuple]) -> None:
    sheet, top = book.add_worksheet(name), {"valign": "top"}
    plain, day, decimal = (
        book.add_format(top | style)
        for style in ({"text_wrap": True}, {"num_format": "yyyy-mm-dd"}, {"num_format": "0.00"})
    )
    link = book.add_format(top | {"font_color": "blue", "underline": 1})
    sheet.freeze_panes(1, 0)
    sheet.write_row(0, 0, list(widths), book.add_format({"bold": True}))
    for column, width in enumerate(widths.values()):
        sheet.set_column(column, column, width)
    for line, row in enumerate(rows, 1):
        for column, (heading, value) in enumerate(zip(widths, row, strict=True)):
            match value:
                case None | False:
                    pass
                case str() if heading in ("Profile", "Link") and _LINK.fullmatch(value):
                    sheet.write_url(line, column, _clean(value), link)
                case str() | list() | True:
                    text = _clean(
                        "yes" if value is True else value if isinstance(value, str) else ", ".join(value)
                    )
                    # XlsxWriter copies a string in <r> tags into the sheet as markup.
                    sheet.write_string(line, column, " " * text.startswith("<r>") + text, plain)
                case int() | float():
                    sheet.write_number(
                        line, column, round(value, 4), decimal if isinstance(value, float) else plain
                    )
                case _:
                    sheet.write_datetime(line, column, value, day)


RENDERERS: dict[str, Callable[[Shortlist], bytes]] = {".html": as_page, ".htm": as_page, ".xlsx": as_workbook}


def write_shortlist(results: Results, path: Path, shortlist: Shortlist) -> Path:
    if (render := RENDERERS.get(path.suffix.lower())) is None:
        raise InputError(f"A shortlist is written as .html or .xlsx, not as {path.name}.")
    with results.exporting(path) as draft:
        draft.write_bytes(render(shortlist))
    return path
