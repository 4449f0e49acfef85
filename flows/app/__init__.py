"""The web app: the report's pages, live over a whole store. It only reads."""

import os
import socket
from collections.abc import Callable, Collection
from contextlib import suppress

import uvicorn

from data_contracts.errors import InputError
from flows.app.guard import TOKEN_VARIABLE, Admission
from flows.app.routes import create_app
from flows.store.store import Store

# A brief travels in the address.
_LONGEST_REQUEST = 2**19


def prepare(
    store: Store, host: str, port: int, names: Collection[str]
) -> tuple[uvicorn.Server, socket.socket]:
    """A server and its listening socket. Port 0 takes any that is free."""
    admission = Admission.of(host, names, os.environ.get(TOKEN_VARIABLE))
    store.results()
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another with --port."
        ) from None
    # Requests are not logged, since they hold briefs and names.
    config = uvicorn.Config(
        create_app(store, admission),
        http="h11",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        h11_max_incomplete_event_size=_LONGEST_REQUEST,
        timeout_graceful_shutdown=3,
    )
    return uvicorn.Server(config), listener


def serve(
    store: Store, host: str, port: int, names: Collection[str], on_start: Callable[[str], object]
) -> None:
    """Until it is interrupted."""
    server, listener = prepare(store, host, port, names)
    with listener, suppress(KeyboardInterrupt):
        on_start(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/")
        server.run([listener])
