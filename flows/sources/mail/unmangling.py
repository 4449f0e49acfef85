"""Addresses that an archive struck letters out of, restored from its files that spell them out."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from data_contracts.errors import InputError
from flows.sources import json_lines, streams
from flows.sources.mail import mbox, senders

_FROM = re.compile(rb"(?m)^From:(.{1,1000})")


def addresses_in(folder: Path) -> dict[str, str]:
    """The senders in the folder, by what would be left of their addresses."""
    found: dict[str, str] = {}
    for other in sorted(folder.glob("*")):
        with suppress(InputError, OSError):  # a damaged file is reported when its own turn comes
            if other.is_file():
                status = other.stat()
                found = _addresses(other, status.st_size, status.st_mtime_ns) | found
    return found


@cache
def _addresses(path: Path, size: int, changed: int) -> dict[str, str]:
    found: dict[str, str] = {}
    if mbox.is_mail(json_lines.as_text(streams.head(path)[: 1 << 16]).lstrip()):
        for raw in mbox.messages(path):
            header = _FROM.search(raw.content)
            sender = senders.mailbox(header[1].decode(errors="replace") if header else "")
            if sender.id and not sender.is_lossy:
                found.setdefault(senders.folded(*sender.id.rsplit("@", 1)), sender.id)
    return found
