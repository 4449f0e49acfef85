"""A Prefect server of a store's own, on loopback, for a worker that has no other."""

import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx
from platformdirs import user_state_path

from data_contracts.errors import TransientError
from flows.engine.interpreter import start_module
from flows.store.files import digest_of

_HOST, _USUAL_PORT = "127.0.0.1", 4200
_START_SECONDS = 180


@contextmanager
def local_server(store: str) -> Iterator[str]:
    """Yields its API's address. Its history is kept between starts, outside the store."""
    home = user_state_path("influence") / f"prefect-{digest_of(store)[:8]}"
    home.mkdir(parents=True, exist_ok=True)
    port = _free_port()
    url = f"http://{_HOST}:{port}/api"
    environment = {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": url,
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"http://{_HOST}:{port}",  # it has no login
    }
    with start_module(__name__, str(port), environment=environment) as server:
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(url):
            if server.poll() is not None or time.monotonic() > deadline:
                raise TransientError(f"Prefect's server did not start. Its files are in {home}.")
            time.sleep(0.2)
        yield url


def _free_port() -> int:
    with suppress(OSError), socket.create_server((_HOST, _USUAL_PORT)):
        return _USUAL_PORT
    with socket.create_server((_HOST, 0)) as probe:
        return probe.getsockname()[1]


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False


def _serve(port: int) -> None:
    """Until standard input closes, which it does however the worker ends."""
    import uvicorn
    from prefect.server.api.server import create_app

    def end_with_the_worker() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=end_with_the_worker, daemon=True).start()
    uvicorn.run(create_app(), host=_HOST, port=port, log_level="warning")


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
