"""JSON records to frames.

msgspec checks each line and drops the fields that nobody asked for without building them. What is left,
often a tenth of the bytes, is then parsed into columns.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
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
# From a parsed line to the records in it. None stands for one that is not laid out as it should be.
Unpack = Callable[[Any], Sequence[dict[str, Any] | None]]

_SAMPLE_RECORDS = 300
_BATCH_BYTES = 1 << 20
_ENCODER = msgspec.json.Encoder()
# 12.0 is a whole number that has been through a float. Any other float keeps its spelling.
_DECODER = msgspec.json.Decoder(float_hook=lambda f: int(f[:-2]) if f.endswith(".0") and len(f) < 18 else f)


def sample(lines: Iterable[list[bytes]]) -> list[dict[str, Any]]:
    """The first records that parse, as plain objects."""
    records, size = [], 0
    for line in islice(chain.from_iterable(lines), _SAMPLE_RECORDS):
        with suppress(ValueError, RecursionError):
            records.append(json.loads(line.decode(errors="replace")))
            size += len(line)
        if size > streams.HEAD_BYTES:
            break
    return [record for record in records if isinstance(record, dict)]


def frames(
    lines: Iterable[list[bytes]],
    shape: Shape,
    tally: Tally,
    *,
    unpack: Unpack | None = None,
    marks: Sequence[bytes] = (),
) -> Iterator[pl.DataFrame]:
    """Chunks with `shape`'s columns and `LINE`. A whole line with none of the `marks` is no post."""
    schema = pl.Schema({name: _dtype(part) for name, part in shape.items()})
    is_nested = _depth(shape) > 2
    batches: list[tuple[bytes, list[int], Future[pl.DataFrame | None]]] = []

    def take() -> pl.DataFrame:
        parts = [
            _parse_with_care(slim, numbers, schema, tally) if (part := job.result()) is None else part
            for slim, numbers, job in batches
        ]
        batches.clear()
        return pl.concat(parts).rechunk()

    # The parsers free the interpreter, so one batch is parsed while the next is pruned.
    with ThreadPoolExecutor(1) as worker:
        for slim, numbers in _pruned(lines, shape, tally, unpack, marks):
            batches.append((slim, numbers, worker.submit(_parse, slim, numbers, schema, is_nested)))
            rows, size = sum(len(batch[1]) for batch in batches), sum(len(batch[0]) for batch in batches)
            if rows >= streams.CHUNK_ROWS or size >= streams.CHUNK_BYTES:
                yield take()
        if batches:
            yield take()


def _pruned(
    lines: Iterable[list[bytes]], shape: Shape, tally: Tally, unpack: Unpack | None, marks: Sequence[bytes]
) -> Iterator[tuple[bytes, list[int]]]:
    """Batches of JSON Lines that hold only `shape`'s fields, with the line that each came from."""
    decode = msgspec.json.Decoder(_struct(shape), float_hook=str).decode
    slim, count = bytearray(), 0
    numbers: list[int] = []
    for block in lines:
        numbered: Iterable[tuple[int, bytes]] = enumerate(block, count + 1)
        count += len(block)
        tally.seen += len(block)
        if marks:
            marked = {line for mark in marks for line in block if mark in line}
            numbered = [pair for pair in numbered if pair[1] in marked or not pair[1].endswith(b"}}\n")]
            tally.skip("not a post", len(block) - len(numbered))
        rows, row_numbers = _decode(_unpacked(numbered, unpack, tally) if unpack else numbered, decode, tally)
        slim += _ENCODER.encode_lines(rows)
        numbers += row_numbers
        if len(slim) >= _BATCH_BYTES:
            yield bytes(slim), numbers
            slim, numbers = bytearray(), []
    if numbers:
        yield bytes(slim), numbers


def _unpacked(numbered: Iterable[tuple[int, bytes]], unpack: Unpack, tally: Tally) -> list[tuple[int, bytes]]:
    """A line for each record that a line holds."""
    found, numbers = _decode(numbered, lambda line: unpack(_DECODER.decode(line)), tally)
    tally.seen += sum(len(records) - 1 for records in found if records)
    tally.skip("not a post", found.count([]))
    pairs = [(number, record) for number, records in zip(numbers, found, strict=True) for record in records]
    tally.set_aside([number for number, record in pairs if record is None], "unexpected JSON structure")
    return [(number, _ENCODER.encode(record)) for number, record in pairs if record is not None]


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


def _parse(slim: bytes, numbers: list[int], schema: pl.Schema, is_nested: bool) -> pl.DataFrame | None:
    """None if anything is amiss. Polars is the faster on flat records, and Arrow by far on nested ones."""
    try:
        frame = _parse_nested(slim, schema) if is_nested else pl.read_ndjson(slim, schema=schema)
    except (ValueError, pl.exceptions.PolarsError):
        return None
    return frame.with_columns(pl.Series(LINE, numbers, pl.Int64))


def _parse_nested(slim: bytes, schema: pl.Schema) -> pl.DataFrame:
    import pyarrow as pa
    from pyarrow import json as arrow_json

    def arrow(dtype: Any) -> Any:
        if isinstance(dtype, pl.Struct):
            return pa.struct([(field.name, arrow(field.dtype)) for field in dtype.fields])
        if isinstance(dtype, pl.List):
            return pa.list_(arrow(dtype.inner))
        return {pl.String: pa.string(), pl.Int64: pa.int64(), pl.Boolean: pa.bool_()}[dtype.base_type()]

    slim.decode()  # Arrow does not check UTF-8
    table = arrow_json.read_json(
        pa.BufferReader(slim),
        arrow_json.ReadOptions(use_threads=False, block_size=len(slim) + 1),
        arrow_json.ParseOptions(pa.schema(arrow(pl.Struct(schema))), unexpected_field_behavior="ignore"),
    )
    return pl.DataFrame(table)


def _parse_with_care(slim: bytes, numbers: list[int], schema: pl.Schema, tally: Tally) -> pl.DataFrame:
    """A value of another type becomes null, and a line that cannot be parsed is found by halving."""
    try:
        # Counts that have been through another tool may be 12.0 or "12".
        frame = pl.read_ndjson(slim, schema=_with_integers_as(pl.String, schema), ignore_errors=True)
        frame = frame.cast(_with_integers_as(pl.Float64, schema), strict=False).cast(schema, strict=False)
    except pl.exceptions.PolarsError:
        if len(numbers) == 1:
            tally.set_aside(numbers, "not valid UTF-8 JSON")
            return pl.DataFrame(schema={**schema, LINE: pl.Int64})
        half = len(numbers) // 2
        rest = slim.split(b"\n", half)[-1]
        first = _parse_with_care(slim[: -len(rest)], numbers[:half], schema, tally)
        return pl.concat([first, _parse_with_care(rest, numbers[half:], schema, tally)])
    return frame.with_columns(pl.Series(LINE, numbers, pl.Int64))


def _with_integers_as(stand_in: Any, schema: Mapping[str, Any]) -> pl.Schema:
    def swapped(dtype: Any) -> Any:
        if isinstance(dtype, pl.Struct):
            return pl.Struct(_with_integers_as(stand_in, dtype.to_schema()))
        if isinstance(dtype, pl.List):
            return pl.List(swapped(dtype.inner))
        return stand_in if dtype == pl.Int64 else dtype

    return pl.Schema({name: swapped(dtype) for name, dtype in schema.items()})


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


def _depth(part: Any) -> int:
    if isinstance(part, Mapping):
        return 1 + max(map(_depth, part.values()), default=0)
    return _depth(part[0]) if isinstance(part, list | tuple) else 0


def _dtype(part: Any) -> Any:
    if isinstance(part, Mapping):
        return pl.Struct({name: _dtype(inner) for name, inner in part.items()})
    if isinstance(part, list | tuple):
        return pl.List(_dtype(part[0]))
    return pl.String if part is VERBATIM else part
