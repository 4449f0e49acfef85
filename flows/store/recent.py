"""Small files that one process keeps reading, held decoded: a backfill's links share most of their inputs."""

from collections import OrderedDict
from threading import Lock

import polars as pl

from flows.store.files import read_parquet
from flows.store.outputs import StoredFile

# A scan decodes only the columns that it needs, so a file is not decoded whole until it is read this often.
_READINGS = 3
_LARGEST_FILE, _MOST_BYTES, _MOST_FILES = 1 << 20, 1 << 27, 4096


class RecentFiles:
    def __init__(self) -> None:
        self._lock, self._bytes = Lock(), 0
        # By digest, the least recently read first: the rows and their bytes, or else the readings so far.
        self._entries: OrderedDict[str, tuple[pl.DataFrame | None, int]] = OrderedDict()

    def rows(self, file: StoredFile) -> pl.DataFrame | None:
        """Counts one reading of a file that is on this machine. None unless it is worth holding."""
        with self._lock:
            rows, count = self._entries.get(file.digest, (None, 0))
            self._put(file.digest, rows, count if rows is not None else count + 1)
        if rows is None and count + 1 == _READINGS and file.path.stat().st_size <= _LARGEST_FILE:
            rows = read_parquet(file.path)
            with self._lock:
                self._put(file.digest, rows, int(rows.estimated_size()))
        return rows if rows is None else rows.clone()

    def _put(self, digest: str, rows: pl.DataFrame | None, amount: int) -> None:
        self._drop(digest)
        self._entries[digest] = rows, amount
        self._bytes += amount * (rows is not None)
        while self._bytes > _MOST_BYTES or len(self._entries) > _MOST_FILES:
            self._drop(next(iter(self._entries)))

    def _drop(self, digest: str) -> None:
        rows, amount = self._entries.pop(digest, (None, 0))
        self._bytes -= amount * (rows is not None)


RECENT = RecentFiles()
