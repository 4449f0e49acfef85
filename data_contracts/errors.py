"""Errors whose message is meant for the user. Only `TransientError` is worth a retry."""


class InfluenceError(Exception):
    """A failure that one message explains."""

    exit_code = 1


class InputError(InfluenceError):
    """Bad input, settings or usage."""

    exit_code = 2


class StoreError(InfluenceError):
    """The store is damaged, busy or of a format that this release cannot open."""


class ContractError(InfluenceError):
    """A stage produced a table that breaks its schema."""


class DivergedError(InfluenceError):
    """Training produced values that are not finite."""


class TransientError(InfluenceError):
    """A fault that may pass by itself, such as a service that is down."""
