"""Cutting a file into messages. A file without an envelope line is one message."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from flows.sources import streams
from flows.sources.streams import Source

# A message's text comes before its attachments, so the rest is passed over.
MAX_MESSAGE_BYTES = 2 << 20

# Pipermail does not escape a body's "From ", so an envelope needs its usual date, or else a header below it.
_ENVELOPE = re.compile(
    rb"From (?:.{0,300} [A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d \d{4}\r?\n"
    rb"|(?:.{0,300}\d:\d\d(?::\d\d|.{0,9} \d{4}).{0,40}|[-\d]{0,30}|\S{1,99}@\S{1,99})"
    rb"\r?\n(?=[\w-]{1,99}:))"
)
_PATCH_ENVELOPE = re.compile(rb"From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001")
_DATE = re.compile(rb"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? [ -~]{5,12} \d\d?:\d\d[ -~]{0,40}")
_BARE, _ESCAPED = b"\nFrom ", b"\n>From "
_HEADERS = re.compile(r"(?:[\w.-]+:.*\n(?:[ \t].*\n)*)+")
_SENDER = re.compile(r"(?im)^From:(?:.|\n[ \t]){0,500}(?:@| at )")
_OTHER_HEADER = re.compile(r"(?im)^(?:Date|Message-ID|Received|Subject):")


class Raw(NamedTuple):
    line: int
    envelope: bytes
    content: bytes

    @property
    def date(self) -> str:
        """When the message arrived, if its envelope says so."""
        found = _DATE.search(self.envelope)
        return found[0].decode() if found else "Thu Jan  1 00:00:00 1970"


def is_mail(start: str) -> bool:
    if _ENVELOPE.match(start[:1000].encode()):
        return True
    headers = _HEADERS.match(start)
    return bool(headers and _SENDER.search(headers[0]) and _OTHER_HEADER.search(headers[0]))


def messages(path: Source) -> Iterator[Raw]:
    line, start, envelope, size = 1, 1, b"", 0
    pieces: list[bytes] = []
    for is_envelope, piece in chain(_pieces(path), [(True, b"")]):
        if is_envelope:
            if envelope or (pieces and not all(map(bytes.isspace, pieces))):
                yield Raw(start, envelope, b"".join(pieces).lstrip().replace(_ESCAPED, _BARE))
            start, envelope, size, pieces = line, piece, 0, []
        elif piece and size < MAX_MESSAGE_BYTES:
            pieces.append(piece)
            size += len(piece)
        line += piece.count(b"\n")


def joined(content: bytes) -> bytes:
    """The file as an mbox that can follow another, whatever its bodies hold."""
    return b"".join(
        b"From - %s\n%s\n" % (raw.date.encode(), raw.content.removesuffix(b"\n").replace(_BARE, _ESCAPED))
        for raw in messages(streams.Joined("A message", content))
    )


def _pieces(path: Source) -> Iterator[tuple[bool, bytes]]:
    """All of the file, in order: its envelope lines, and what lies between them."""
    head = streams.head(path)
    blocks = streams.whole_lines(streams.blocks(path, json.detect_encoding(head)), str(path))
    held, first = b"", b""
    for block in chain(blocks, [b""]):
        data = held + block
        first = first or data.lstrip()[:100]
        # The last line waits for the next block, which may show it to be an envelope.
        end = data.rfind(b"\n", 0, -1) + 1 if block else len(data)
        taken = 0
        for found in _envelopes(data, end) if first.startswith(b"From ") else ():
            # Unless this is a file of patches, one that was pasted into a message is no message.
            if _PATCH_ENVELOPE.match(first) or not _PATCH_ENVELOPE.match(found[0]):
                yield False, data[taken : found.start()]
                yield True, found[0]
                taken = found.end()
        yield False, data[taken:end]
        held = data[end:]


def _envelopes(data: bytes, end: int) -> Iterator[re.Match[bytes]]:
    at = data.find(b"From ", 0, end)
    while at >= 0:
        if (at == 0 or data[at - 1] == ord("\n")) and (found := _ENVELOPE.match(data, at)):
            yield found
        at = data.find(b"From ", at + 1, end)
