"""HTTP for all crawlers: one server, its rate limit, and retries. No message repeats a header or a body."""

import json
import math
import os
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx
import tenacity

from data_contracts.errors import InputError, TransientError
from data_contracts.settings import RunSettings
from flows import progress
from flows.sources.streams import MAX_LINE_BYTES

_TIMEOUT_SECONDS = 30
# X's window is 15 minutes. A longer wait is a spent quota, and is left to the next run.
_LONGEST_WAIT_SECONDS = 20 * 60
_MAX_RATE_LIMIT_WAITS = 10
_RATE_PREFIXES = ("x-ratelimit-", "x-rate-limit-", "ratelimit-")


class Reply(NamedTuple):
    body: Any
    # The query of the `Link` header's next page. Its host and path are never used.
    next_query: Mapping[str, str]


class RefusedError(InputError):
    """The service answered with a status that no retry will change."""

    def __init__(self, message: str, status: int, code: object) -> None:
        super().__init__(message)
        self.status, self.code = status, code

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return InputError, (str(self),)


def secret(variable: str) -> str | None:
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{variable} holds a line break or another character that no secret has.")
    return value or None


class Client:
    """Redirects are not followed, so the token can only reach `server`."""

    def __init__(self, server: str, run: RunSettings) -> None:
        self.server = server
        self.token: str | None = None
        # What to tell a user who is denied access, and how to get a fresh token before that.
        self.access_hint = ""
        self.renew: Callable[[], None] | None = None
        self._run = run
        self._not_before = 0.0
        # A proxy would see the token of a plain-text request.
        self._http = httpx.Client(
            timeout=_TIMEOUT_SECONDS,
            headers={"User-Agent": "influence"},
            trust_env=server.startswith("https:"),
        )

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, query: Mapping[str, Any] | None = None) -> Reply:
        params = {name: value for name, value in (query or {}).items() if value is not None}
        try:
            return self.request("GET", path, self.token, params=params)
        except RefusedError as error:
            if not self.renew or not (error.status == 401 or error.code in ("ExpiredToken", "InvalidToken")):
                raise
        self.renew()
        return self.request("GET", path, self.token, params=params)

    def request(self, method: str, path: str, token: str | None, **content: Any) -> Reply:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=tenacity.stop_after_attempt(self._run.retries + 1),
            wait=tenacity.wait_exponential(self._run.retry_seconds, max=_LONGEST_WAIT_SECONDS),
            sleep=lambda seconds: time.sleep(seconds),
            reraise=True,
        )
        for attempt in range(_MAX_RATE_LIMIT_WAITS):
            self._wait_for_quota()
            if reply := retrying(self._exchange, method, path, token, content):
                return reply
            self._not_before = max(self._not_before, time.time() + self._run.retry_seconds * 2**attempt)
        raise TransientError(f"{self.server} keeps answering 429, too many requests. The next run resumes.")

    def _wait_for_quota(self) -> None:
        seconds = self._not_before - time.time()
        if seconds > _LONGEST_WAIT_SECONDS:
            raise TransientError(
                f"{self.server} allows no requests for {seconds / 60:,.0f} minutes. The next run resumes."
            )
        if seconds > 0:
            progress.info(f"waiting {seconds:.0f} s for the rate limit of {self.server}")
            time.sleep(seconds)
        self._not_before = 0.0

    def _exchange(self, method: str, path: str, token: str | None, content: dict[str, Any]) -> Reply | None:
        """None means 429."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        data = bytearray()
        try:
            with self._http.stream(method, self.server + path, headers=headers, **content) as response:
                for piece in response.iter_bytes():
                    data += piece
                    if len(data) > MAX_LINE_BYTES:
                        raise TransientError(f"{self.server} sent a page of over {MAX_LINE_BYTES >> 20} MiB.")
        except httpx.RequestError as error:
            raise TransientError(f"Cannot reach {self.server} ({type(error).__name__}).") from None
        status = response.status_code
        self._not_before = time.time() + _seconds_to_wait(response)
        try:
            body = json.loads(data)
        except (ValueError, RecursionError):
            body = None
        if status == 429:
            return None
        if status >= 500 or status == 408 or (response.is_success and not isinstance(body, dict | list)):
            raise TransientError(f"{self.server} is failing: it answered {status} without a page.")
        if not response.is_success:
            hint = self.access_hint if status in (401, 403, 422) else ""
            hint = (
                "Redirects are not followed; set url to the server's own address." if status < 400 else hint
            )
            code = body.get("error") if isinstance(body, dict) else None
            raise RefusedError(f"{self.server} answered {status} to {path}. {hint}".strip(), status, code)
        link = response.links.get("next", {}).get("url", "")
        return Reply(body, dict(httpx.QueryParams(link.partition("?")[2])))


def _seconds_to_wait(response: httpx.Response) -> float:
    """By the server's own clock, where it shows it."""
    headers = response.headers
    now = _moment(headers.get("date", "")) or time.time()
    ends = [headers.get("retry-after", "")] if response.is_error else []
    for prefix in _RATE_PREFIXES:
        if response.status_code == 429 or headers.get(prefix + "remaining") == "0":
            ends.append(headers.get(prefix + "reset", ""))
    # A small number is a span of seconds; a large one is a time.
    return max([0.0, *(end if end < 1e9 else end - now for end in map(_moment, ends))])


def _moment(text: str) -> float:
    """Seconds from a number, an ISO time or an HTTP date; 0 from anything else."""
    for read in (float, datetime.fromisoformat, parsedate_to_datetime):
        try:
            value = read(text)
        except (ValueError, OverflowError):
            continue
        seconds = value.timestamp() if isinstance(value, datetime) else value
        return seconds if math.isfinite(seconds) else 0.0
    return 0.0
