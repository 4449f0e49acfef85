"""The few requests that are made of S3. No error repeats the server's words, which may quote a key."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from data_contracts.errors import InfluenceError, InputError, TransientError
from flows.store.addresses import SCHEME, Address

# How many transfers are under way at once.
TRANSFERS = 16
RETRIES = 4
_KEYS = {
    "access_key_id": "AWS_ACCESS_KEY_ID",
    "secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "session_token": "AWS_SESSION_TOKEN",
}
_ADVICE = {
    "NoSuchBucket": "There is no such bucket.",
    "ExpiredToken": "The credentials in the environment have expired.",
    "PermanentRedirect": "Set AWS_REGION to the bucket's region.",
    "AuthorizationHeaderMalformed": "Set AWS_REGION to the bucket's region.",
    "RequestTimeTooSkewed": "This machine's clock is wrong.",
    "InvalidObjectState": "The object is in cold storage, and must be restored first.",
    "NotImplemented": "The server must support conditional writes.",
}
_DENIED = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and what that key is allowed to do."


class Listed(NamedTuple):
    key: str
    size: int
    etag: str
    modified: datetime


class _AbsentError(Exception):
    """The object is not there."""


class _ConditionError(Exception):
    """The request's condition does not hold."""


def endpoint() -> str:
    """Empty for Amazon's own."""
    names = "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"
    return next(filter(None, map(os.environ.get, names)), "").rstrip("/")


def _configuration() -> dict[str, str]:
    """Without keys the library would ask the machine's metadata service for some, so it is never let."""
    config = {
        name: value for name, variable in _KEYS.items() if (value := os.environ.get(variable, "").strip())
    }
    if not {"access_key_id", "secret_access_key"} <= config.keys():
        raise InputError(
            "S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the environment. For a profile or a "
            'role, first run: eval "$(aws configure export-credentials --format env)"'
        )
    for name, value in config.items():
        if not re.fullmatch(r"[!-~]+", value):
            raise InputError(f"{_KEYS[name]} holds a space or another character that no key has.")
    config["region"] = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    if not re.fullmatch(r"[\w-]+", config["region"], re.ASCII):
        raise InputError("AWS_REGION must name a region, such as eu-west-1.")
    if url := endpoint():
        if not re.fullmatch(
            r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/[\w./-]*)?", url, re.ASCII
        ):
            raise InputError("AWS_ENDPOINT_URL must read https://HOST[:PORT], with no user or password.")
        config["endpoint"] = url
    return config


@lru_cache(8)
def _client(bucket: str, retries: int, **config: Any) -> Any:
    try:
        from obstore.store import S3Store
    except ImportError:
        raise InputError("S3 needs the s3 extra: pip install '.[s3]'") from None
    options: Any = {
        "allow_http": config.get("endpoint", "").startswith("http:"),
        "connect_timeout": "5s",
        "read_timeout": "60s",
        "timeout": "6h",  # for a whole download
    }
    waits: Any = {"max_retries": retries, "backoff": {"init_backoff": timedelta(seconds=0.2)}}
    try:
        return S3Store(bucket, conditional_put="etag", client_options=options, retry_config=waits, **config)
    except Exception:
        raise InputError(
            "One of the AWS_ variables in the environment has a value that is not valid."
        ) from None


class Bucket:
    """The objects under one prefix."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._prefix = f"{address.key.rstrip('/')}/".lstrip("/")
        self._client = _client(address.bucket, RETRIES, **_configuration())

    def get(self, key: str) -> tuple[bytes, Listed] | None:
        with suppress(_AbsentError), self._asking():
            found = self._client.get(self._prefix + key)
            listed = self._listed(found.meta)
            return bytes(found.bytes()), listed
        return None

    def download(self, key: str, path: Path) -> bool:
        """Whether the object is there."""
        with suppress(_AbsentError), path.open("wb") as file:
            with self._asking():
                pieces = iter(self._client.get(self._prefix + key).stream())
            while True:
                with self._asking():
                    if (piece := next(pieces, None)) is None:
                        return True
                file.write(piece)
        return False

    def describe(self, key: str) -> Listed | None:
        with suppress(_AbsentError), self._asking():
            return self._listed(self._client.head(self._prefix + key))
        return None

    def listing(self, folder: str = "", *, is_deep: bool = True) -> list[Listed]:
        """A request for each thousand objects."""
        prefix = (self._prefix + folder).rstrip("/") or None
        with self._asking(needs_bucket=True):
            if is_deep:
                return list(map(self._listed, self._client.list(prefix).collect()))
            return list(map(self._listed, self._client.list_with_delimiter(prefix)["objects"]))

    def put(self, key: str, content: bytes | Path) -> None:
        if isinstance(content, bytes):
            with self._asking(needs_bucket=True):
                self._client.put(self._prefix + key, content, use_multipart=False)
            return
        with content.open("rb") as file, self._asking(needs_bucket=True):
            self._client.put(self._prefix + key, file, chunk_size=16 << 20, max_concurrency=2)

    def swap(self, key: str, content: bytes, etag: str | None, media_type: str) -> str | None:
        """Write only over the version `etag` or, without one, where there is none. Returns the new tag."""
        mode, attributes = {"e_tag": etag} if etag else "create", {"Content-Type": media_type}
        with suppress(_ConditionError, _AbsentError), self._asking():
            return self._client.put(self._prefix + key, content, mode=mode, attributes=attributes)["e_tag"]
        return None

    def delete(self, keys: Sequence[str]) -> None:
        if keys:
            with suppress(_AbsentError), self._asking():
                self._client.delete([self._prefix + key for key in keys])

    def _listed(self, meta: dict[str, Any]) -> Listed:
        key = meta["path"].removeprefix(self._prefix)
        return Listed(key, meta["size"], meta["e_tag"] or str(meta["last_modified"]), meta["last_modified"])

    @contextmanager
    def _asking(self, *, needs_bucket: bool = False) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise self._explained(type(error).__name__, str(error), needs_bucket) from None

    def _explained(self, kind: str, text: str, needs_bucket: bool) -> Exception:
        bucket = SCHEME + self.address.bucket
        named = re.search(r"<Code>([A-Za-z]{1,40})</Code>", text)
        numbered = re.search(r"status code: (\d{3})", text)
        code, status = named[1] if named else "", int(numbered[1]) if numbered else 0
        if "redirect without location" in text.lower():
            code = "PermanentRedirect"
        if code in _ADVICE:
            return InputError(f"{bucket}: {_ADVICE[code]}")
        if kind in ("NotFoundError", "FileNotFoundError") or status == 404:
            return InputError(f"{bucket}: {_ADVICE['NoSuchBucket']}") if needs_bucket else _AbsentError()
        if kind in ("PreconditionError", "AlreadyExistsError"):
            return _ConditionError()
        if (
            kind in ("PermissionDeniedError", "UnauthenticatedError")
            or status in (401, 403)
            or "AccessDenied" in text
        ):
            return InputError(f"{bucket} refuses the request ({code or 'access denied'}). {_DENIED}")
        if kind == "InvalidPathError":
            return InputError(f"{self.address} holds an object whose name has an empty part, . or ..")
        if 400 <= status < 500 and status not in (408, 429) and code != "RequestTimeout":
            return InfluenceError(f"{bucket} rejects the request ({code or status}).")
        fault = f"has a fault ({code or status})" if status else "does not answer"
        return TransientError(f"The server of {bucket} {fault}. Check AWS_ENDPOINT_URL and the network.")
