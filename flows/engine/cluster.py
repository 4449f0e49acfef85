"""Carries out the parts of jobs on a Dask cluster."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain, islice
from threading import Lock
from typing import Any

from data_contracts.errors import InputError, TransientError
from data_contracts.threads import in_order
from flows.engine.step import Spread

# Parts sent ahead for each of the workers' threads.
_AHEAD = 2


@contextmanager
def on_cluster(address: str) -> Iterator[Spread]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("run.dask needs the dask extra: pip install '.[dask]'") from None
    with warnings.catch_warnings(), Client(address, set_as_default=False) as client:
        yield _Cluster(client)


class _Cluster:
    """A `Spread`. One that has travelled to a worker sends parts on through that worker's client."""

    def __init__(self, client: Any = None) -> None:
        self._client, self._jobs, self._lock = client, Counter[str](), Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Cluster, ()

    def __call__(self, function: Callable[[Any], Any], parts: Iterable[Any]) -> Iterator[Any]:
        from distributed import KilledWorker, worker_client

        first = list(islice(parts := iter(parts), 2))
        try:
            if len(first) < 2:
                yield from map(partial(self._alone, function) if self._client else function, first)
                return
            with nullcontext(self._client) if self._client else worker_client() as client:
                yield from _spread(client, function, chain(first, parts))
        except KilledWorker as error:
            raise TransientError(str(error)) from error

    def _alone(self, function: Callable[[Any], Any], job: Any) -> Any:
        """On the worker with the fewest jobs. To Dask, one whose job waits for its parts looks idle, and two
        jobs would then take turns there while the other workers had nothing to do."""
        workers = self._client.nthreads()
        with self._lock:
            worker = min(workers, key=lambda name: self._jobs[name] / workers[name], default="")
            self._jobs[worker] += 1
        try:
            call = partial(_call, job, function)
            return self._client.submit(
                call, pure=False, workers=worker or None, allow_other_workers=bool(worker)
            ).result()
        finally:
            with self._lock:
                self._jobs[worker] -= 1


def _spread(client: Any, function: Callable[[Any], Any], parts: Iterable[Any]) -> Iterator[Any]:
    warnings.filterwarnings("ignore", "Sending large graph")  # a part may carry its rows
    # A task and not scattered data, so that the scheduler can make it again when its worker dies.
    shared = client.submit(partial(_given, function), pure=False)
    ahead = _AHEAD * max(sum(client.nthreads().values()), 1)
    return in_order(lambda part: client.submit(partial(_call, part), shared, pure=False), parts, ahead)


def _given(value: Any) -> Any:
    return value


def _call(part: Any, function: Callable[[Any], Any]) -> Any:
    return function(part)
