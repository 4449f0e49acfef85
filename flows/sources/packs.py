"""Zip and tar archives, which are unpacked into a temporary folder and read as any folder is."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from data_contracts.errors import InputError, is_transient
from flows.sources import files, streams

MAX_ENTRIES = 200_000
MAX_BYTES = 32 << 30
# Text shrinks about tenfold. An archive that grows more than this, beyond the allowance, was made to do harm.
MAX_GROWTH, _ALLOWANCE = 200, 64 << 20
_MAX_DEPTH = 2
_DOCUMENT_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}
_FAULTS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)


def is_pack(path: Path, head: bytes) -> bool:
    """Workbooks and other office documents are zips too."""
    if not head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return head[257:262] == b"ustar"
    with _explaining(path), streams.seekable(path) as file, zipfile.ZipFile(file) as pack:
        return _DOCUMENT_PARTS.isdisjoint(pack.namelist())


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A folder of the archive's name. An archive inside it becomes a folder too."""
    with TemporaryDirectory(prefix="influence-") as scratch:
        _Unpacking(path).unpack(path, folder := Path(scratch) / path.name, 1)
        yield folder


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except RuntimeError:
        raise InputError(
            f"{path} has a password or an unusual compression. Unpack it, and give the folder."
        ) from None
    except _FAULTS as error:
        if isinstance(error, OSError) and error.errno and is_transient(error):
            raise
        raise InputError(f"{path} is a damaged or cut-off archive ({str(error)[:100]}).") from None


class _Unpacking:
    def __init__(self, path: Path) -> None:
        self._path, self._entries, self._bytes = path, 0, 0
        self._most_bytes = min(MAX_BYTES, _ALLOWANCE + MAX_GROWTH * path.stat().st_size)

    def unpack(self, path: Path, folder: Path, depth: int) -> None:
        if depth > _MAX_DEPTH:
            raise self._refusal(f"has archives within archives, more than {_MAX_DEPTH} deep")
        folder.mkdir()
        with _explaining(self._path):
            written = {_write(folder, name, content) for name, content in self._members(path)}
        for inner in sorted(filter(None, written)):
            if inner.name.lower().endswith(files.PACKS) and is_pack(inner, streams.head(inner)):
                self.unpack(packed := inner.rename(inner.with_name(f".{depth}")), inner, depth + 1)
                packed.unlink()

    def _members(self, path: Path) -> Iterator[tuple[str, IO[bytes] | None]]:
        """Only plain files, so that no link leads out of the folder."""
        if streams.head(path).startswith(b"PK"):
            with streams.seekable(path) as file, zipfile.ZipFile(file) as pack:
                for entry in pack.infolist():  # a zip gives no more than it declares
                    self._count(entry.file_size)
                yield from ((_name(e), pack.open(e)) for e in pack.infolist() if not e.is_dir())
        else:
            with streams.open_bytes(path) as stream, tarfile.open(fileobj=stream, mode="r|") as tape:
                for member in tape:
                    self._count(member.size)
                    yield member.name, tape.extractfile(member) if member.isfile() else None

    def _count(self, size: int) -> None:
        self._entries, self._bytes = self._entries + 1, self._bytes + size
        if self._entries > MAX_ENTRIES:
            raise self._refusal(f"has more than {MAX_ENTRIES:,} entries")
        if self._bytes > self._most_bytes:
            raise self._refusal(f"unpacks to more than {MAX_BYTES >> 30} GiB or {MAX_GROWTH} times its size")

    def _refusal(self, fault: str) -> InputError:
        return InputError(f"{self._path} {fault}, the limit. If you trust it, unpack it and give the folder.")


def _name(entry: zipfile.ZipInfo) -> str:
    """Many programs, Slack among them, write UTF-8 without saying so."""
    try:
        return entry.filename.encode("cp437").decode()
    except UnicodeError:
        return entry.filename


def _write(folder: Path, name: str, content: IO[bytes] | None) -> Path | None:
    parts = [part.replace(":", "_") for part in name.replace("\\", "/").split("/") if part.strip(".")]
    if content is None or not parts:
        return None
    path = folder.joinpath(*parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    with content, path.open("wb") as file:
        if not files.NO_POSTS_BY_NAME.fullmatch(path.name):  # it is only counted
            shutil.copyfileobj(content, file)
    return path
