"""Outputs that are made on one machine for a store on S3 whose writer is another.

The maker only adds objects, under names of its own. They count once the writer has listed them.
"""

import json
import secrets
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from flows.store import cache, files
from flows.store.bucket import TRANSFERS
from flows.store.head import Indexed, object_key
from flows.store.outputs import MANIFEST, Output


class Delivery(NamedTuple):
    output: Output
    entries: dict[str, Indexed]


def deliver(root: Path, term: int, make: Callable[[Path], Output], *, keeps_copy: bool) -> Delivery:
    """Upload what `make` commits under the folder that it is given, which stands in for `root`."""
    replica, place = files.replica_of(root), secrets.token_hex(8)
    assert replica is not None
    replica.catch_up()
    with TemporaryDirectory(prefix=files.DRAFT_PREFIX, dir=replica.folder.parent) as scratch:
        output = make(Path(scratch))

        def send(file: str) -> tuple[str, Indexed]:
            path, copy = output.file(Path(scratch), file).path, output.file(root, file).path
            name = replica.name_of(copy)
            entry = Indexed(output.digests[file], path.stat().st_size, object_key(term, place, name))
            replica.put(entry, path)
            if keeps_copy:
                files.move(path, copy)
            return name, entry

        with ThreadPoolExecutor(TRANSFERS) as pool:
            entries = dict(pool.map(send, output.digests))
    replica.note_growth(sum(entry.size for entry in entries.values()))
    return Delivery(output, entries)


def drop_copies(paths: Iterable[Path]) -> None:
    for path in paths:
        if (
            (replica := files.replica_of(path))
            and (entry := replica.entry(path))
            and cache.has_copy(path, entry)
        ):
            cache.drop(path)


def accept(root: Path, delivery: Delivery) -> Output:
    """The writer lists the output, and downloads none of it."""
    output, uploader = delivery.output, files.uploader_of(root)
    assert uploader is not None
    uploader.adopt(output.folder(root), delivery.entries)
    uploader.write(output.folder(root) / MANIFEST, json.dumps(vars(output)).encode())
    return output
