"""Cuts an overlong JSON document into shorter ones of the same layout, so that memory stays bounded.

`{"chat": 7, "messages": [a, b, c]}` becomes `{"chat": 7, "messages": [a, b]}` and `{"chat": 7, "messages":
[c]}`. What follows a list in its object is on the last page only.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

PAGE_BYTES = 4 << 20
# An object's fields before the list are repeated on every page, up to this size.
_HEADING_BYTES = 1 << 16
_LAST_KEY = re.compile(rb'"[^"]*"\s*:\s*$')


def brackets(text: bytes, in_string: int = 0) -> tuple[NDArray[np.intp], NDArray[np.int64], int]:
    """The places of the brackets outside strings, 1 or -1 for each, and whether `text` ends in a string."""
    plain = np.frombuffer(text.replace(b"\\\\", b"__").replace(b'\\"', b"__"), np.uint8)
    quotes = np.flatnonzero(plain == ord('"'))
    folded = plain | 0x20  # "[" and "]" become "{" and "}"
    places = np.flatnonzero((folded == ord("{")) | (folded == ord("}")))
    places = places[(np.searchsorted(quotes, places) + in_string) % 2 == 0]
    return places, np.where(folded[places] == ord("{"), 1, -1), (in_string + len(quotes)) % 2


def paged(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """`pieces` of JSON Lines, with each overlong line as several. One that cannot be cut passes whole."""
    line, is_whole = bytearray(), False
    for piece in pieces:
        if end := piece.rfind(b"\n") + 1:
            yield bytes(line) + piece[:end]
            line, is_whole = bytearray(), False
        line += piece[end:]
        if is_whole or len(line) >= PAGE_BYTES:
            page, rest = (None if is_whole else _cut(bytes(line))) or (bytes(line), b"")
            yield page
            line, is_whole = bytearray(rest), not rest
    yield bytes(line)


def _cut(text: bytes) -> tuple[bytes, bytes] | None:
    """A closed page, and the start of the next. The cut is in the outermost list that gives a full page."""
    places, steps, _ = brackets(text)
    depths = np.cumsum(steps)
    # A bracket is still open if the depth never again falls below its own.
    is_open = (steps > 0) & (depths == np.minimum.accumulate(depths[::-1])[::-1])
    opened = places[is_open].tolist()
    for depth, start in enumerate(opened, 1):
        ends = places[(steps < 0) & (depths == depth) & (places > max(start, len(text) // 2))]
        for end in ends[::-1][:2].tolist() if text[start] == ord("[") else ():
            if (rest := text[end + 1 :].lstrip()).startswith(b","):
                closing = bytes(text[place] + 2 for place in reversed(opened[:depth]))  # "{" + 2 is "}"
                heading = b"".join(map(_heading, (text[a:b] for a, b in pairwise(opened[:depth]))))
                return text[: end + 1] + closing + b"\n", heading + b"[" + rest[1:]
    return None


def _heading(opening: bytes) -> bytes:
    """What to repeat of an open object or list, which runs up to its open member."""
    if opening.startswith(b"["):
        return b"["
    key = _LAST_KEY.search(opening[-256:])
    return b"{" + key[0] if key and len(opening) > _HEADING_BYTES else opening
