"""Tells people of a night, if the settings ask for that: its failure, or the digest when one is due."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from data_contracts.errors import InfluenceError
from data_contracts.settings import parse_settings
from data_contracts.settings.notify import NotifySettings
from flows import progress
from flows.answers.overview import staleness
from flows.pipeline.request import Request, with_settings
from flows.store.memos import LastDigest
from flows.store.store import Store

_LONGEST_MESSAGE = 1000


@contextmanager
def notifying(store: Store, request: Request) -> Iterator[None]:
    """A message that cannot be sent is a warning, and never changes how the night ends."""
    settings = _settings(store, request) if request.command == "nightly" else NotifySettings()
    try:
        yield
    except Exception as error:
        if settings.to and settings.failures:
            with _warning("Word of the failure"):
                _send_failure(store, request, settings, error)
        raise
    finally:
        # A crawl's fault fails a night that has published, which may still owe its digest.
        if settings.to and settings.digest:
            with _warning("The digest"):
                _send_digest(store, request, settings)


def _settings(store: Store, request: Request) -> NotifySettings:
    """Bad settings or a damaged store are failures too, so whichever can be read will do."""
    with suppress(InfluenceError, OSError):
        return with_settings(store.remembered(), request.config, request.flags).settings.notify
    with suppress(InfluenceError, KeyError):
        return parse_settings({"notify": (request.config or {})["notify"]}).notify
    with suppress(InfluenceError, OSError):
        return store.remembered().settings.notify
    return NotifySettings()


@contextmanager
def _warning(subject: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        progress.warn(f"{subject} was not sent: {_told(error)}")


def _told(error: Exception) -> str:
    """An unforeseen error's own text might hold anything, a secret included."""
    return (
        str(error)
        if isinstance(error, InfluenceError | OSError)
        else f"an unexpected {type(error).__name__}."
    )


def _send_failure(store: Store, request: Request, settings: NotifySettings, error: Exception) -> None:
    from flows.digest.delivery import deliver
    from flows.digest.wording import inert

    message = (
        f"# The night of {request.today} failed in {inert(store.path.name)}\n\n"
        f"Reason: {inert(_told(error)[:_LONGEST_MESSAGE])}\n\n"
        "Questions are answered from the last good run. `influence status` says more.\n"
    )
    deliver(settings, message, is_failure=True)


def _send_digest(store: Store, request: Request, settings: NotifySettings) -> None:
    """Once for each week or month, as soon as a published run has covered it."""
    from flows.answers.scorebook import Scorebook
    from flows.digest import make_digest
    from flows.digest.delivery import deliver
    from flows.digest.rounds import last_closed

    if not (state := store.published()) or not state.until:
        return
    until, sent = last_closed(state, request.today), LastDigest.read(store.path)
    if not state.intervals[0] <= until <= state.until or (sent and sent.until >= until):
        return
    results = store.results()
    deliver(settings, make_digest(Scorebook(results), until, staleness(store, results)).markdown())
    LastDigest(until=until).write(store.path)
    progress.info(f"Sent the digest to {until}.")
