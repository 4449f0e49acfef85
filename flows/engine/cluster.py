"""Carries out the parts of jobs on a Dask cluster."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any

from data_contracts.errors import InputError, TransientError
from flows.engine.step import Spread

# Parts sent ahead for each of the workers' threads. More would only hold more results in memory.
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
        self._client = client

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Cluster, ()

    def __call__(self, function: Callable[[Any], Any], parts: Iterable[Any]) -> Iterator[Any]:
        from distributed import worker_client

        if self._client:
            yield from _spread(self._client, function, parts)
        elif len(first := list(islice(parts := iter(parts), 2))) < 2:
            yield from map(function, first)
        else:
            with worker_client() as client:
                yield from _spread(client, function, chain(first, parts))


def _spread(client: Any, function: Callable[[Any], Any], parts: Iterable[Any]) -> Iterator[Any]:
    from distributed import KilledWorker

    warnings.filterwarnings("ignore", "Sending large graph")  # a part may carry its rows
    # A task and not scattered data, so that the scheduler can make it again when its worker dies.
    shared = client.submit(partial(_given, function), pure=False)
    most, sent = _AHEAD * max(sum(client.nthreads().values()), 1), deque[Any]()
    try:
        for part in parts:
            sent.append(client.submit(partial(_call, part), shared, pure=False))
            if len(sent) >= most:
                yield sent.popleft().result()
        while sent:
            yield sent.popleft().result()
    except KilledWorker as error:
        raise TransientError(str(error)) from error


def _given(value: Any) -> Any:
    return value


def _call(part: Any, function: Callable[[Any], Any]) -> Any:
    return function(part)
