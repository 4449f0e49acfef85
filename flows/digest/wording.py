"""A digest as pieces of text, and as Markdown in which nobody's words can ping, link or format."""

import re
from datetime import date
from typing import NamedTuple

from flows.printable import printable

LONGEST_NAME = 60
# Chat services disagree on escapes, and ping even from within code. So each sign that one of them obeys
# becomes a look-alike that none does.
_LOOK_ALIKES = str.maketrans(
    {sign: chr(ord(sign) + 0xFEE0) for sign in "@#&*_~|\\[]{}$^!="}
    | {"<": "‹", ">": "›", "`": "'", ".": "․", ":": "꞉", "/": "∕"}
)
_OBEYED = re.compile(
    r"""[@<>`*~|\\\[\]{}$^]
    | (?<![^\W_])_ | _(?![^\W_])   # within a word it is only a letter
    | [#&:/!](?=\S)                # channels, entities, emoji, links and commands
    | \.(?=[^\W\d_]{2}) | (?<=www)\.  # a domain
    | =(?==)""",
    re.VERBOSE,
)


class Piece(NamedTuple):
    """`is_quoted`: the words are not ours. `user` is the person whom they name."""

    text: str
    is_quoted: bool = False
    user: str | None = None


Line = list[Piece]


class Passage(NamedTuple):
    heading: str
    lines: list[Line]


def line(*pieces: Piece | str) -> Line:
    return [Piece(piece) if isinstance(piece, str) else piece for piece in pieces]


def quoted(text: str) -> Piece:
    return Piece(text, is_quoted=True)


def person(row: dict) -> Piece:
    return Piece(row["name"][:LONGEST_NAME].strip() or "(no name)", is_quoted=True, user=row["user"])


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%" if share >= 1e-4 else "next to none"


def inert(text: str) -> str:
    return _OBEYED.sub(lambda sign: sign[0].translate(_LOOK_ALIKES), printable(" ".join(text.split())))


class Digest(NamedTuple):
    title: str
    summary: str
    sections: list[Passage]
    first: date
    last: date

    def markdown(self) -> str:
        parts = [f"# {inert(self.title)}", self.summary]
        for heading, lines in self.sections:
            parts += [f"## {heading}", "\n".join(f"- {''.join(map(_marked, line))}" for line in lines)]
        return "\n\n".join(parts) + "\n"


def _marked(piece: Piece) -> str:
    if piece.user is not None:
        return f"**{inert(piece.text)}**"
    return inert(piece.text) if piece.is_quoted else piece.text
