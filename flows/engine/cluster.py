"""Carries out the parts of jobs on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from threading import local
from typing import Any

from data_contracts.errors import InputError, TransientError
from data_contracts.threads import in_order
from flows.engine.step import Spread

# Parts sent ahead for each of the workers' threads.
_AHEAD = 2
_thread = local()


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
        from distributed import KilledWorker

        first = list(islice(parts := iter(parts), 2))
        try:
            if len(first) < 2 and not self._client:
                yield from map(function, first)
            else:
                yield from _spread(self._client or _workers_client(), function, chain(first, parts))
        except KilledWorker as error:
            raise TransientError(str(error)) from error


def _workers_client() -> Any:
    """This thread leaves its worker's pool for good, and ends with its task.

    Were it to rejoin, Dask would still count its place as free, and queue parts behind it for ever.
    """
    from distributed import get_client, secede

    if not getattr(_thread, "has_seceded", False):
        secede()
        _thread.has_seceded = True
    return get_client()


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
