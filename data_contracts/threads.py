"""Parallel work whose result does not depend on the number of threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from threading import Lock
from typing import TypeVar

import polars as pl
from threadpoolctl import threadpool_limits

Piece = TypeVar("Piece")
Result = TypeVar("Result")
_MOST_THREADS = 8


def usable_cores() -> int:
    """Polars knows of affinity, of a container's quota and of POLARS_MAX_THREADS."""
    return pl.thread_pool_size()


def in_threads(
    function: Callable[[Piece], Result], pieces: Iterable[Piece], at_once: int = _MOST_THREADS
) -> Iterator[Result]:
    """`function` of each piece, in order, and only a few pieces ahead of the caller."""
    cores = min(usable_cores(), at_once, _MOST_THREADS)
    first = list(islice(pieces := iter(pieces), 2))
    if min(cores, len(first)) < 2:
        yield from map(function, chain(first, pieces))
        return
    with ThreadPoolExecutor(cores) as pool:
        yield from in_order(lambda piece: pool.submit(function, piece), chain(first, pieces), 2 * cores)


def in_order(
    submit: Callable[[Piece], Future[Result]], pieces: Iterable[Piece], ahead: int
) -> Iterator[Result]:
    """Each piece's result. To submit more than a few `ahead` would only hold more results in memory."""
    sent = deque[Future[Result]]()
    for piece in pieces:
        sent.append(submit(piece))
        if len(sent) > ahead:
            yield sent.popleft().result()
    while sent:
        yield sent.popleft().result()


def in_parallel(function: Callable[[Piece], Result], pieces: Iterable[Piece]) -> list[Result]:
    """`function` of each piece, in order. Callers cut the pieces, so the core count never shapes a sum."""
    return list(in_threads(function, pieces))


def blocks(size: int, length: int) -> list[tuple[int, int]]:
    return [(first, min(first + length, size)) for first in range(0, size, length)]


class _SerialBlas:
    """The limit is the whole process's, so only the last thread to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._limits = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        """A context in which matrix products round the same way whatever the core count."""
        with self._lock:
            self._limits.enter_context(threadpool_limits(1, "blas"))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limits.close()


serial_blas = _SerialBlas()
