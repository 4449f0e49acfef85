"""The report is made of compressed parts. One that has not changed is copied from the report before."""

import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from json import dumps
from typing import Any, NamedTuple

import polars as pl
from xxhash import xxh3_64_hexdigest

from data_contracts.threads import in_threads
from flows.printable import printable

_TAG = '<script type="application/zlib" data-kind="{}" data-key="{}" data-sum="{}">{}</script>'
_FOUND = re.compile(_TAG.format(*[r"(\w*)"] * 3, "([^<]*)").encode())
# An eighth smaller than the quickest level. Higher ones gain little.
_LEVEL = 5
_AT_ONCE = 3


class Packet(NamedTuple):
    """`key` covers all that `make` depends on. Without one, it is made each time."""

    kind: str
    key: str | None
    make: Callable[[], bytes]


def as_tags(packets: Iterable[Packet], before: bytes) -> bytes:
    kept = {found[2].decode(): found for found in _FOUND.finditer(before)}

    def tag(packet: Packet) -> bytes:
        kind, key, make = packet
        if key and (found := kept.get(key)) and xxh3_64_hexdigest(found[4]) == found[3].decode():
            return found[0]
        text = b64encode(zlib.compress(make(), _LEVEL))
        return _TAG.format(kind, key or "", xxh3_64_hexdigest(text), text.decode()).encode()

    return b"\n".join(in_threads(tag, packets, _AT_ONCE))


def unpacked(report: bytes) -> list[tuple[str, bytes]]:
    """The kind and content of each part."""
    return [(found[1].decode(), zlib.decompress(b64decode(found[4]))) for found in _FOUND.finditer(report)]


def as_json(content: Any) -> str:
    return printable(dumps(content, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=str))


def with_tables(content: Mapping[str, Any], tables: Mapping[str, str]) -> bytes:
    """`content` as JSON, with some `packed` tables."""
    joined = ",".join(f'"{name}":{table}' for name, table in tables.items())
    return f'{{"tables":{{{joined}}},{as_json(content)[1:]}'.encode()


def packed(
    rows: pl.DataFrame, keys: Sequence[str], columns: Sequence[pl.Expr], facts: Sequence[str] = ()
) -> str:
    """JSON by columns, of rows that hold no text of users'. Those of one group adjoin.

    Each group has its `keys`, the row at which it `ends`, and the `facts` that its rows share.
    """
    is_last = pl.any_horizontal(pl.col(keys).ne_missing(pl.col(keys).shift(-1)))
    shown = rows.lazy().select(columns).with_columns(pl.col(pl.Boolean).cast(pl.Int8))
    groups = rows.lazy().with_row_index("ends", 1).filter(is_last)
    parts = {"keys": groups.select(keys), "facts": groups.select(*facts, "ends"), "columns": shown}
    whole = (part.select(pl.struct(pl.all().implode()).alias(name)) for name, part in parts.items())
    return pl.concat(whole, how="horizontal").collect(engine="in-memory").write_json()[1:-1]
