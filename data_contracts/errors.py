"""Errors whose message is meant for the user."""


class InfluenceError(Exception):
    """A failure that one message explains."""

    exit_code = 1


class InputError(InfluenceError):
    """Bad input, settings or usage."""

    exit_code = 2


class StoreError(InfluenceError):
    """The store is damaged, busy or of a format that this release cannot open."""


class BusyError(StoreError):
    """Another process holds a lock on the store."""


class ContractError(InfluenceError):
    """A stage produced a table that breaks its schema."""


class DivergedError(InfluenceError):
    """Training produced values that are not finite."""


class TransientError(InfluenceError):
    """A fault that may pass by itself, such as a service that is down."""


class OutageError(TransientError):
    """One that has outlasted its own retries, so that only a later run is worth trying."""


def is_transient(error: BaseException) -> bool:
    """Faults of the machine or the network. Bad input and a diverged model would only fail again."""
    lasting = (OutageError, FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)
    return isinstance(error, TransientError | OSError) and not isinstance(error, lasting)
