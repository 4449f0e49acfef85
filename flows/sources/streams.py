"""A file's bytes, whatever its compression, in blocks of bounded size."""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from data_contracts.errors import InputError, is_transient

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK_BYTES = 1 << 18
HEAD_BYTES = 1 << 20
MAX_LINE_BYTES = 64 << 20
# A chunk ends once it reaches either size.
CHUNK_ROWS = 125_000
CHUNK_BYTES = 48 << 20


@dataclass(frozen=True)
class Joined:
    """Small files as one, in memory. It opens as a path does."""

    name: str
    content: bytes

    def open(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(io.BytesIO(self.content))

    def __str__(self) -> str:
        return self.name


Source = Path | Joined


def _open_zstd(file: IO[bytes]) -> Any:
    # Reddit dumps are written with a 2 GiB window.
    return zstd.open(file, options={zstd.DecompressionParameter.window_log_max: 31})


_OPENERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
    b"\x50\x2a\x4d\x18": _open_zstd,  # pzstd starts with a skippable frame
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}


@contextmanager
def open_bytes(path: Source) -> Iterator[IO[bytes]]:
    """Open `path`, decompressed. A fault of the file becomes an `InputError`; one of the disk may pass."""
    try:
        with path.open("rb") as file:
            magic = file.peek(8)
            opener = next((opener for start, opener in _OPENERS.items() if magic.startswith(start)), None)
            with opener(file) if opener else file as stream:
                yield stream
    except EOFError:
        raise InputError(f"{path} is cut off: its compressed data ends early. Fetch it again.") from None
    except (zlib.error, lzma.LZMAError, zstd.ZstdError, OSError) as error:
        if is_transient(error) and getattr(error, "errno", None):  # gzip and bzip2 complain without one
            raise
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def head(path: Source, size: int = HEAD_BYTES) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(size)


def seekable(path: Source) -> IO[bytes]:
    """For formats that keep their index at the end. Only a compressed one is held in memory."""
    with open_bytes(path) as stream:
        return path.open("rb") if isinstance(stream, io.BufferedReader) else io.BytesIO(stream.read())


def blocks(path: Source, encoding: str = "utf-8") -> Iterator[bytes]:
    """The content as UTF-8, cut anywhere. Bytes that are UTF-8 already pass unchecked."""
    with open_bytes(path) as stream:
        if encoding == "utf-8":
            yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
            return
        text = io.TextIOWrapper(stream, encoding, newline="")
        try:
            while block := text.read(BLOCK_BYTES):
                yield block.encode()
        except UnicodeError:
            raise InputError(f"{path} starts as {encoding} text, but does not go on so.") from None


def whole_lines(pieces: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Recut `pieces` so that each ends with a line."""
    pending: list[bytes] = []
    for piece in pieces:
        end = piece.rfind(b"\n") + 1
        if sum(map(len, pending)) + (piece.find(b"\n") if end else len(piece)) > MAX_LINE_BYTES:
            raise too_long(name)
        if end:
            yield b"".join([*pending, memoryview(piece)[:end]])
            pending = []
        pending.append(piece[end:])
    if any(pending):
        yield b"".join(pending)


def too_long(name: str) -> InputError:
    return InputError(f"{name} has a line or record of over {MAX_LINE_BYTES >> 20} MiB, the limit.")
