"""JSON records to frames.

msgspec checks each line and drops the fields that nobody asked for without building them. Polars then
parses what is left, which is often a tenth of the bytes.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import msgspec
import polars as pl

from flows.sources import streams
from flows.sources.tally import LINE, Tally

# The fields to read, as nested dicts and one-item lists that end in Polars types or `VERBATIM`.
# A one-item tuple is a list whose only item may also stand bare.
Shape = Mapping[str, Any]
# A string in which a float keeps its spelling, so that a rounded id can be told from a whole one.
VERBATIM = object()

_SAMPLE_RECORDS = 300
_ENCODER = msgspec.json.Encoder()


def sample(lines: Iterable[list[bytes]]) -> list[dict[str, Any]]:
    """The first records that parse, as plain objects."""
    records, size = [], 0
    for line in islice(chain.from_iterable(lines), _SAMPLE_RECORDS):
        with suppress(ValueError, RecursionError):
            records.append(json.loads(line.decode(errors="replace")))
            size += len(line)
        if size > streams.BLOCK_BYTES:
            break
    return [record for record in records if isinstance(record, dict)]


def envelopes(records: Sequence[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """The lists of objects that `records` wrap, by key: an API page's "posts", a thread's "ancestors"."""
    found: dict[str, list[dict[str, Any]]] = {}
    for key, value in chain.from_iterable(record.items() for record in records):
        if isinstance(value, list):
            items = (item for item in value[:_SAMPLE_RECORDS] if isinstance(item, dict))
            found.setdefault(key, []).extend(items)
    return found


def frames(
    lines: Iterable[list[bytes]],
    shape: Shape,
    tally: Tally,
    *,
    inside: Sequence[str] = (),
    unwanted: Mapping[bytes, str] | None = None,
) -> Iterator[pl.DataFrame]:
    """Chunks with `shape`'s columns and `LINE`.

    With `inside`, the rows are the items of those lists. `unwanted` names the reason to skip, unparsed,
    a line that holds some bytes.
    """
    row_type = _struct(shape)
    line_type = _struct({key: [shape] for key in inside}) if inside else row_type
    decode = msgspec.json.Decoder(line_type, float_hook=str).decode
    schema = {name: _dtype(part) for name, part in shape.items()}
    slim: list[bytes] = []
    numbers: list[int] = []
    count = 0
    for block in lines:
        numbered: Iterable[tuple[int, bytes]] = enumerate(block, count + 1)
        count += len(block)
        tally.seen += len(block)
        for mark, reason in (unwanted or {}).items():
            before = list(numbered)
            numbered = [pair for pair in before if mark not in pair[1]]
            tally.skip(reason, len(before) - len(numbered))
        rows, row_numbers = _decode(numbered, decode, tally)
        if inside:
            items = [_items(row) for row in rows]
            tally.seen += sum(map(len, items)) - len(rows)
            row_numbers = [number for number, part in zip(row_numbers, items, strict=True) for _ in part]
            rows = list(chain.from_iterable(items))
        slim.append(_ENCODER.encode_lines(rows))
        numbers += row_numbers
        if len(numbers) >= streams.CHUNK_ROWS or sum(map(len, slim)) >= streams.CHUNK_BYTES:
            yield _parse(b"".join(slim), numbers, schema, tally)
            slim, numbers = [], []
    if numbers:
        yield _parse(b"".join(slim), numbers, schema, tally)


def _decode(numbered: Iterable[tuple[int, bytes]], decode: Any, tally: Tally) -> tuple[list[Any], list[int]]:
    rows, numbers = [], []
    for number, line in numbered:
        try:
            rows.append(decode(line))
        except (ValueError, RecursionError, msgspec.DecodeError):
            if not line.strip():
                tally.seen -= 1
                continue
            try:
                rows.append(decode(_standard(line)))
            except RecursionError:
                tally.set_aside([number], "nested too deeply")
                continue
            except (ValueError, msgspec.DecodeError) as error:
                is_json = isinstance(error, msgspec.ValidationError)
                tally.set_aside([number], "unexpected JSON structure" if is_json else "not valid JSON")
                continue
        numbers.append(number)
    return rows, numbers


def _standard(line: bytes) -> bytes:
    """Python's own JSON, with its NaN and halves of emoji, as standard JSON."""
    record = json.loads(line, parse_constant=lambda _: None, strict=False)
    return json.dumps(record, ensure_ascii=False).encode(errors="replace")


def _items(envelope: msgspec.Struct) -> list[Any]:
    return [
        item for part in msgspec.structs.astuple(envelope) if isinstance(part, list) for item in part if item
    ]


def _parse(slim: bytes, numbers: list[int], schema: dict[str, Any], tally: Tally) -> pl.DataFrame:
    try:
        # `ignore_errors` turns a value of another type into null.
        frame = pl.read_ndjson(slim, schema=schema, ignore_errors=True)
    except pl.exceptions.PolarsError:
        if len(numbers) == 1:
            tally.set_aside(numbers, "not valid UTF-8 JSON")
            return pl.DataFrame(schema={**schema, LINE: pl.Int64})
        half = len(numbers) // 2
        rest = slim.split(b"\n", half)[-1]
        first = _parse(slim[: -len(rest)], numbers[:half], schema, tally)
        return pl.concat([first, _parse(rest, numbers[half:], schema, tally)])
    return frame.with_columns(pl.Series(LINE, numbers, pl.Int64))


def _struct(shape: Shape) -> Any:
    parts = {f"f{index}": part for index, part in enumerate(shape.values())}
    one_or_many = [name for name, part in parts.items() if isinstance(part, tuple)]

    def enlist(record: Any) -> None:
        for name in one_or_many:
            if isinstance(getattr(record, name), msgspec.Struct):
                setattr(record, name, [getattr(record, name)])

    return msgspec.defstruct(
        "Record",
        [(name, _python_type(part), None) for name, part in parts.items()],
        namespace={"__post_init__": enlist} if one_or_many else None,
        rename=dict(zip(parts, shape, strict=True)),
        omit_defaults=True,
        gc=False,
    )


def _python_type(part: Any) -> Any:
    if isinstance(part, Mapping):
        return _struct(part) | str | bool | None
    if isinstance(part, list | tuple) and isinstance(part[0], Mapping):
        item = _struct(part[0])
        return list[item | None] | item | None  # type: ignore[valid-type]
    return Any if part is VERBATIM else msgspec.Raw


def _dtype(part: Any) -> Any:
    if isinstance(part, Mapping):
        return pl.Struct({name: _dtype(inner) for name, inner in part.items()})
    if isinstance(part, list | tuple):
        return pl.List(_dtype(part[0]))
    return pl.String if part is VERBATIM else part
