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

from data_contracts.errors import TransientError
from data_contracts.threads import serial_blas, usable_cores
from flows.engine.interpreter import start_module, tuned_for_a_run
from flows.engine.jobs import Job, run_job
from flows.store.outputs import Output


class Processes:
    """Up to `count` jobs may be run at once. A step returns to the process that has its files decoded."""

    def __init__(self, count: int) -> None:
        self._threads = str(max(usable_cores() // count, 1))
        self._lock, self._idle = Lock(), [self._start() for _ in range(count)]
        self._latest: dict[str, Popen] = {}

    def _start(self) -> Popen:
        # In a session of its own, so that Ctrl-C is left to us.
        environment = {"POLARS_MAX_THREADS": self._threads}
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
        for process in self._idle:
            _stop(process)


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


def _serve() -> None:
    """Ends at once with the process that started it, which holds the store's lock."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints is no answer
    with tuned_for_a_run(), serial_blas():
        worker = ThreadPoolExecutor(1)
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
