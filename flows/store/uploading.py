"""The one writer of a store on S3. Its changes count, all at once, when the head names a new index.

No object's name is used again after a commit. So one that an index has dropped is gone for good, and may
be deleted even by a writer that has since lost its lease.
"""

import re
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock

from data_contracts.errors import InfluenceError
from flows import progress
from flows.store import cache, files
from flows.store.bucket import TRANSFERS
from flows.store.head import FILES, Indexed, object_key
from flows.store.replica import INDEX, Replica, index_bytes

# A kill wastes at most the work of so many seconds.
COMMIT_SECONDS = 15.0
_PLACE = re.compile(rf"{FILES}/(\d+)/\w+/")


@contextmanager
def leasing(replica: Replica, wait_seconds: float) -> Iterator[None]:
    """The caller holds the copy's lock, so whoever last wrote from this copy is dead."""
    note, lease = replica.folder.parent / "writer.txt", replica.lease
    dead = note.read_text() if note.exists() else ""
    was_cut_off = lease.take(secrets.token_hex(16), wait_seconds, dead)
    note.write_text(lease.writer)
    with lease.renewing():
        replica.load(lease.head)
        uploader = Uploader(replica)
        replica.hand_over(uploader)
        try:
            if was_cut_off:
                uploader.sweep()
            yield
        except BaseException:
            with suppress(InfluenceError, OSError):  # it must not hide the first error
                uploader.finish()
            raise
        else:
            uploader.finish()
        finally:
            with suppress(InfluenceError, OSError):
                replica.hand_over(None)


class Uploader:
    def __init__(self, replica: Replica) -> None:
        self._replica, self._lease, self._lock = replica, replica.lease, RLock()
        self._term, self._batch = self._lease.head.term, 0
        self._committed, self._committed_at = dict(replica.entries), time.monotonic()
        self._has_delegated = False
        self.unsent: set[str] = set()
        # The objects that are deleted as soon as an index does without them.
        self._objects = self._needed(self._committed, self._lease.head.index)

    @staticmethod
    def _needed(entries: dict[str, Indexed], index: Indexed | None) -> set[str]:
        return {entry.key for entry in (*entries.values(), index) if entry and entry.key}

    def write(self, path: Path, content: bytes) -> None:
        name, digest = self._replica.name_of(path), files.content_digest(content)
        with self._lock:
            if path.suffix == ".json":
                self._replica.entries[name] = Indexed(digest, len(content), text=content.decode())
                path.unlink(missing_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                self._add(name, digest)
            self._commit_if_due()

    def keep(self, folder: Path, digests: dict[str, str]) -> None:
        """Take in those of a folder's files that are only here so far, and after them its JSON."""
        with self._lock:
            name, entries = self._replica.name_of(folder), self._replica.entries
            new = {
                f"{name}/{file}": digest
                for file, digest in digests.items()
                if getattr(entries.get(f"{name}/{file}"), "digest", None) != digest
                and (folder / file).is_file()
            }
            if new:
                self._lease.require()
                for file, digest in new.items():
                    self._add(file, digest)
                for path in Path(folder).glob("*.json"):
                    self.write(path, path.read_bytes())

    def _key(self, name: str) -> str:
        return object_key(self._term, self._batch, name)

    def _add(self, name: str, digest: str) -> None:
        entry = Indexed(digest, (self._replica.folder / name).stat().st_size, self._key(name))
        self.unsent.add(name)
        self._replica.entries[name] = entry

    def send(self) -> None:
        """Upload what waits. It has waited because a backfill soon deletes most of its models."""
        with self._lock, ThreadPoolExecutor(TRANSFERS) as pool:
            self._replica.note_growth(sum(pool.map(self._send, list(self.unsent))))

    def _send(self, name: str) -> int:
        path, entry = self._replica.folder / name, self._replica.entries[name]
        self._lease.require()
        self._objects.add(entry.key)
        self._replica.put(entry, path)
        self.unsent.remove(name)
        return entry.size

    def delegate(self) -> int:
        """The term under which workers may add objects."""
        self._lease.require()
        self._has_delegated = True
        return self._term

    def adopt(self, folder: Path, delivered: dict[str, Indexed]) -> None:
        """The folder now holds these objects. Where it has their like already, readers may be using that."""
        with self._lock:
            entries = self._replica.entries
            self._objects.update(entry.key for entry in delivered.values())
            for name in self._replica.names_under(self._replica.name_of(folder)):
                if name not in delivered or entries[name].digest != delivered[name].digest:
                    self.remove(self._replica.folder / name)
            entries.update({name: entry for name, entry in delivered.items() if name not in entries})

    def move(self, source: Path, target: Path) -> bool:
        """Whether the file is in the bucket, where its object stays as it is."""
        with self._lock:
            if (name := self._replica.name_of(source)) not in self._replica.entries:
                return False
            self.send()
            self._replica.entries[self._replica.name_of(target)] = self._replica.entries.pop(name)
            return True

    def remove(self, path: Path) -> int:
        """A file or a folder. Returns its bytes."""
        with self._lock:
            name, entries = self._replica.name_of(path), self._replica.entries
            names = [name] if name in entries else self._replica.names_under(name)
            self.unsent.difference_update(names)
            return sum(entries.pop(other).size for other in names)

    def _commit_if_due(self) -> None:
        if time.monotonic() > self._committed_at + COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        with self._lock:
            self.send()
            entries = dict(self._replica.entries)
            if entries != self._committed:
                self._lease.require()
                content = index_bytes(entries)
                index = Indexed(files.content_digest(content), len(content), self._key(INDEX))
                # Even if it seems to fail, it may count.
                self._batch, self._committed = self._batch + 1, {}
                self._objects.add(index.key)
                self._lease.bucket.put(index.key, content)
                self._lease.renew(index=index)
                self._replica.save_index(content)
                self._committed, needed = entries, self._needed(entries, index)
                self._lease.bucket.delete(sorted(self._objects - needed))
                self._objects = needed
            self._committed_at = time.monotonic()

    def sweep(self) -> int:
        """Delete what earlier writers have left, and take note of lost objects. Returns the bytes freed."""
        with self._lock:
            self.commit()
            bucket, entries = self._lease.bucket, self._replica.entries
            sizes = {listed.key: listed.size for listed in bucket.listing(FILES)}
            self._lease.renew()  # a later writer may have deleted some
            litter = [
                key
                for key in sizes.keys() - self._needed(entries, self._lease.head.index)
                if (place := _PLACE.match(key)) and int(place[1]) <= self._term
            ]
            bucket.delete(sorted(litter))
            for name, entry in list(entries.items()):
                if entry.key and sizes.get(entry.key) != entry.size:
                    if cache.has_copy(self._replica.folder / name, entry):
                        self._add(name, entry.digest)
                    else:
                        progress.warn(f"The bucket has lost {name}. Repeat the last run.")
                        self.remove(self._replica.folder / name)
            return sum(sizes[key] for key in litter)

    def finish(self) -> None:
        try:
            self.commit()
            if self._has_delegated:  # a worker that died may have left part of an output
                added = {listed.key for listed in self._lease.bucket.listing(f"{FILES}/{self._term}")}
                self._lease.bucket.delete(
                    sorted(added - self._needed(self._committed, self._lease.head.index))
                )
        except (InfluenceError, OSError):
            with suppress(InfluenceError):
                self._lease.renew(seconds=0)  # the next writer need not wait, but has to sweep
            raise
        self._lease.renew(is_held=False)
