"""HTTP for all crawlers: one server, its rate limit, and retries. No message repeats a secret."""

import json
import math
import os
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx
import tenacity

from data_contracts.errors import InputError, TransientError
from data_contracts.settings import RunSettings
from flows import progress
from flows.sources.crawlers import clock
from flows.sources.crawlers.usage import Meter
from flows.sources.streams import MAX_LINE_BYTES

_TIMEOUT_SECONDS = 30
# X's window is 15 minutes. A longer wait is a spent quota, and is left to the next run.
_LONGEST_WAIT_SECONDS = 20 * 60
_MAX_RATE_LIMIT_WAITS = 10
_RATE_PREFIXES = ("x-ratelimit-", "x-rate-limit-", "ratelimit-")
_REASON_LENGTH = 300
# A service may repeat a secret cut short or escaped, so a word with this much of one is withheld.
_TELLING_LENGTH = 6
GONE = (404, 410)


class Reply(NamedTuple):
    body: Any
    # The query of the `Link` header's next page. Its host and path are never used.
    next_query: Mapping[str, str]


class RefusedError(InputError):
    """The service answered with a status that no retry will change."""

    def __init__(self, message: str, status: int, code: object) -> None:
        super().__init__(message)
        self.status, self.code = status, code


def host_variable(prefix: str, server: str) -> str:
    """A secret's variable is named after its server, so that it is never sent to another."""
    return f"{prefix}_" + re.sub(r"\W", "_", urlsplit(server).hostname or "", flags=re.ASCII).upper()


class Client:
    """Redirects are not followed, so a secret can only reach `server`."""

    def __init__(self, server: str, run: RunSettings, meter: Meter) -> None:
        self.server, self.meter = server, meter
        self.token: str | None = None
        self.headers: dict[str, str] = {}
        self.secrets: set[str] = set()
        # What to tell a user who is denied access, and how to get a fresh token before that.
        self.access_hint = ""
        self.renew: Callable[[], None] | None = None
        # The first wait when a service throttles without saying for how long.
        self.throttle_seconds = run.retry_seconds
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

    def secret(self, variable: str) -> str | None:
        value = os.environ.get(variable, "").strip()
        if not (value.isascii() and value.isprintable()):
            raise InputError(f"{variable} holds a line break or another character that no secret has.")
        self.secrets.add(value)
        return value or None

    def get(self, path: str, query: Mapping[str, Any] | None = None) -> Reply:
        params = {name: value for name, value in (query or {}).items() if value is not None}
        try:
            return self.request("GET", path, self.token, params=params)
        except RefusedError as error:
            if not self.renew or not (error.status == 401 or error.code in ("ExpiredToken", "InvalidToken")):
                raise
        self.renew()
        return self.request("GET", path, self.token, params=params)

    def find(self, path: str, query: Mapping[str, Any] | None = None) -> Reply | None:
        """None if the server has no such thing."""
        try:
            return self.get(path, query)
        except RefusedError as error:
            if error.status in GONE:
                return None
            raise

    def request(self, method: str, path: str, token: str | None, **content: Any) -> Reply:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=tenacity.stop_after_attempt(self._run.retries + 1),
            wait=tenacity.wait_exponential(self._run.retry_seconds, max=_LONGEST_WAIT_SECONDS),
            sleep=clock.sleep,
            reraise=True,
        )
        for attempt in range(_MAX_RATE_LIMIT_WAITS):
            self._wait_for_quota()
            if reply := retrying(self._exchange, method, path, token, content):
                return reply
            if self._not_before <= clock.now().timestamp():
                self._not_before = clock.now().timestamp() + self.throttle_seconds * 2**attempt
        raise TransientError(f"{self.server} keeps answering that there are too many requests.")

    def _wait_for_quota(self) -> None:
        seconds = self._not_before - clock.now().timestamp()
        if seconds > _LONGEST_WAIT_SECONDS:
            raise TransientError(f"{self.server} allows no requests for {seconds / 60:,.0f} minutes.")
        if seconds > 0:
            progress.info(f"waiting {seconds:.0f} s for the rate limit of {self.server}")
            clock.sleep(seconds)
        self._not_before = 0.0

    def _exchange(self, method: str, path: str, token: str | None, content: dict[str, Any]) -> Reply | None:
        """None means throttled."""
        headers = self.headers | ({"Authorization": f"Bearer {token}"} if token else {})
        data = bytearray()
        self.meter.add(requests=1)
        try:
            with self._http.stream(method, self.server + path, headers=headers, **content) as response:
                for piece in response.iter_bytes():
                    data += piece
                    if len(data) > MAX_LINE_BYTES:
                        raise TransientError(f"{self.server} sent a page of over {MAX_LINE_BYTES >> 20} MiB.")
        except httpx.RequestError as error:
            raise TransientError(f"Cannot reach {self.server} ({type(error).__name__}).") from None
        status, wait = response.status_code, _seconds_to_wait(response)
        self._not_before = clock.now().timestamp() + wait
        try:
            body = json.loads(data)
        except (ValueError, RecursionError):
            body = None
        if response.is_success and isinstance(body, dict | list):
            link = response.links.get("next", {}).get("url", "")
            return Reply(body, dict(httpx.QueryParams(link.partition("?")[2])))
        reason = self.reason(body)
        if status == 429 or (status == 403 and (wait or "rate limit" in reason)):  # GitHub uses both
            return None
        answer = f"{self.server} answered {status} to {path}" + (f" ({reason})" if reason else "")
        if status >= 500 or status == 408 or response.is_success:
            raise TransientError(f"{answer}, without a page.")
        hint = self.access_hint if status in (401, 403, 422) else ""
        if status < 400:
            hint = "Redirects are not followed; name the server and the target as they are now called."
        code = body.get("error") if isinstance(body, dict) else None
        raise RefusedError(f"{answer}. {hint}".strip(), status, code)

    def reason(self, body: Any) -> str:
        """A service's own words on a fault, fit to print and to store."""
        errors = body.get("errors") if isinstance(body, dict) else None
        said = []
        for part in [body, *(errors[:2] if isinstance(errors, list) else [])]:
            fields = ("error", "title", "message", "detail")
            said += [part.get(field) for field in fields] if isinstance(part, dict) else [part]
        text = ": ".join(dict.fromkeys(words for words in said if isinstance(words, str) and words))
        return self.withheld(text)

    def withheld(self, text: str) -> str:
        pieces = {
            secret[start : start + _TELLING_LENGTH].lower()
            for secret in filter(None, self.secrets)
            for start in range(max(1, len(secret) - _TELLING_LENGTH + 1))
        }
        text = "".join(c for c in text[: 10 * _REASON_LENGTH] if c.isprintable() or c.isspace())
        for secret in filter(None, self.secrets):  # one with spaces is no single word
            text = text.replace(secret, "[secret]")
        words = ["[secret]" if any(p in word.lower() for p in pieces) else word for word in text.split()]
        return " ".join(words)[:_REASON_LENGTH]


def _seconds_to_wait(response: httpx.Response) -> float:
    """By the server's own clock, where it shows it."""
    headers = response.headers
    now = _moment(headers.get("date", "")) or clock.now().timestamp()
    ends = [headers.get("retry-after", "")] if response.is_error else []
    for prefix in _RATE_PREFIXES:
        # While some quota remains, the window's end says nothing about a 429.
        if headers.get(prefix + "remaining", "0" if response.status_code == 429 else "") == "0":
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
