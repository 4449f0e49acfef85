"""Progress goes to a logger: the command line shows it on stderr, and Prefect in its run logs."""

import logging

logger = logging.getLogger("influence")


def info(text: str) -> None:
    """A line worth keeping."""
    logger.info(text)


def warn(text: str) -> None:
    logger.warning(text)


def detail(text: str) -> None:
    """What is happening now; the next detail replaces it."""
    logger.debug(text)
