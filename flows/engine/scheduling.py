"""Builds steps side by side. Each job starts once its inputs are there, so a chain's links overlap."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from datetime import date
from functools import partial
from pathlib import Path
from threading import Condition, Event, Lock

from data_contracts.table import Table
from data_contracts.threads import serial_blas, usable_cores
from flows.engine.build import OnFinal
from flows.engine.runner import Runner
from flows.engine.step import Step
from flows.store.files import replica_of
from flows.store.results import Results

# A larger fit keeps the cores busy by itself, and two at once would double the memory.
_MOST_POSTS = 1_000_000
# So many jobs of that size may run at once, and more of smaller ones if there are cores for them.
_LARGE_JOBS = 3
# From so many new fits on, further processes repay the loading of their libraries.
_MANY_FITS = 24


class _Turns:
    """A semaphore that is fair. Otherwise a step would take its next turn before any other had woken."""

    def __init__(self, count: int) -> None:
        self._free, self._lock, self._waiting = count, Lock(), deque[Event]()

    def __enter__(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._waiting.append(turn := Event())
        turn.wait()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1


class _Headway:
    """How far one step has come."""

    def __init__(self) -> None:
        self._changed, self._final = Condition(), set[date]()
        self._has_succeeded: bool | None = None

    def reach(self, intervals: Iterable[date]) -> None:
        with self._changed:
            self._final.update(intervals)
            self._changed.notify_all()

    def end(self, has_succeeded: bool) -> None:
        with self._changed:
            self._has_succeeded = has_succeeded
            self._changed.notify_all()

    def wait_for(self, interval: date) -> None:
        with self._changed:
            self._changed.wait_for(lambda: interval in self._final or self._has_succeeded is not None)
            if interval not in self._final and not self._has_succeeded:
                raise CancelledError


def start_processes(runner: Runner, root: Path, new_fits: int) -> bool:
    """Whether they are worth starting, and now are started."""
    if new_fits < _MANY_FITS or runner.processes.count < 2 or runner.settings.dask or replica_of(root):
        return False
    runner.processes.start()
    return True


@contextmanager
def _taking_turns(runner: Runner, results: Results, at_once: int, new_fits: int) -> Iterator[None]:
    runner.is_sharing = start_processes(runner, results.root, new_fits)
    if not runner.settings.dask:
        runner.turn = _Turns(min(at_once - 1, runner.processes.count) if runner.is_sharing else at_once)
    try:
        yield
    finally:
        runner.is_sharing = False
        runner.processes.close()


@contextmanager
def building(
    steps: Sequence[Step],
    results: Results,
    runner: Runner,
    build: Callable[[Step, Results, OnFinal], int],
    ahead: Callable[[Results], None] | None = None,
    new_fits: int = 0,
) -> Iterator[Callable[[Step], int]]:
    """Yields a function that returns what `build` does, and is to be called for the steps in their order.

    If they go side by side, so does `ahead`, which prepares for a later one.
    """
    state = results.state
    largest = max(sum(state.post_counts[start] for start in block) for block in state.blocks)
    if largest > _MOST_POSTS and not runner.settings.dask:
        yield lambda step: build(step, results, lambda _: None)
        return

    def wait(makers: dict[Table, _Headway], table: Table, interval: date) -> None:
        if table in makers:
            makers[table].wait_for(interval)

    def follow(step: Step, makers: dict[Table, _Headway], own: _Headway) -> int:
        try:
            count = build(step, results.awaiting(partial(wait, makers)), own.reach)
        except BaseException:
            own.end(has_succeeded=False)
            raise
        own.end(has_succeeded=True)
        return count

    # One more than the cores, since a job also waits: for the disk, and for the interpreter's lock.
    at_once = min(usable_cores() + 1, _LARGE_JOBS * _MOST_POSTS // max(largest, 1))
    futures, makers = {}, dict[Table, _Headway]()
    # The jobs fill the cores, where idle threads of BLAS would spin.
    with (
        _taking_turns(runner, results, at_once, new_fits),
        serial_blas(),
        ThreadPoolExecutor(len(steps) + 1) as pool,
    ):
        try:
            for step in steps:
                futures[step] = pool.submit(copy_context().run, follow, step, makers, own := _Headway())
                makers = makers | dict.fromkeys(step.writes, own)
            if ahead:
                pool.submit(ahead, results.awaiting(partial(wait, makers)))
            yield lambda step: futures[step].result()
        except BaseException:
            runner.stop()
            raise
