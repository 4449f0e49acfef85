"""Carries out jobs in other processes of this machine, where they do not wait for the interpreter's lock.

`multiprocessing` would run the caller's script again in each of them.
"""

import os
import sys
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from subprocess import PIPE, Popen
from threading import Lock
from typing import IO, Any

import cloudpickle
import polars as pl

from data_contracts.errors import TransientError
from data_contracts.threads import serial_blas, usable_cores
from flows.engine.interpreter import start_module, tuned_for_a_run
from flows.engine.jobs import Job, run_job
from flows.store.outputs import Output

# The slowest step takes about a quarter of a chain's time, so more would have nothing to do.
_MOST_PROCESSES = 4
# Memory that glibc and Polars return after one job would be paged in again by the next.
_KEEPING_MEMORY = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 28),
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:10000",
}


class Processes:
    """Up to `count` jobs may be run at once. A step returns to the process that has its files decoded."""

    def __init__(self) -> None:
        self.count = min(usable_cores(), _MOST_PROCESSES)
        self._lock, self._idle, self._latest = Lock(), list[Popen](), dict[str, Popen]()

    def start(self) -> None:
        """Before any job is run. They load their libraries while the caller goes on."""
        self._idle = self._idle or [self._start() for _ in range(self.count)]

    def _start(self) -> Popen:
        # In a session of its own, so that Ctrl-C is left to us.
        environment = _KEEPING_MEMORY | {"POLARS_MAX_THREADS": str(max(usable_cores() // self.count, 1))}
        return start_module(__name__, environment=environment, stdout=PIPE, start_new_session=True)

    @contextmanager
    def _taken(self, step: str) -> Iterator[Popen]:
        with self._lock:
            process = self._latest[step] if self._latest.get(step) in self._idle else self._idle[0]
            self._idle.remove(process)
            self._latest[step] = process
        try:
            yield process
        except (EOFError, OSError) as error:
            _stop(process)
            code, process = process.returncode, self._start()
            raise TransientError(f"the process that ran it ended with code {code}") from error
        finally:
            self._idle.append(process)

    def run(self, job: Job) -> Output:
        with self._taken(job.step.name) as process:
            _send(job, process.stdin)
            answer = cloudpickle.load(process.stdout)
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def close(self) -> None:
        while self._idle:
            _stop(self._idle.pop())


def _stop(process: Popen) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


def _send(message: Any, pipe: IO[bytes] | None) -> None:
    assert pipe is not None
    pipe.write(cloudpickle.dumps(message))
    pipe.flush()


def _answer(job: Job, pipe: IO[bytes]) -> None:
    try:
        _send(run_job(job), pipe)
    except BaseException as error:
        error.add_note(traceback.format_exc())
        _send(error, pipe)


def _load_libraries() -> None:
    """Numba loads most of itself when the first kernel is called."""
    import scipy.sparse  # noqa: F401

    from data_contracts.ids import look_up

    look_up(pl.Series([0]), pl.Series([0]))


def _serve() -> None:
    """Ends at once with the process that started it, which holds the store's lock."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints is no answer
    with tuned_for_a_run(), serial_blas():
        worker = ThreadPoolExecutor(1)
        worker.submit(_load_libraries)
        try:
            while True:
                job = cloudpickle.load(sys.stdin.buffer)
                worker.submit(_answer, job, answers).add_done_callback(_end_if_unanswered)
        finally:
            os._exit(1)


def _end_if_unanswered(future: Any) -> None:
    if future.exception():
        os._exit(1)


if __name__ == "__main__":
    _serve()
