"""The crawlers' only view of time, so that tests can let nights pass."""

import time
from datetime import UTC, date, datetime


def now() -> datetime:
    return datetime.fromtimestamp(time.time(), UTC)


def today() -> date:
    return now().date()


def sleep(seconds: float) -> None:
    time.sleep(max(0.0, seconds))
