"""What the pages keep in memory of one published run, and the following of a store from run to run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from threading import Event, Lock, Thread
from typing import Any, Generic, TypeVar

import polars as pl

from data_contracts.tables.rankings import NAMES
from flows.answers.scorebook import Scorebook
from flows.app.holding import HeldRecords, HeldResults
from flows.digest import gather_news
from flows.identity import handles
from flows.report.boards import PODIUM, Boards, latest_within
from flows.report.community import Portrait
from flows.report.periods import named_periods
from flows.store.files import digest_of, file_stamp
from flows.store.memos import LastEvaluation
from flows.store.store import Store
from flows.view import Answers

T = TypeVar("T")
KEPT_ANSWERS = 256
LOOK_SECONDS = 2
# The latest intervals are read ahead of any question, up to this many posts.
MOST_POSTS_AHEAD = 25_000_000


class Once(Generic[T]):
    """A value that the first thread to want it makes, while the others wait."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make, self._lock = lru_cache(1)(make), Lock()

    def __call__(self) -> T:
        with self._lock:
            return self._make()


class Edition:
    """Nothing in it changes, so its answers can be kept."""

    def __init__(self, store: Store, stamp: str) -> None:
        self.stamp, self.answers = stamp, Answers(store)
        self.results = self.answers.results = results = HeldResults(self.answers.results)
        self.book = self.answers.book = book = Scorebook(results)
        self.records = self.answers.records = HeldRecords(results)
        boards = Once(lambda: Boards(book, results.intervals))
        self.community = Once(lambda: _community(boards()))
        self.podiums = Once(lambda: boards().first("interval", "leaders", PODIUM))
        self.directory = Once(lambda: _directory(book))
        self.news = lru_cache(KEPT_ANSWERS)(partial(gather_news, book))
        self.kept: dict[Any, bytes] = {}


def _community(boards: Boards) -> dict[str, Any]:
    portrait, starts = Portrait(boards.book, is_pseudonymous=False), boards.starts
    series = portrait.series(starts) | {"averages": boards.averages()}
    return portrait.described(starts, named_periods(boards.book.results)) | {"chapters": [series]}


def _directory(book: Scorebook) -> pl.DataFrame:
    """Everyone, by overall rank, with their id and name as a search compares them."""
    people = book.people.to_frame().with_columns(rank=book.overall_ranks())
    people = people.join(book.results.scan_fit(NAMES).collect(), on="user", how="left", maintain_order="left")
    return people.sort("rank", nulls_last=True, maintain_order=True).with_columns(
        handles(pl.col("user", "name")).name.prefix("plain_"), name=pl.coalesce("name", "user")
    )


class Follower:
    """Readers take no lock, so `prune` and `forget` may delete a run that is still being read."""

    def __init__(self, store: Store) -> None:
        self.store, self._lock = store, Lock()
        self._edition: Edition | None = None

    def _stamp(self) -> str:
        published = None
        with suppress(FileNotFoundError):
            published = file_stamp(self.store.published_file)
        return digest_of([published, LastEvaluation.stamp(self.store.path)])

    def edition(self) -> Edition:
        with self._lock:
            stamp = self._stamp()
            if self._edition is None or self._edition.stamp != stamp:
                self._edition = Edition(self.store, stamp)
            return self._edition

    def answer(self, question: Callable[[Edition], T]) -> tuple[T, str]:
        """From the latest run, with its stamp. A question that its run vanishes under goes to the next."""
        while True:
            stamp = self._stamp()
            try:
                edition = self.edition()
                return question(edition), edition.stamp
            except (Exception, pl.exceptions.PanicException):
                if self._stamp() == stamp:
                    raise

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Meanwhile each new run is read ahead, so that its first reader does not wait."""
        stopping = Event()

        def watch() -> None:
            stamp = None
            while not stopping.wait(LOOK_SECONDS if stamp else 0):
                if stamp != (stamp := self._stamp()):
                    # Whoever asks for the same will meet the same fault, and be told.
                    with suppress(Exception):
                        for step in _reading_ahead(self.edition()):
                            if not stopping.is_set() and stamp == self._stamp():
                                with suppress(Exception):
                                    step()

        watcher = Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            stopping.set()
            watcher.join()


def _reading_ahead(edition: Edition) -> list[Callable[[], object]]:
    results, book = edition.results, edition.book
    batches = list(book.batches(latest_within(results, results.intervals, MOST_POSTS_AHEAD)))
    words = " ".join(book.curation.topics["words"].explode().drop_nulls().head(3))
    return [
        edition.community,
        edition.directory,
        *results.holdings(),
        partial(edition.answers.predict, words),
        *(partial(book.hold, batch) for batch in batches[::-1]),
        *(partial(edition.records.hold, batch) for batch in batches[::-1]),
        partial(edition.news, None),
    ]
