"""For readers that must know something of a whole file before they can finish any chunk of it."""

from collections.abc import Callable, Iterable, Iterator
from tempfile import TemporaryFile

import polars as pl


def with_overview(
    chunks: Iterable[pl.DataFrame],
    digest: Callable[[pl.DataFrame], pl.DataFrame],
    combine: Callable[[pl.DataFrame], pl.DataFrame] | None = None,
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Each chunk, beside the digest of all. Without `combine`, a digest of digests must be one too."""
    digests, sizes, last = [], [], None
    with TemporaryFile() as waiting:
        for chunk in chunks:
            if last is not None:
                sizes.append(waiting.write(last.write_ipc(None, compression="lz4").getbuffer()))
            digests.append(digest(chunk))
            last = chunk
        if last is None:
            return
        whole = (combine or digest)(pl.concat(digests))
        digests.clear()
        waiting.seek(0)
        for size in sizes:
            yield pl.read_ipc(waiting.read(size)), whole
    yield last, whole
