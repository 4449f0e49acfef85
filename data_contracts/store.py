"""A store's folder: its format version, its one writer, and what is published."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from data_contracts.errors import InputError, StoreError
from data_contracts.outputs import DRAFT_PREFIX, write_json
from data_contracts.results import Results
from data_contracts.state import State

FORMAT_VERSION = 1


class Store:
    """`published.json` is the last good run; `pending.json` is one that is under way or has failed."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.outputs = self.path / "outputs"
        self.inbox = self.path / "inbox"  # posts with no source file: crawled, or given as frames
        self.report = self.path / "report.html"
        self._format = self.path / "format.json"
        self._published = self.path / "published.json"
        self._pending = self.path / "pending.json"
        self._forgotten = self.path / "forgotten.json"
        self._lock = self.path / "writer.lock"
        self._check_format()

    def _check_format(self) -> None:
        if self._format.exists():
            try:
                version = int(json.loads(self._format.read_bytes())["version"])
            except (ValueError, KeyError, TypeError):
                raise StoreError(f"{self._format} is damaged; restore it from a backup.") from None
            if version > FORMAT_VERSION:
                raise StoreError(
                    f"{self.path} has store format {version}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade influence to open it."
                )
        elif self.path.exists() and (self.path.is_file() or self.outputs.exists() or self.report.exists()):
            raise InputError(f"{self.path} is in use for something else. Choose another --store.")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the one writer's lock, which the system frees if the process dies."""
        from filelock import FileLock, Timeout

        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._lock)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise StoreError(f"Another run is writing to {self.path}. Try again when it has ended.") from None
        try:
            if not self._format.exists():
                write_json(self._format, {"version": FORMAT_VERSION})
            for abandoned in self.outputs.glob(f"*/{DRAFT_PREFIX}*"):
                shutil.rmtree(abandoned)
            yield
        finally:
            lock.release()

    def published(self) -> State | None:
        return _read_state(self._published)

    def pending(self) -> State | None:
        return _read_state(self._pending)

    def remembered(self) -> State:
        """Where the next run starts: an unfinished one is taken up again."""
        return self.pending() or self.published() or State()

    def results(self) -> Results:
        state = self.published()
        if state is None:
            raise InputError(f"{self.path} holds no results yet. Start with `influence run INPUT`.")
        return Results(self.outputs, state)

    def save_pending(self, state: State) -> None:
        write_json(self._pending, state.model_dump(mode="json"))

    def publish(self, state: State) -> None:
        write_json(self._published, state.model_dump(mode="json"))

    def clear_pending(self) -> None:
        self._pending.unlink(missing_ok=True)

    def forgotten(self) -> frozenset[str]:
        """Digests of the ids and handles that must stay out of the store."""
        return frozenset(json.loads(self._forgotten.read_bytes()) if self._forgotten.exists() else ())

    def add_forgotten(self, digests: set[str]) -> None:
        write_json(self._forgotten, sorted(self.forgotten() | digests))


def _read_state(path: Path) -> State | None:
    try:
        return State.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        raise StoreError(f"{path} is damaged. Remove it and repeat the run; outputs are reused.") from None
